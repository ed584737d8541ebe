"""A tensor subclass takes over dispatch, and does not handle an operator."""

from __future__ import annotations

import re

from torch_explain import keys
from torch_explain.diagnose.blame import Blame, atom, rewritten
from torch_explain.diagnose.explanation import Explanation
from torch_explain.diagnose.words import python_path
from torch_explain.evidence import Evidence
from torch_explain.evidence.subclasses import dispatch_loop, handler_of
from torch_explain.model import Failure, Finding, Fix, Operator

_SUBCLASS = (
    "class Logged(torch.Tensor):\n    __torch_function__ = torch._C._disabled_torch_function_impl\n"
    "    @classmethod\n    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):\n"
    "        return {}\ntorch.sin(torch.Tensor._make_subclass(Logged, torch.ones(2)))"
)
_PASSES_ON = _SUBCLASS.format("super().__torch_dispatch__(func, types, args, kwargs or {})")

EXPLANATIONS = (
    Explanation(
        "subclass-unsupported",
        "A tensor subclass does not handle the operator",
        "A class with __torch_dispatch__, such as DTensor or a torchao tensor, gets every operator in place of "
        "the usual kernel. Calls are decomposed first, so the operator may not be the one that you wrote. "
        "Convert to a plain tensor for this call, or teach the class the operator.",
        _SUBCLASS.format("NotImplemented"),
        _PASSES_ON,
    ),
    Explanation(
        "subclass-recursion",
        "__torch_dispatch__ calls itself without end",
        "Calling the operator on the same arguments sends it straight back to __torch_dispatch__. Unwrap the "
        "arguments first or, if the subclass holds its own data, pass the call on with super().",
        _SUBCLASS.format("func(*args, **(kwargs or {}))"),
        _PASSES_ON,
    ),
    Explanation(
        "mixed-dtensor",
        "A DTensor meets a plain tensor",
        "A plain tensor does not say whether each rank holds the whole of it or a shard, so DTensor refuses "
        "to guess. Wrap it with the placement that is true.",
        "sharded + torch.ones(4)",
        "sharded + DTensor.from_local(torch.ones(4), sharded.device_mesh, [Replicate()])",
        needs="a process group",
    ),
)


def _unhandled(subclass: str, name: str, fixes: list[Fix], blame: Blame, evidence: Evidence) -> Finding:
    notes = []
    call = evidence.site and evidence.site.call
    if call and call.function and call.function != keys.base_name(name):
        notes.append(f"`{call.text}` was decomposed into {name}")
    if handler := evidence.torch and handler_of(evidence.torch, subclass):
        notes.append(f"its __torch_dispatch__ is at {evidence.shown_file(handler.file)}:{handler.line}")
    summary = f"the tensor subclass {subclass} does not handle {name}"
    operator = evidence.operator(name) or Operator(name)
    return Finding(
        "subclass-unsupported",
        summary,
        tuple(fixes),
        tuple(notes),
        blame.tensors,
        operator,
        show_kernels=False,
    )


def unhandled_operator(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    declined = re.search(r"tensor subclass <class '(?:[\w.<>]*\.)?(\w+)'>", failure.text[:2000], re.ASCII)
    subclass = failure.name or (declined and declined[1])
    if not subclass:
        return None
    blame = Blame(evidence.site, lambda tensor: tensor.subclass == subclass)
    if failure.name:
        method = "get_original_weight" if subclass == "NF4Tensor" else "dequantize"
        cost = blame.caveat("makes a full-precision copy")
        fix = Fix("convert it to a plain tensor for this call", blame.converted(f"{{}}.{method}()"), cost)
    else:
        code = f"if func is {python_path(name)}:\n    return ...  # compute it from the plain tensors inside"
        fix = Fix(f"handle it in {subclass}.__torch_dispatch__", code)
    return _unhandled(subclass, name, [fix], blame, evidence)


def no_sharding_strategy(failure: Failure, evidence: Evidence) -> Finding | None:
    blame = Blame(evidence.site, lambda tensor: tensor.subclass == "DTensor")
    cost = blame.caveat("every rank must call it, and holds the whole tensor")
    fixes = [
        Fix("gather it into a plain tensor for this call", blame.converted("{}.full_tensor()"), cost),
        Fix("give the operator a strategy, with torch.distributed.tensor.experimental.register_sharding"),
    ]
    return _unhandled("DTensor", failure.operator or "", fixes, blame, evidence)


def mixed_dtensor(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    plain = Blame(evidence.site, lambda tensor: tensor.subclass is None and tensor.shape != ())
    sharded = Blame(evidence.site, lambda tensor: tensor.subclass == "DTensor")
    mesh = f"{atom(sharded.operands[0])}.device_mesh" if sharded.operands and sharded.tensors else "mesh"
    wrap = f"DTensor.from_local({{}}, {mesh}, [Replicate()] * {mesh}.ndim)"
    known = plain.call and [operand for operand in plain.operands if operand not in sharded.operands]
    code = (
        rewritten(plain.call, {o: wrap.format(o.text) for o in known})
        if plain.call and known
        else wrap.format("plain")
    )
    fix = Fix(
        "mark the plain tensor as replicated",
        f"from torch.distributed.tensor import DTensor, Replicate\n{code}",
        "right only if every rank holds the same values",
    )
    finding = _unhandled("DTensor", name, [fix], plain, evidence)
    summary = f"{name} got both a DTensor and a plain tensor"
    return finding._replace(code="mixed-dtensor", summary=summary, tensors=plain.tensors + sharded.tensors)


def dispatch_recursion(failure: Failure, evidence: Evidence) -> Finding | None:
    loop = dispatch_loop(evidence.torch, evidence.live.frames) if evidence.live and evidence.torch else None
    printed = evidence.live is None and failure.before[-8000:].count(", in __torch_dispatch__") >= 3
    if loop is None and not printed:
        return None
    names = (
        loop.parameters if loop and len(loop.parameters) == 5 else ("cls", "func", "types", "args", "kwargs")
    )
    cls, func, types, args, kwargs = names
    inner = loop.wrapped[0] if loop and loop.wrapped else "inner"
    unwrap = Fix(
        "unwrap the arguments before calling the operator",
        "from torch.utils._pytree import tree_map_only\n"
        f"{args}, {kwargs} = tree_map_only({cls}, lambda t: t.{inner}, ({args}, {kwargs} or {{}}))\n"
        f"return {func}(*{args}, **{kwargs})",
        "the result is a plain tensor unless you wrap it again",
    )
    pass_on = Fix(
        "if the subclass holds its own data, pass the call on",
        f"return super().__torch_dispatch__({func}, {types}, {args}, {kwargs} or {{}})",
    )
    if loop is None:
        summary = "a __torch_dispatch__ keeps calling an operator on its own subclass, and so calls itself"
        return Finding("subclass-recursion", summary, (unwrap, pass_on))
    summary = f"{loop.subclass}.__torch_dispatch__ calls an operator on its own subclass, and so calls itself"
    notes = (f"the loop is at {loop.place}" + (f", on {loop.operator}" if loop.operator else ""),)
    return Finding("subclass-recursion", summary, (unwrap if loop.wrapped else pass_on,), notes)
