"""An extension was built for another torch."""

from __future__ import annotations

import re

from torch_explain import keys
from torch_explain.diagnose import commands
from torch_explain.diagnose.explanation import Explanation
from torch_explain.evidence import Evidence, libraries, packages
from torch_explain.evidence.packages import Package
from torch_explain.model import Failure, Finding, Fix

EXPLANATIONS = (
    Explanation(
        "broken-install",
        "An extension does not match the installed torch",
        "A compiled extension works with one release of torch and one build of it: CPU, or one CUDA version. "
        "Version numbers can agree while the builds do not, and an installer then sees nothing wrong, so "
        "repeating the install changes nothing. Uninstall the extension, then install its build for your "
        "torch. `torch-explain doctor` checks every installed extension.",
        "import torchvision  # 0.28.0+cu130, beside torch 2.13.0+cpu",
        "# python -m pip uninstall -y torchvision\n"
        "# python -m pip install torchvision==0.28.0 torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu\n"
        "import torchvision",
        needs="mismatched packages",
    ),
)

_DOCTOR = "`torch-explain doctor` on the machine that failed names the mismatch and the exact commands"


def mismatch(package: Package, evidence: Evidence) -> str | None:
    """How a package's build differs from torch's, if that is certain."""
    version, build = evidence.version, evidence.build
    if version is None or not evidence.subject.is_certain:
        return None
    own, torch = f"{package.distribution} {package.version}", f"torch {version.text}"
    if _excludes(package.requires_torch, version.number) and version.is_release:
        return f"{own} needs torch{package.requires_torch}, and {torch} is installed"
    pyg_tag = re.search(r"\+pt(\d)(\d+)", package.version)
    if pyg_tag and f"{pyg_tag[1]}.{pyg_tag[2]}" != version.minor:
        return f"{own} is built for torch {pyg_tag[1]}.{pyg_tag[2]}, and {torch} is installed"
    vision = re.match(r"0\.(\d+)\.", package.version) if package.module == "torchvision" else None
    if (
        vision
        and not package.requires_torch
        and version.is_release
        and version.minor != f"2.{int(vision[1]) - 15}"
    ):
        return f"{own} is built for another release than {torch}"
    ours = build.flavour if build else Package("torch", "torch", version.text).flavour
    theirs = package.flavour
    if ours == "cpu" and (package.needs_gpu_torch or theirs not in (None, "cpu")):
        return f"{own} is built for a GPU, and {torch} is a CPU build"
    if ours not in (None, "cpu") and theirs == "cpu":
        return f"{own} is a CPU build, and {torch} is built for a GPU"
    # CUDA builds of one major version work together.
    if ours and theirs and ours[:4] != theirs[:4]:
        return f"{own} is built for {theirs}, and {torch} for {ours}"
    return None


def _excludes(requirement: str | None, version: str) -> bool:
    from packaging.specifiers import SpecifierSet

    without_build = re.sub(r"\+[\w.]+", "", requirement or "")
    return not SpecifierSet(without_build).contains(version, prereleases=True)


def broken(package: Package, evidence: Evidence, guess: str) -> Finding:
    """`guess` is the headline where no mismatch can be shown."""
    cause = mismatch(package, evidence)
    code = commands.matching_build(package, evidence)
    cost = "compiles it, which needs a compiler and time" if "--no-binary" in code else None
    fixes = [Fix(f"replace {package.distribution} with its build for this torch", code, cost)]
    if cause and "needs torch" in cause:
        text = f"install the torch that {package.distribution} needs"
        change_torch = Fix(
            text, commands.install_torch(package, evidence), "other extensions must match it too"
        )
        fixes.insert(0 if cost else 1, change_torch)
    elif cause and cause.endswith("is a CPU build") and evidence.is_local:
        fixes.append(
            Fix("if you want the GPU, replace torch", commands.reinstall_torch_for("CUDA", evidence))
        )
    return Finding("broken-install", cause or guess, tuple(fixes), () if evidence.is_local else (_DOCTOR,))


def package_named(module: str, evidence: Evidence) -> Package | None:
    """For a log, only what the log says: this machine's packages are not that machine's."""
    if evidence.is_local:
        return packages.find(module)
    known = next((library for library in libraries.LIBRARIES if library.module == module), None)
    return Package(module, known.distribution if known else module, evidence.logged_versions.get(module, ""))


def package_in_traceback(evidence: Evidence) -> Package | None:
    site = evidence.site
    files = [site.file, *(file for file, _ in site.inner_frames)] if site else []
    return next(filter(None, (_package_of(file, evidence) for file in reversed(files))), None)


def _package_of(file: str, evidence: Evidence) -> Package | None:
    module = packages.module_of_file(file)
    return package_named(module, evidence) if module and module not in ("torch", "torch_explain") else None


def extension_not_loaded(failure: Failure, evidence: Evidence) -> Finding | None:
    package = package_named(failure.name or "", evidence)
    return package and broken(package, evidence, did_not_load(package))


def did_not_load(package: Package) -> str:
    return f"{package.distribution} did not load its compiled operators, probably because it is built for another torch"


def no_gpu_kernel(finding: Finding, evidence: Evidence) -> Finding | None:
    """An installed library's operator has no kernel for the GPU. None if it is no such library."""
    operator, key = finding.operator, finding.missing_key
    library = operator and libraries.owner_of(keys.namespace(operator.name))
    package = package_named(library.module, evidence) if library else package_in_traceback(evidence)
    if operator is None or package is None or not (library or package.is_compiled):
        return None
    name = package.distribution
    misfiled = [k.key for k in operator.kernels if k.source and (k.source.path or "").endswith(".cu")]
    if misfiled:
        # A release of torch renumbered its keys, and the extension still uses the old numbers.
        guess = f"{name} is built for another torch: its {key} kernel is filed under the {misfiled[0]} key"
    else:
        guess = f"{name} has no {key} kernel for {operator.name}, probably because it is a CPU build"
    result = broken(package, evidence, guess)
    return result._replace(
        tensors=finding.tensors, operator=operator, missing_key=key, show_kernels=not misfiled
    )


def undefined_symbol(failure: Failure, evidence: Evidence) -> Finding | None:
    if not re.match(r"_Z(?:T[VIS])?NK?(?:2at|3c10|5torch|6caffe2)", failure.name or ""):
        return None
    library = re.search(r"(\S+\.(?:so|dylib))[\d.]*(?:: |, \w+\): )$", failure.before[-600:])
    file = library[1] if library else ""
    if packages.module_of_file(file) == "torch":
        summary = "torch's libraries come from two different builds"
        fix = Fix("remove any other libtorch from LD_LIBRARY_PATH, then uninstall and install torch again")
        return Finding("broken-install", summary, (fix,))
    name = re.split(r"[/\\]", file)[-1] or "an extension"
    if package := _package_of(file, evidence) or (None if file else package_in_traceback(evidence)):
        return broken(
            package, evidence, f"{package.distribution} was compiled against another build of torch"
        )
    fix = Fix(
        "delete its build folder, and compile it again in this environment",
        None,
        "with pip, add --no-build-isolation",
    )
    return Finding("broken-install", f"{name} was compiled against another build of torch", (fix,))


def missing_torch_library(failure: Failure, evidence: Evidence) -> Finding | None:
    package = package_in_traceback(evidence)
    if package is None or not (failure.name or "").startswith(("libc10_", "libtorch_cuda", "libtorch_hip")):
        return None
    guess = (
        f"{package.distribution} is built for a GPU build of torch, and cannot find that build's libraries"
    )
    return broken(package, evidence, guess)
