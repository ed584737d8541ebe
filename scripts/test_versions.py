"""Runs the tests over real installs of other torch releases, each in its own folder under .envs.

    python3 scripts/test_versions.py [RELEASE ...] [-- PYTEST ARGUMENTS]

It needs micromamba, mamba or conda, which also supplies each Python.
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
    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()


INSTALLS = {
    "2.1": Install("3.10", conda=("pytorch=2.1.*=cpu*", "numpy<2")),
    "2.4": Install("3.12", conda=("pytorch=2.4.*=cpu*",)),
    "2.6": Install("3.10", conda=("pytorch=2.6.*=cpu*",)),
    "2.9": Install("3.13", conda=("pytorch=2.9.*=cpu*",)),
    "2.13": Install("3.11", pip=("torch==2.13.0",)),
    "2.16": Install("3.13", pip=("torch==2.16.0",)),  # on Linux, a CUDA build
}


def passes(release: str, conda: str, arguments: list[str]) -> bool:
    install, folder = INSTALLS[release], ROOT / ".envs" / release
    python = folder / ("python.exe" if os.name == "nt" else "bin/python")
    create = [conda, "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge"]
    steps = [
        [*create, f"python={install.python}", "pip", *install.conda],
        [python, "-m", "pip", "install", "-qq", *install.pip, "--editable", ".[test]"],
        [
            python,
            "-m",
            "pytest",
            "-q",
            "-n",
            "auto",
            "--maxprocesses=4",
            "-m",
            "not hosts and not installs",
            *arguments,
        ],
    ]
    print(f"== torch {release} on Python {install.python}", flush=True)
    return all(subprocess.call(step, cwd=ROOT) == 0 for step in steps[python.exists() :])


def main() -> int:
    words = [*sys.argv[1:], "--"]
    releases, arguments = words[: words.index("--")] or list(INSTALLS), words[words.index("--") + 1 : -1]
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None or set(releases) - set(INSTALLS):
        sys.exit(f"{__doc__}\nThe releases are {', '.join(INSTALLS)}.")
    results = {release: passes(release, conda, arguments) for release in releases}
    for release, passed in results.items():
        print(f"torch {release}: {'ok' if passed else 'FAILED'}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
