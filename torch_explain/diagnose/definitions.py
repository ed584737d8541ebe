"""Mistakes in defining and calling an operator through torch.library."""

from __future__ import annotations

import re
from typing import NamedTuple

from torch_explain import keys
from torch_explain.diagnose.explanation import Explanation
from torch_explain.diagnose.schema import Schema
from torch_explain.evidence import Evidence
from torch_explain.model import Failure, Finding, Fix, Operator

_LIBRARY = (
    'lib = torch.library.Library("demo", "FRAGMENT")\nlib.define("plus(Tensor x, Tensor y) -> Tensor")\n'
)

EXPLANATIONS = (
    Explanation(
        "duplicate-definition",
        "An operator or a namespace is defined twice",
        "Each overload of an operator needs its own name after a dot, and can be defined once in a process. "
        'A namespace can have one "DEF" library and any number of "FRAGMENT" ones. Running a notebook cell '
        "again repeats its definitions.",
        _LIBRARY + 'lib.define("plus(Tensor x, Scalar y) -> Tensor")',
        _LIBRARY + 'lib.define("plus.Scalar(Tensor x, Scalar y) -> Tensor")',
    ),
    Explanation(
        "no-matching-overload",
        "The arguments fit none of the operator's overloads",
        "A call through torch.ops tries each overload in turn, and torch reports why each one failed. The "
        "diagnosis picks the overload that accepted the most arguments.",
        'torch.ops.aten.add(torch.ones(2), "1")',
        "torch.ops.aten.add(torch.ones(2), 1)",
    ),
    Explanation(
        "wrong-library-api",
        "The code uses an API that torch does not have",
        "Some tutorials show `@torch.overload`, or `Library.impl` as a decorator. Overloads are made by defining "
        "one schema each, and the decorator is the function `torch.library.impl`.",
        _LIBRARY + '@lib.impl("plus", "CPU")\ndef plus(x, y):\n    return x + y',
        _LIBRARY + '@torch.library.impl(lib, "plus", "CPU")\ndef plus(x, y):\n    return x + y',
    ),
)

_MOST_OVERLOADS = 6


