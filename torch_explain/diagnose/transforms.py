"""An operator has no rule for backward, forward AD or vmap."""

from __future__ import annotations

from torch_explain import keys
from torch_explain.diagnose.custom import with_stub
from torch_explain.diagnose.explanation import Explanation
from torch_explain.evidence import Evidence
from torch_explain.model import Failure, Finding, Fix, Operator

EXPLANATIONS = (
    Explanation(
        "missing-derivative",
        "The operator has no derivative",
        "The forward call works, and the error comes later, in backward. An operator whose name ends in "
        "_backward lacks a second derivative. Use an equivalent that has a formula, or write the formula. "
        "detach() also ends the error, but only by dropping that part of the gradient.",
        "x = torch.ones(2, requires_grad=True)\n(x // 2).sum().backward()",
        'x = torch.ones(2, requires_grad=True)\ntorch.div(x, 2, rounding_mode="floor").sum().backward()',
    ),
    Explanation(
        "missing-forward-ad",
        "The operator has no forward-mode derivative",
        "jvp, jacfwd and hessian use forward-mode AD, which needs a formula of its own for each operator. "
        "Reverse mode covers more operators, and can compute the same numbers at a higher cost.",
        "x = torch.rand(3, 2)\ntorch.func.jvp(torch.pdist, (x,), (x,))",
        "x = torch.rand(3, 2)\ntorch.tensordot(torch.autograd.functional.jacobian(torch.pdist, x), x)",
    ),
    Explanation(
        "missing-batching-rule",
        "The operator has no rule for vmap",
        "vmap runs an operator that has no batching rule in a loop. It cannot do even that for one that "
        "returns something other than tensors, changes its arguments or returns a view.",
        "torch.vmap(lambda row: torch.tensor(torch.equal(row, row)))(torch.ones(2, 3))",
        "torch.vmap(lambda row: (row == row).all())(torch.ones(2, 3))",
    ),
)

_EQUIVALENTS = {
    "floor_divide": Fix(
        "use div, which has one", 'torch.div(a, b, rounding_mode="floor")', "that derivative is 0 everywhere"
    ),
    "geqrf": Fix("use linalg.qr, which has one", "torch.linalg.qr(a)", "returns Q and R, not reflectors"),
}


def _finding(code: str, summary: str, name: str, evidence: Evidence) -> Finding:
    operator = evidence.operator(name) or Operator(name)
    places = {"derivative": operator.derivative, "declaration": operator.declared}
    links = tuple((label, source) for label, source in places.items() if source and source.url)
    return Finding(code, summary, operator=operator, links=links)


def _plain_implementation(name: str, evidence: Evidence) -> list[Fix]:
    """Fused kernels stand in for code that has every derivative."""
    if "attention" in name:
        old = evidence.version is not None and evidence.version.release < (2, 3)
        context = (
            "torch.backends.cuda.sdp_kernel(enable_flash=False, enable_mem_efficient=False)"
            if old
            else "torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)"
        )
        cost = "slower, and its memory grows with the square of the length"
        return [Fix("run attention's forward pass on the math backend", f"with {context}:\n    ...", cost)]
    for backend in ("cudnn", "mkldnn"):
        if backend in name:
            code = f"with torch.backends.{backend}.flags(enabled=False):\n    ..."
            return [Fix(f"run the forward pass without {backend}", code, "slower")]
    return []


def no_derivative(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    if evidence.raised_by_user and evidence.operator(name) is None:
        return None
    forward, is_backward, _ = keys.base_name(name).partition("_backward")
    if not keys.is_core(name):
        finding = _finding("missing-derivative", f"{name} has no backward formula", name, evidence)
        return with_stub(
            finding._replace(notes=("detach() would only drop the gradient",)), "backward", evidence
        )
    if is_backward:
        summary = f"aten::{forward} has no second derivative"
    else:
        summary = f"{name} has no derivative" + (f" with respect to `{failure.name}`" if failure.name else "")
    fixes = _plain_implementation(name, evidence)
    fixes += [_EQUIVALENTS[forward]] if forward in _EQUIVALENTS else []
    if not fixes and not is_backward:
        argument = f"its `{failure.name}` argument" if failure.name else "its input"
        fixes.append(
            Fix(f"if no gradient should flow through it, detach {argument}", None, "drops that gradient")
        )
        fixes.append(Fix("give it a formula, in a torch.autograd.Function"))
    elif not fixes:
        fixes.append(Fix(f"write {forward.strip('_')} with simpler operators, which have every derivative"))
    return _finding("missing-derivative", summary, name, evidence)._replace(fixes=tuple(fixes))


def no_forward_ad(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    finding = _finding("missing-forward-ad", f"{name} has no forward-mode derivative", name, evidence)
    fixes = _plain_implementation(name, evidence)
    has_reverse = finding.operator is not None and finding.operator.derivative is not None
    call = evidence.site and evidence.site.call
    if has_reverse and not fixes:
        code = "torch.autograd.functional.jacobian(function, inputs)"
        fixes.append(
            Fix(
                "use reverse mode",
                code,
                "one backward pass for each output; for a jvp, multiply by the tangent",
            )
        )
    elif not fixes and call and call.direct:
        fixes.append(
            Fix("if the result should carry no tangent, detach its input", None, "drops that derivative")
        )
    return finding._replace(fixes=tuple(fixes))


def no_batching_rule(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    finding = _finding("missing-batching-rule", f"{name} has no rule for vmap", name, evidence)
    loop = Fix("loop in place of vmap", "torch.stack([function(sample) for sample in batch])", "slower")
    if not keys.is_core(name):
        stubbed = with_stub(finding, "vmap", evidence)
        return stubbed._replace(fixes=(*stubbed.fixes, loop))
    as_tensor = {"equal": "({} == {}).all()", "allclose": "torch.isclose({}, {}).all()"}.get(
        keys.base_name(name)
    )
    call = evidence.site and evidence.site.call
    plain = (
        call is not None and call.direct and len(call.operands) == 2 and all(o.is_atom for o in call.operands)
    )
    if as_tensor:
        names = [operand.text for operand in call.operands] if call and plain else ["a", "b"]
        fix = Fix(
            "compute a tensor, not a Python bool", as_tensor.format(*names), "`if` cannot test it under vmap"
        )
        return finding._replace(fixes=(fix, loop))
    return finding._replace(fixes=(loop,))
