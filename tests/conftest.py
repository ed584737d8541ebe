import os
import subprocess
import sys
import textwrap
import warnings

import pytest

# Each test starts from the same settings, whatever the developer's shell has.
for variable in [name for name in os.environ if name.startswith("TORCH_EXPLAIN") or name.endswith("_COLOR")]:
    del os.environ[variable]
os.environ["TORCH_EXPLAIN_DEBUG"] = "1"
# No test may reach GitHub by accident.
os.environ["TORCH_EXPLAIN_MIRROR"] = "http://127.0.0.1:9"

import torch_explain  # noqa: E402

torch_explain.uninstall()  # the hooks are tested in processes of their own

pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--bless", action="store_true", help="rewrite the expected output of tests/ui")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["TORCH_EXPLAIN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def python(tmp_path):
    """Runs Python in the test's own folder, on `source` saved as main.py if there is any."""

    def run(source, *arguments, env=None, stdin=None, timeout=240):
        if source is not None:
            (tmp_path / "main.py").write_text(textwrap.dedent(source), encoding="utf-8")
        return subprocess.run(
            [sys.executable, *(arguments or ["main.py"])],
            cwd=tmp_path,
            env={**os.environ, "PYTHONWARNINGS": "ignore", **(env or {})},
            input=stdin or "",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )

    return run


@pytest.fixture
def cli(python):
    return lambda *arguments, **options: python(None, "-m", "torch_explain", *map(str, arguments), **options)


@pytest.fixture
def program(tmp_path):
    """A user's program that runs in this process, a piece at a time."""
    from support import Program

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield Program(tmp_path)


@pytest.fixture
def fresh_environment(tmp_path):
    from support import Environment

    return Environment(tmp_path)
