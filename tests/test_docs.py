"""The manual's examples run, and its links lead somewhere."""

import html
import re
import shlex

import pytest
from support import MARKER, ROOT, pinned

# test_lookup.py runs the examples of codes.md, half of which must fail.
PAGES = [
    ROOT / "README.md",
    *(page for page in sorted((ROOT / "docs").glob("*.md")) if page.name != "codes.md"),
]


def blocks(language):
    return [
        pytest.param(block, id=page.name)
        for page in PAGES
        for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
    ]


@pytest.mark.parametrize("block", blocks("python"))
def test_python_examples(python, block):
    result = python(block)
    assert result.returncode == 0, result.stderr


@pinned
@pytest.mark.parametrize("block", blocks("console"))
def test_command_examples(cli, block):
    command, *shown = block.splitlines()
    pattern = "".join("(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in shown)
    assert re.fullmatch(pattern, cli(*shlex.split(command)[2:]).stdout)


@pinned
def test_the_picture_shows_todays_output(cli):
    output = cli("demo").stdout
    drawn = html.unescape("".join(re.findall(r"<text[^>]*>([^<]*)", (ROOT / "docs/demo.svg").read_text())))
    assert "".join(output[output.index(MARKER) :].split()) in "".join(drawn.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text()
        headings = [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in headings
