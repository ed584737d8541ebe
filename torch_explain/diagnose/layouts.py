"""Code that is written for dense tensors met another layout."""

from __future__ import annotations

from torch_explain import keys
from torch_explain.diagnose.blame import Blame
from torch_explain.diagnose.explanation import Explanation
from torch_explain.evidence import Evidence
from torch_explain.model import Failure, Finding, Fix, Operator

EXPLANATIONS = (
    Explanation(
        "unsupported-layout",
        "A kernel was found, and it cannot handle this layout",
        "A generic kernel is registered for every layout, but it may ask for sizes, strides or one block of "
        "memory, which sparse, nested, mkldnn and quantized tensors do not have in the usual form. The error "
        "then names that inner step, and not the call that you wrote. The fixes are those for a missing kernel.",
        "F.gelu(torch.eye(3).to_sparse_csr())",
        "F.gelu(torch.eye(3).to_sparse_csr().to_dense())",
    ),
)


def advice_for_layout(
    layout: str, operator: Operator | None, blame: Blame, evidence: Evidence
) -> tuple[list[Fix], list[str]]:
    """Fixes, best first, and notes."""
    if blame.tensor:
        layout = blame.tensor.layout
    if layout.startswith("sparse"):
        from torch_explain.diagnose import sparse

        return sparse.advice(layout, operator, blame, evidence)
    if layout == "quantized":
        from torch_explain.diagnose import quantized

        return quantized.advice(operator, blame), []
    if layout == "mkldnn":
        cost = blame.caveat("copies it; convert the result back with to_mkldnn() if later layers need that")
        return [Fix("convert it to an ordinary tensor", blame.converted("{}.to_dense()"), cost)], []
    from torch_explain.diagnose import nested

    return nested.advice(blame), []


def unsupported_layout(failure: Failure, evidence: Evidence) -> Finding | None:
    site = evidence.site
    if evidence.raised_by_user:
        return None
    layout = failure.layout or ""
    blame = Blame.on_layout(site, layout)
    layout = blame.tensor.layout if blame.tensor else layout
    function = blame.function if blame.call else None
    operator = evidence.operator(failure.operator or (function and f"aten::{function}"))
    subject = f"`{function}`" if function else (site and site.module_class) or "the call"
    subject = "indexing" if function in ("getitem", "setitem") else subject
    summary = f"{subject} does not work on {keys.a_tensor(layout)}"
    if failure.kind == "storage":
        summary += ": it needs " + _NEEDS.get(failure.name or "", "a dense tensor's strides")
    fixes, notes = advice_for_layout(layout, operator, blame, evidence)
    key = keys.join(layout, keys.device_key(blame.tensor.device)) if blame.tensor else None
    return Finding(
        "unsupported-layout", summary, tuple(fixes), tuple(notes), blame.tensors, operator, reached_key=key
    )


_NEEDS = {"sizes": "one fixed shape", "storage": "one block of memory"}


def no_storage(failure: Failure, evidence: Evidence) -> Finding | None:
    """Dense tensors can cause some of these wordings, so there a tensor must show the layout."""
    if failure.layout:
        return unsupported_layout(failure, evidence)
    tensor = Blame(evidence.site, lambda tensor: tensor.layout not in ("strided", "quantized")).tensor
    return tensor and unsupported_layout(failure._replace(layout=tensor.layout), evidence)
