"""Runs the tests over real installs of other torch releases, each in its own folder under .envs.

    python3 scripts/test_versions.py [RELEASE ...] [-- PYTEST ARGUMENTS]

micromamba, mamba or conda supplies each Python and the small CPU builds. Without one of them, every
release comes from pip, for the Python that runs this script.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Install(NamedTuple):
    python: str
    from_conda: bool
    others: tuple[str, ...] = ()


INSTALLS = {
    "2.1": Install("3.10", True, ("numpy<2",)),
    "2.4": Install("3.12", True),
    "2.6": Install("3.10", True),
    "2.9": Install("3.13", True),
    "2.13": Install("3.11", False),
    "2.16": Install("3.13", False),  # on Linux, a CUDA build
}


def passes(release: str, conda: str | None, arguments: list[str]) -> bool:
    install, folder = INSTALLS[release], ROOT / ".envs" / release
    python = folder / ("bin/python" if os.name != "nt" else "python.exe" if conda else "Scripts/python.exe")
    torch = [f"torch=={release}.*", *install.others]
    create = [sys.executable, "-m", "venv", folder]
    if conda:
        create = [conda, "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge"]
        create += [f"python={install.python}", "pip"]
    if conda and install.from_conda:
        create += [f"pytorch={release}.*=cpu*", *install.others]
        torch = []
    selection = ["-m", "not hosts and not installs", *arguments]
    steps = [
        create,
        [python, "-m", "pip", "install", "-qq", "--no-compile", *torch, "--editable", ".[test]"],
        [python, "-m", "pytest", "-q", "-n", "auto", "--maxprocesses=4", *selection],
    ]
    print(f"== torch {release}", flush=True)
    return all(subprocess.call(step, cwd=ROOT) == 0 for step in steps[python.exists() :])


def main() -> int:
    words = [*sys.argv[1:], "--"]
    releases, arguments = words[: words.index("--")] or list(INSTALLS), words[words.index("--") + 1 : -1]
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if set(releases) - set(INSTALLS):
        sys.exit(f"{__doc__}\nThe releases are {', '.join(INSTALLS)}.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # modules are compiled on first use, and only once
    results = {release: passes(release, conda, arguments) for release in releases}
    for release, passed in results.items():
        print(f"torch {release}: {'ok' if passed else 'FAILED'}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
