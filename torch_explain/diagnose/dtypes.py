"""A kernel exists, but not for this dtype."""

from __future__ import annotations

import re

from torch_explain import keys
from torch_explain.diagnose import casts
from torch_explain.diagnose.blame import Blame
from torch_explain.diagnose.explanation import Explanation
from torch_explain.evidence import Evidence, behaviour
from torch_explain.model import Failure, Finding, Fix

EXPLANATIONS = (
    Explanation(
        "unsupported-dtype",
        "The kernel is not compiled for this dtype",
        "Each kernel is compiled for a list of dtypes. The quoted name in torch's message is a label inside the "
        "kernel, and often not the function that you called. Choose the new dtype by the tensor's role: int64 "
        "for class labels and for uint16 or uint32 arithmetic, float32 for measurements. A bitwise operator on "
        "floats usually means missing parentheses, since & and | bind tighter than comparisons.",
        "x = torch.rand(4)\nx > 0 & x < 1",
        "x = torch.rand(4)\n(x > 0) & (x < 1)",
    ),
)

_LOSSES = ("cross_entropy", "cross_entropy_loss", "nll_loss", "nll_loss_nd")


def no_kernel_for_dtype(failure: Failure, evidence: Evidence) -> Finding | None:
    label, dtype, site = failure.name or "", keys.python_dtype(failure.dtype or ""), evidence.site
    if evidence.raised_by_user and not evidence.label_source(label):
        return None
    if label.startswith("nll_loss") and label.endswith("_index"):
        return wrong_label_dtype(failure._replace(name="target"), evidence)
    function = Blame(site, lambda tensor: False).function
    name = behaviour.operator_with_label(label, function) or behaviour.operator_with_label(
        label.replace("cuda", "cpu"), function
    )
    calls = (site.call, site.inner_call) if site else ()
    in_extension = any(call and re.match(r"torch\.ops\.(?!aten\.)", call.text) for call in calls)
    operator = None if in_extension else evidence.operator(name or (function and f"aten::{function}"))
    function = function or (operator and keys.base_name(operator.name))
    may_be_indices = "int" in dtype or dtype == "bool"
    spared = behaviour.fixed_slots(function) if may_be_indices else []
    blame = Blame(site, lambda tensor: tensor.dtype == dtype, spared)

    device = keys.device_key(blame.tensor.device) if blame.tensor else _device_in(label)
    spelled = dtype if dtype == (failure.dtype or "").lower() else f"{dtype} ({failure.dtype})"
    subject = operator.name if operator else function or f"the kernel {label}"
    summary = f"{subject} does not support {spelled}" + (f" on {device}" if device else "")
    fixes, notes = casts.advice(label, dtype, device, function, blame, evidence)
    # An extension's kernel may bear the same label as one of torch's.
    source = None if in_extension else evidence.label_source(label)
    links = (("dtype check", source),) if source and source.url else ()
    return Finding(
        "unsupported-dtype",
        summary,
        tuple(fixes),
        tuple(notes),
        blame.tensors,
        operator,
        links=links,
        reached_key=device,
    )


def dtype_refused(failure: Failure, evidence: Evidence) -> Finding | None:
    """Any library could write this short message, so a call to torch must show the dtype."""
    dtype = keys.python_dtype(failure.dtype or "")
    blame = Blame(evidence.site, lambda tensor: tensor.dtype == dtype)
    return no_kernel_for_dtype(failure, evidence) if blame.call and blame.tensors else None


def _device_in(label: str) -> str | None:
    return next((part.upper() for part in label.split("_") if part in ("cpu", "cuda", "mps", "xpu")), None)


def wrong_label_dtype(failure: Failure, evidence: Evidence) -> Finding | None:
    site, dtype = evidence.site, keys.python_dtype(failure.dtype or "")
    functions = (
        (site.call and site.call.function, site.inner_call and site.inner_call.function) if site else ()
    )
    # Older releases word this as any mix of dtypes, so there the call must show that it is a loss.
    if failure.name != "target" and not any(function in _LOSSES for function in functions):
        return None
    blame = Blame(site, lambda tensor: tensor.dtype == dtype, spared=(0, 2, "input", "weight"))
    cost = "drops any fraction; probabilities need the input's shape instead" if "float" in dtype else None
    fix = Fix("convert the labels to int64", blame.converted("{}.long()"), cost)
    summary = f"class labels must be int64 (Long), and these are {dtype}"
    return Finding("unsupported-dtype", summary, (fix,), tensors=blame.tensors)


def dtype_not_on_device(failure: Failure, evidence: Evidence) -> Finding | None:
    dtype = keys.python_dtype(failure.dtype or "")
    target = "complex64" if dtype.startswith("complex") else "int64" if "int" in dtype else "float32"
    blame = Blame(evidence.site, lambda tensor: tensor.dtype == dtype)
    narrows = dtype in ("float64", "complex128")
    fix = Fix(
        f"convert it to {target} before it reaches the device",
        blame.converted(casts.template(target)) if blame.tensors else None,
        "keeps about 7 digits of 16" if narrows else None,
    )
    notes = ("NumPy arrays are float64 by default",) if dtype == "float64" else ()
    summary = f"this {failure.device} device does not support {dtype}"
    fixes = (fix, Fix(f"keep the work that needs {dtype} on the CPU"))
    return Finding("unsupported-dtype", summary, fixes, notes, blame.tensors)
