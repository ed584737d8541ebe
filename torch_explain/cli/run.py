"""`torch-explain run`"""

from __future__ import annotations

import argparse
import os
import sys

from torch_explain import settings
from torch_explain.cli.errors import UsageError
from torch_explain.cli.startup import site_customization_folder, startup_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "torch-explain run (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("arguments", nargs="+", metavar="SCRIPT", help="as you would give it to python")


def run(options: argparse.Namespace) -> int:
    environment = dict(os.environ)
    if not settings.hooks_forbidden():
        environment["TORCH_EXPLAIN"] = "1"
        if startup_file() is None:
            if (folder := site_customization_folder()) is None:
                raise UsageError(
                    "run needs this package installed with pip, so that its start-up files are there"
                )
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    command = [sys.executable, *options.arguments]
    if os.name == "posix":
        # Becoming Python leaves its argv, traceback, signals and exit status exactly as they are.
        os.execve(sys.executable, command, environment)
    import signal
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)  # the child gets Ctrl-C too, and decides
    return subprocess.call(command, env=environment)
