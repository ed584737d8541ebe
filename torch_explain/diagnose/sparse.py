"""Fixes for sparse tensors. Making one dense comes last: it can exhaust memory, or change the meaning."""

from __future__ import annotations

import ast

from torch_explain import keys
from torch_explain.diagnose.blame import PLACEHOLDER, Blame, atom, rewritten
from torch_explain.diagnose.words import byte_size, listing
from torch_explain.evidence import Evidence, behaviour
from torch_explain.evidence.build import memory_bytes
from torch_explain.model import Call, Fix, Operand, Operator

_CLIPPERS = ("clip_grad_norm_", "clip_grad_value_", "_get_total_norm")
_SOFTMAXES = ("softmax", "log_softmax")
_MORE_THAN_ANY_GPU = 10**12


def advice(
    layout: str, operator: Operator | None, blame: Blame, evidence: Evidence
) -> tuple[list[Fix], list[str]]:
    site = blame.site
    if site and (
        site.passes_through(*_CLIPPERS) or any("optim" in file for file, _ in site.inner_frames[-1:])
    ):
        return _sparse_gradients(blame, evidence)
    named = operator and keys.base_name(operator.name).lstrip("_")
    function = blame.function or named
    if function in _SOFTMAXES and not (site and site.passes_through("softmin")):
        note = "to_dense() would change the result: it gives the unstored entries a share of the weight"
        return [_softmax(function, layout, blame)], [note]

    fixes = [
        _chosen_rows(layout, blame),
        _counterpart(function, layout, blame),
        _stored_values(function, layout, blame),
    ]
    if not any(fixes):
        fixes.append(_other_layout(layout, operator, blame, evidence))
    dense, notes = densify(blame)
    return [fix for fix in (*fixes, dense) if fix] or [_few_rows(layout, blame)], notes


def _as_coo(text: str, layout: str) -> str:
    return text if layout == "sparse_coo" else f"{text}.to_sparse_coo()"


def _softmax(function: str, layout: str, blame: Blame) -> Fix:
    source = blame.sole_input
    dim = blame.argument(1, "dim")
    inner = blame.site and blame.site.inner_call
    # A layer, or F.softmax itself, may have chosen the dimension.
    if inner and dim in (None, "None"):
        dim = next((str(o.axis) for o in inner.operands if o.axis is not None), None)
    dtype = f", dtype={given}" if (given := blame.argument(-1, "dtype")) else ""
    code = f"torch.sparse.{function}({_as_coo(atom(source) if source else PLACEHOLDER, layout)}, {dim or 'dim'}{dtype})"
    return Fix(f"use the sparse {function}", code, "unstored entries count as -inf, not as 0")


def _counterpart(function: str | None, layout: str, blame: Blame) -> Fix | None:
    source, call = blame.sole_input, blame.call
    if source is None or call is None:
        return None
    name, coo = atom(source), _as_coo(atom(source), layout)
    alone = len(call.operands) == 1
    stays = None if layout == "sparse_coo" else "the result is sparse COO"
    if function == "getitem" and (selection := _slice(call.operands[1].text)):
        dim, chosen = selection
        indices = f"torch.arange({name}.shape[{dim}], device={name}.device)[{chosen}]"
        cost = "a copy, not a view" + (f"; {stays}" if stays else "")
        return Fix("slice it with index_select", f"{coo}.index_select({dim}, {indices})", cost)
    if function == "narrow" and layout == "sparse_coo" and "-" not in call.text:
        return Fix("use narrow_copy", call.text.replace("narrow(", "narrow_copy(", 1), "a copy, not a view")
    if function in ("norm", "vector_norm") and alone:
        return Fix("zeros add nothing, so use the stored values", f"{coo}.coalesce().values().norm()")
    # A sum in half precision overflows.
    if function == "mean" and alone and blame.tensor and blame.tensor.dtype in ("float32", "float64"):
        return Fix(
            "divide the sum by the size", f"{name}.sum() / {name}.numel()", "unstored entries count as 0"
        )
    if function == "contiguous" and alone:
        return Fix("drop the call, since a sparse tensor has no strides to tidy", name)
    return None


def _chosen_rows(layout: str, blame: Blame) -> Fix | None:
    """For x[rows], where rows is a vector of indices or a mask."""
    if blame.call is None or blame.function != "getitem" or blame.operands != [blame.call.operands[0]]:
        return None
    source, rows = blame.call.operands[:2]
    if len(blame.call.operands) > 2 or rows.is_list or [len(t.shape or ()) for t in rows.tensors] != [1]:
        return None
    template = {"int64": "{}", "int32": "{}.long()", "bool": "{}.nonzero().flatten()"}.get(
        rows.tensors[0].dtype
    )
    if template is None:
        return None
    code = f"{_as_coo(atom(source), layout)}.index_select(0, {template.format(atom(rows))})"
    return Fix("pick the rows with index_select", code, "the result is sparse COO")


def _slice(index: str) -> tuple[int, str] | None:
    """The dimension and text of an index's one real slice."""
    subscript = ast.parse(f"_[{index}]", mode="eval").body
    assert isinstance(subscript, ast.Subscript)
    parts = subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]
    real = [(dim, text) for dim, part in enumerate(parts) if (text := ast.unparse(part)) != ":"]
    return real[0] if len(real) == 1 and all(isinstance(part, ast.Slice) for part in parts) else None