def defined_twice(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    stated = re.match(r"[^(]*\((.{1,2000}?)\) with the same name", failure.text)
    operator = evidence.operator(name) or Operator(name)
    new, old = stated and stated[1], operator.schema
    call = evidence.site and evidence.site.call
    first = re.search(r"Original registration: registered at (?!/dev/null)(\S{1,300})", failure.text)
    place = f", at {evidence.shown_file(first[1])}" if first else ""
    guard = f'if not hasattr(torch.ops.{keys.namespace(name)}, "{keys.base_name(name)}"):\n    '
    again = Fix(
        "if this code runs twice, as a notebook cell does, define it only once",
        guard + (call.text if call else "..."),
        "changing the schema then takes a restart",
    )
    if new is None or new == old:
        summary, fixes, notes = (
            f"{name} is already defined",
            [again],
            [f"first defined{place}"] if place else [],
        )
    else:
        summary = f"{name} is already defined, and a second overload needs a name of its own"
        fixes = [_name_an_overload(name, old, new, call.text if call else None)]
        fixes.append(Fix("if you meant to change its schema, restart Python") if old else again)
        notes = [*([f"first:  {old}{place}"] if old else []), f"second: {new}"]
    return Finding(
        "duplicate-definition", summary, tuple(fixes), tuple(notes), (), operator, show_kernels=False
    )


def _name_an_overload(name: str, old: str | None, new: str, call: str | None) -> Fix:
    before = [argument.type for argument in Schema.parse(old).arguments] if old else []
    after = Schema.parse(new).arguments
    differing = next((a for n, a in enumerate(after) if before[n : n + 1] != [a.type]), None) if old else None
    suffix = re.sub(r"\(.*\)|\W", "", differing.type) if differing else "other"
    own = name.partition("::")[2]
    named = f"{keys.base_name(name)}.{suffix}" if own != f"{keys.base_name(name)}.{suffix}" else f"{own}2"
    code, count = re.subn(rf"""(["':]){re.escape(own)}(?=[("'])""", rf"\g<1>{named}", call or "", count=1)
    if not count:
        code = f'lib.define("{named}({new.partition("(")[2]}")'
    return Fix("name this overload", code, f'register its kernels under "{named}" too')


def namespace_twice(failure: Failure, evidence: Evidence) -> Finding | None:
    site = evidence.site
    places = re.search(r"was registered at (?!/dev/null)(\S{1,300}); latest", failure.text)
    notes = (f"first defined at {evidence.shown_file(places[1])}",) if places else ()
    if site and re.search(r"""["']DEF["']""", site.statement):
        code = re.sub(r"""(["'])DEF["']""", r"\1FRAGMENT\1", site.statement)
        fixes = (Fix("use a FRAGMENT library, which may be made any number of times", code),)
    else:
        text = 'load it only once, or else use TORCH_LIBRARY_FRAGMENT (in Python, a "FRAGMENT" library)'
        fixes = (Fix(text, None, "a changed C++ library takes a restart"),)
    return Finding("duplicate-definition", f"the namespace {failure.name} is already defined", fixes, notes)


class _Attempt(NamedTuple):
    accepted: int
    schema: str
    reason: str


def no_matching_overload(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    attempts = [attempt for block in failure.text.split(f"{name}() ")[1:] if (attempt := _attempt(block))]
    if not attempts:
        return None
    nearest = max(attempts, key=lambda attempt: attempt.accepted)
    others = [f"also: {attempt.schema}" for attempt in attempts if attempt is not nearest]
    if len(others) > _MOST_OVERLOADS:
        others[_MOST_OVERLOADS - 1 :] = [f"and {len(others) - _MOST_OVERLOADS + 1} more overloads"]
    summary = f"no overload of {name} takes these arguments"
    fix = Fix(f"for the nearest one, {nearest.reason}")
    notes = (f"nearest: {nearest.schema}", *others)
    return Finding("no-matching-overload", summary, (fix,), notes, (), Operator(name), show_kernels=False)


def _attempt(block: str) -> _Attempt | None:
    """The block also prints the argument's value, which must not reach the diagnosis."""
    declared = re.search(r"Declaration: ([\w:.]{1,200}\(.{0,2000})", block)
    if not declared:
        return None
    wrong_type = re.match(
        r"Expected a value of type '(.{1,99}?)' for argument '(\w+)' but instead found type '(.{1,99}?)'",
        block,
    )
    names = [argument.name for argument in Schema.parse(declared[1]).arguments]
    if wrong_type and wrong_type[2] in names:
        reason = f"`{wrong_type[2]}` must be {wrong_type[1]}, not {wrong_type[3]}"
        return _Attempt(names.index(wrong_type[2]), declared[1], reason)
    missing = re.match(r"is missing value for argument '(\w+)'", block)
    if missing and missing[1] in names:
        return _Attempt(names.index(missing[1]), declared[1], f"`{missing[1]}` is missing")
    return _Attempt(-1, declared[1], "pass only the arguments in its schema")


def overload_decorator(failure: Failure, evidence: Evidence) -> Finding | None:
    code = (
        'lib = torch.library.Library("mylib", "FRAGMENT")\n'
        'lib.define("my_op.Tensor(Tensor x, Tensor y) -> Tensor")\n'
        'lib.define("my_op.Scalar(Tensor x, Scalar y) -> Tensor")'
    )
    fixes = (
        Fix("to overload an operator, define one schema for each named overload", code),
        Fix("if it is only for type checkers, use Python's decorator", "from typing import overload"),
    )
    return Finding("wrong-library-api", "torch.overload does not exist in any release", fixes)


def impl_decorator(failure: Failure, evidence: Evidence) -> Finding | None:
    site = evidence.site
    written = re.match(r"@([\w.]+)\.impl\((.*)\)$", site.statement) if site else None
    if site and not site.statement.startswith("@") and site.call and len(site.call.operands) > 2:
        fix = Fix("pass the function second, and the key third", 'lib.impl("my_op", function, "CPU")')
        return Finding("wrong-library-api", "Library.impl got its arguments in the wrong order", (fix,))
    library, arguments = written.groups() if written else ("lib", '"my_op", "CPU"')
    fix = Fix("the decorator is torch.library.impl", f"@torch.library.impl({library}, {arguments})")
    return Finding(
        "wrong-library-api", "Library.impl is not a decorator: its second argument is the function", (fix,)
    )
