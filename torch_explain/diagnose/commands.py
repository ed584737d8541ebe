"""Shell commands that mend an installation, for the installer that made it. They are only ever printed."""

from __future__ import annotations

import sys

from torch_explain.evidence import Evidence, packages
from torch_explain.evidence.packages import Package

_INDEX = "https://download.pytorch.org/whl/"
_ON_PYTORCHS_INDEX = ("torchvision", "torchaudio", "torchao", "torchcodec", "xformers", "fbgemm_gpu")
_ON_PYGS_INDEX = ("torch_scatter", "torch_sparse", "torch_cluster", "pyg_lib")

# The CUDA build that PyPI's Linux wheel of each 2.x release is, by the first minor version to use it.
_CUDA_BUILDS = {1: "cu121", 5: "cu124", 7: "cu126", 8: "cu128", 11: "cu130", 15: "cu132"}
_LAST_KNOWN_MINOR = 16


def _install(installer: str, arguments: str) -> str:
    if installer == "conda":
        return f"conda install -c conda-forge {arguments}"
    return f"{'uv' if installer == 'uv' else 'python -m'} pip install {arguments}"


def _uninstall(installer: str, names: str) -> str:
    if installer == "conda":
        return f"conda remove --force-remove {names}"
    return f"uv pip uninstall {names}" if installer == "uv" else f"python -m pip uninstall -y {names}"


def _torch_installer(evidence: Evidence) -> str:
    torch = packages.find("torch") if evidence.is_local else None
    return torch.installer if torch else "pip"


def _companions(evidence: Evidence) -> list[str]:
    """These are compiled for one torch, and break if it changes without them."""
    return [name for name in ("torchvision", "torchaudio") if evidence.is_local and packages.find(name)]


def _flavour(evidence: Evidence) -> str | None:
    if evidence.build:
        return evidence.build.flavour
    version = evidence.version if evidence.subject.is_certain else None
    return version and Package("torch", "torch", version.text).flavour


def upgrade_torch(minor: str, evidence: Evidence) -> str:
    installer = _torch_installer(evidence)
    wanted = f'"pytorch>={minor}"' if installer == "conda" else f'--upgrade "torch>={minor}"'
    return _install(installer, " ".join([wanted, *_companions(evidence)]))


def install_torch(package: Package, evidence: Evidence) -> str:
    installer = _torch_installer(evidence)
    return _install(installer, f'"{"pytorch" if installer == "conda" else "torch"}{package.requires_torch}"')


def reinstall_torch_for(device: str, evidence: Evidence) -> str:
    installer, companions = _torch_installer(evidence), _companions(evidence)
    if installer == "conda" and device == "CUDA":
        return _install(installer, " ".join(["pytorch-gpu", *companions]))
    version = evidence.version if evidence.subject.is_certain else None
    minor = version.release[1] if version and version.is_release and version.release[0] == 2 else 0
    flavour = "xpu" if device == "XPU" else None
    pinned = version is not None and device == "CUDA" and 1 <= minor <= _LAST_KNOWN_MINOR
    if pinned or (device == "CUDA" and not (evidence.is_local and sys.platform == "linux")):
        flavour = _CUDA_BUILDS[max(first for first in _CUDA_BUILDS if first <= minor or not pinned)]
    wanted = " ".join([f"torch=={version.number}" if pinned and version else "torch", *companions])
    removed = " ".join(["pytorch" if installer == "conda" else "torch", *companions])
    # Without the uninstall, the build that is there already satisfies the request.
    install = _install(
        "uv" if installer == "uv" else "pip", wanted + (f" --index-url {_INDEX}{flavour}" if flavour else "")
    )
    return f"{_uninstall(installer, removed)}\n{install}"


def matching_build(package: Package, evidence: Evidence, *, installed: bool = True) -> str:
    """Replaces a package with its build for this torch, and leaves torch as it is."""
    name, version, flavour = package.distribution, evidence.version, _flavour(evidence)
    installer = _torch_installer(evidence)
    remove = f"{_uninstall(package.installer, name)}\n" if installed else ""
    if version is None or not evidence.subject.is_certain or flavour is None:
        # Which torch made the log is unknown, so only installing both together is sure to match.
        return f"{_uninstall('pip', f'torch {name}')}\n{_install('pip', f'torch {name}')}"
    if installer == "conda" and package.module in ("torchvision", "torchaudio"):
        build = "cpu" if flavour == "cpu" else "cuda"
        return remove + _install(installer, f'"{name}=*={build}*" "pytorch={version.number}"')
    official = version.is_release and installer != "conda"
    installer = "uv" if "uv" in (installer, package.installer) else "pip"
    if official and package.module in _ON_PYTORCHS_INDEX:
        major, minor, patch = version.release
        pin = f"==0.{minor + 15}.{patch}" if package.module == "torchvision" and major == 2 and minor else ""
        return remove + _install(
            installer, f"{name}{pin} torch=={version.number} --index-url {_INDEX}{flavour}"
        )
    if official and package.module in _ON_PYGS_INDEX:
        page = f"https://data.pyg.org/whl/torch-{version.minor}.0+{flavour}.html"
        return remove + _install(installer, f"--no-index --no-deps {name} -f {page}")
    if ".dev" in version.text and package.module in _ON_PYTORCHS_INDEX:
        return remove + _install(
            installer, f"--pre --upgrade torch {name} --index-url {_INDEX}nightly/{flavour}"
        )
    return rebuild(package) if installed else _install(installer, f"{name} torch=={version.number}")


def rebuild(package: Package) -> str:
    installer, name = "uv" if package.installer == "uv" else "pip", package.distribution
    # An isolated or cached build would be compiled against some other torch.
    no_cache = "--no-cache" if installer == "uv" else "--no-cache-dir"
    flags = f"--no-deps --no-build-isolation {no_cache} --no-binary {name}"
    return f"{_uninstall(package.installer, name)}\n{_install(installer, f'{flags} {name}')}"