def _stored_values(function: str | None, layout: str, blame: Blame) -> Fix | None:
    if not behaviour.keeps_zero(function):
        return None
    call, source = blame.call, blame.sole_input
    if call is None:
        source = Operand(PLACEHOLDER, len(f"torch.ops.aten.{function}("), 0, True, False)
        call = Call(f"torch.ops.aten.{function}({PLACEHOLDER})", function, (source,))
    if source is None:
        return None
    name = source.text if source.text.isidentifier() else "stored"
    values = rewritten(call, {source: f"{name}.values()"})
    if layout != "sparse_csr":
        code = (
            f"{name} = {_as_coo(atom(source), layout)}.coalesce()\n"
            f"out = torch.sparse_coo_tensor({name}.indices(), {values}, {name}.shape,\n"
            "                              is_coalesced=True, check_invariants=False)"
        )
    else:
        code = "" if name == source.text else f"{name} = {source.text}\n"
        code += f"out = torch.sparse_csr_tensor({name}.crow_indices(), {name}.col_indices(),\n"
        code += f"                              {values}, {name}.shape, check_invariants=False)"
    text = f"{function}(0) is 0, so apply it to the stored values alone"
    arguments = "" if blame.call else "; pass any other arguments as before"
    return Fix(text, code, f"unstored entries get no gradient{arguments}")


def _other_layout(layout: str, operator: Operator | None, blame: Blame, evidence: Evidence) -> Fix | None:
    tensor = blame.tensor
    other = "sparse_csr" if layout == "sparse_coo" else "sparse_coo"
    if tensor is None or tensor.device != "cpu" or not blame.sole_input or evidence.version is None:
        return None
    declared = operator is not None and keys.join(other, "CPU") in operator.keys
    probed = declared or evidence.version.release[:2] >= behaviour.probed_release()
    fits = other == "sparse_coo" or len(tensor.shape or ()) == 2
    if not (probed and fits and other in behaviour.runs_on(blame.function)):
        return None
    return Fix(
        f"convert it to {keys.layout_words(other)}, which it supports", blame.converted(f"{{}}.to_{other}()")
    )


def densify(blame: Blame) -> tuple[Fix | None, list[str]]:
    sizes = [tensor.dense_bytes for _, tensor in blame.tensors if tensor.dense_bytes is not None]
    cost = "stores every zero"
    if sizes:
        on_cpu = blame.tensor is not None and blame.tensor.device == "cpu"
        limit = (memory_bytes() if on_cpu else None) or _MORE_THAN_ANY_GPU
        if sum(sizes) > limit:
            room = f"this machine has {byte_size(limit)}" if limit != _MORE_THAN_ANY_GPU else "cannot fit"
            return None, [f"do not use to_dense(): it would take {byte_size(sum(sizes))}, and {room}"]
        cost = f"takes {byte_size(sum(sizes))}"
        if behaviour.keeps_zero(blame.function):
            cost += ", and as much again for the result"
    return Fix("make it dense", blame.converted("{}.to_dense()"), blame.caveat(cost)), []


def _few_rows(layout: str, blame: Blame) -> Fix:
    name = _as_coo(atom(blame.operands[0]) if blame.operands else PLACEHOLDER, layout)
    code = f"{name}.index_select(0, rows).to_dense()"
    return Fix("make only some rows dense at a time", code, "right only if the rows do not affect each other")


def _sparse_gradients(blame: Blame, evidence: Evidence) -> tuple[list[Fix], list[str]]:
    models = evidence.live.models() if evidence.live else []
    names = [
        ".".join(filter(None, (model.name, weight.name)))
        for model in models
        for weight in model.weights
        if weight.gradient and weight.gradient.layout.startswith("sparse")
    ]
    notes = [f"the sparse gradient is that of {listing(names)}"] if names else []
    dense = Fix(
        "build the embedding with sparse=False",
        None,
        "its gradient takes as much memory as its weight, and SparseAdam no longer applies",
    )
    call = blame.site and blame.site.call
    if call is None or call.function not in ("clip_grad_norm_", "clip_grad_value_"):
        return [dense], notes
    given = {operand.slot: operand for operand in call.operands}
    parameters = given.get(0) or given.get("parameters")
    limit = given.get(1) or given.get("max_norm") or given.get("clip_value")
    order = given.get(2) or given.get("norm_type")
    if parameters is None or limit is None or sum(operand.slot == 0 for operand in call.operands) > 1:
        return [dense], notes
    listed = f"[{parameters.text}]" if parameters.tensors and not parameters.is_list else parameters.text
    code = f"params = [p for p in {listed} if p.grad is not None]\n"
    code += "for p in params: p.grad = p.grad.coalesce() if p.grad.is_sparse else p.grad\n"
    code += "values = [p.grad.values() if p.grad.is_sparse else p.grad for p in params]\n"
    if call.function == "clip_grad_value_":
        code += f"for v in values: v.clamp_(-{_factor(limit)}, {limit.text})"
    else:
        p = f"float({order.text})" if order else ""
        code += f"norm = torch.stack([v.norm({p}) for v in values]).norm({p})\n"
        code += f"for v in values: v.mul_(torch.clamp({_factor(limit)} / (norm + 1e-6), max=1.0))"
    return [Fix("clip the stored values, after coalescing has summed the duplicates", code), dense], notes


def _factor(operand: Operand) -> str:
    return operand.text if operand.text.replace(".", "").isdigit() else atom(operand)
