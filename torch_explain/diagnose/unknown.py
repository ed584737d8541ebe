"""The dispatcher has never heard of an operator."""

from __future__ import annotations

import re
from difflib import get_close_matches

from torch_explain import keys
from torch_explain.diagnose import commands, installs
from torch_explain.diagnose.explanation import Explanation
from torch_explain.diagnose.words import listing
from torch_explain.evidence import Evidence, libraries, packages
from torch_explain.evidence.packages import Package
from torch_explain.model import Failure, Finding, Fix, Operator

EXPLANATIONS = (
    Explanation(
        "unknown-operator",
        "No operator of this name is registered",
        "An operator exists only once the code that defines it has run. Its package may be absent or not yet "
        "imported, the name may be mistyped or belong to another release, or the torch.library.Library that "
        "defined it may have been garbage-collected, which removes its operators again.",
        "torch.ops.aten.gelou(torch.ones(2))",
        "torch.ops.aten.gelu(torch.ones(2))",
    ),
)


def unknown_operator(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    is_anyones = evidence.raised_by_user and not libraries.owner_of(keys.namespace(name))
    if is_anyones or keys.base_name(name).startswith("__"):
        return None
    finding = _from_another_release(name, evidence) or _cause(name, evidence)
    return finding._replace(operator=Operator(name), show_kernels=False)


def _cause(name: str, evidence: Evidence) -> Finding:
    namespace = keys.namespace(name)
    siblings = sorted({keys.base_name(known) for known in evidence.operator_names(namespace)})
    if keys.base_name(name) in siblings:
        return _finding(
            f"{name} was not registered yet at the time", Fix("define or import it before its first use")
        )
    if near := get_close_matches(keys.base_name(name), siblings, n=3, cutoff=0.75):
        fix = Fix(
            f"did you mean {listing(near).replace(' and ', ' or ')}?", f"torch.ops.{namespace}.{near[0]}"
        )
        return _finding(f"{namespace} has no operator named {keys.base_name(name)}", fix)
    if keys.is_core(name):
        search = Fix("look for it under another name", f"torch-explain search {keys.base_name(name)}")
        return _finding(f"this build of torch has no operator {name}", search)
    if collected := collected_library(name, "define", evidence):
        return _finding(
            f"{name} is gone, probably because its Library object was garbage-collected", collected
        )

    library = libraries.owner_of(namespace)
    in_traceback = installs.package_in_traceback(evidence)
    if library:
        package = installs.package_named(library.module, evidence)
    else:
        package = packages.find(namespace) if evidence.is_local else None
        package = package or (in_traceback if in_traceback and in_traceback.is_compiled else None)
    if package:
        running = in_traceback is not None and in_traceback.module == package.module
        return _from_package(name, package, evidence, running=running, others_loaded=bool(siblings))
    if library and not packages.is_importable(library.module):
        absent = Package(library.module, library.distribution, "")
        fix = Fix("install it, then import it", commands.matching_build(absent, evidence, installed=False))
        return _finding(f"{name} comes from {library.distribution}, which is not installed", fix)
    if siblings:
        fix = Fix("import the module that defines it, before its first use")
        return _finding(
            f"{namespace} has no operator named {keys.base_name(name)}", fix, f"it has {listing(siblings, 5)}"
        )
    fix = Fix("import the module that defines it, or load its library", "torch.ops.load_library(path)")
    return _finding(
        f"nothing has registered {name}" + (", or anything else in its namespace" if evidence.torch else ""),
        fix,
    )


def _from_package(
    name: str, package: Package, evidence: Evidence, *, running: bool, others_loaded: bool
) -> Finding:
    was_imported = running or packages.is_imported(package.module) or not evidence.is_local
    if installs.mismatch(package, evidence) or (was_imported and package.is_compiled and not others_loaded):
        return installs.broken(package, evidence, installs.did_not_load(package))
    first = Fix("import it first", f"import {package.module}")
    if not evidence.is_local:
        finding = installs.broken(package, evidence, installs.did_not_load(package))
        unless = first._replace(text=f"if the program never imports {package.module}, do that first")
        return finding if running else finding._replace(fixes=(*finding.fixes, unless))
    if not was_imported:
        return _finding(f"{name} is not registered, and {package.module} has not been imported", first)
    fix = Fix("import the submodule that defines it, or install a version that has it")
    return _finding(
        f"{package.distribution} {package.version} is imported, and has not registered {name}", fix
    )


def _from_another_release(name: str, evidence: Evidence) -> Finding | None:
    having = [minor for minor, kernels in evidence.support(name).items() if kernels]
    version = evidence.version
    if not having or version is None or (version.minor in having and evidence.subject.is_certain):
        return None
    first, last = having[0], having[-1]
    if tuple(map(int, last.split("."))) < version.release[:2]:
        return _finding(f"{name} was removed after torch {last}", Fix("update the code that uses it"))
    have = (
        f"you have {version.minor}"
        if evidence.subject.is_certain
        else "the error probably comes from an older one"
    )
    return _finding(
        f"torch {first} has {name}; {have}", Fix("upgrade", commands.upgrade_torch(first, evidence))
    )


def collected_library(name: str, method: str, evidence: Evidence) -> Fix | None:
    """torch keeps no trace of a collected Library, but the user's file shows one that nothing holds."""
    source = "".join(evidence.live.source_lines()) if evidence.live else ""
    namespace, base = keys.namespace(name), keys.base_name(name)
    made = re.search(rf"""(?m)^([ \t]*)(\w+ ?= ?)?[\w.]*Library\((["']{namespace}["'][^)\n]*)\)""", source)
    registers = re.search(rf"""\.{method}\(\s*["'](?:{namespace}::)?{base}\b""", source)
    if not (made and registers) or (made[2] and not made[1]):
        return None
    code = f"{made[2] or 'lib = '}torch.library.Library({made[3]})  # at the top level of a module"
    return Fix("keep the Library alive, since its registrations end with it", code)


def unknown_overload(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    if (failure.name or "").startswith("_"):
        return None
    overloads = [known.partition(".")[2] or "default" for known in evidence.overloads(name)]
    if not overloads:
        return None
    near = get_close_matches(failure.name or "", overloads, n=1, cutoff=0)[0]
    fix = Fix("use one that it has", f"torch.ops.{name.replace('::', '.')}.{near}")
    return _finding(
        f"{name} has no overload named {failure.name}", fix, f"its overloads: {listing(overloads, 12)}"
    )


def _finding(summary: str, fix: Fix, *notes: str) -> Finding:
    return Finding("unknown-operator", summary, (fix,), notes)
