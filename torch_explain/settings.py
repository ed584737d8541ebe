"""The environment variables, read at each use so that a program can change them."""

import os
import sys

_ON = ("1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")


def _value(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def hooks_everywhere() -> bool:
    return _value("TORCH_EXPLAIN") in _ON


def hooks_forbidden() -> bool:
    return _value("TORCH_EXPLAIN") in _OFF


def formatter_forbidden() -> bool:
    return _value("TORCH_EXPLAIN_FORMATTER") in _OFF


def online() -> bool:
    return _value("TORCH_EXPLAIN_ONLINE") in _ON


def debug() -> bool:
    return _value("TORCH_EXPLAIN_DEBUG") in _ON


def mirror() -> str:
    """The URL under which a source file is found at /REF/PATH."""
    default = "https://raw.githubusercontent.com/pytorch/pytorch"
    return (os.environ.get("TORCH_EXPLAIN_MIRROR") or default).rstrip("/")


def cache_folder() -> str:
    if chosen := os.environ.get("TORCH_EXPLAIN_CACHE"):
        return os.path.expanduser(chosen)
    # Importing platformdirs would add a fifth to the first diagnosis.
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Caches/torch-explain")
    root = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    return os.path.join(root or os.path.expanduser("~/.cache"), "torch-explain")
