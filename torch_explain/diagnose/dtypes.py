"""A kernel exists, but not for this dtype. The right cast depends on what the tensor stands for."""

from __future__ import annotations

import re

from torch_explain import keys
from torch_explain.diagnose import bitwise
from torch_explain.diagnose.blame import Blame, rewritten
from torch_explain.diagnose.explanation import Explanation
from torch_explain.evidence import Evidence, behaviour
from torch_explain.model import CallSite, Failure, Finding, Fix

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

_CASTS = {"float32": "{}.float()", "int64": "{}.long()", "float64": "{}.double()"}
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
    fixes, notes = _advice(label, dtype, function, blame, evidence)
    # An extension's kernel may bear the same label as one of torch's.
    source = None if in_extension else evidence.label_source(label)
    links = (("dtype check", source),) if source and source.url else ()
    return Finding(
        "unsupported-dtype", summary, tuple(fixes), tuple(notes), blame.tensors, operator, device, links
    )


def dtype_refused(failure: Failure, evidence: Evidence) -> Finding | None:
    """Any library could write this short message, so a call to torch must show the dtype."""
    dtype = keys.python_dtype(failure.dtype or "")
    blame = Blame(evidence.site, lambda tensor: tensor.dtype == dtype)
    return no_kernel_for_dtype(failure, evidence) if blame.call and blame.tensors else None


def _device_in(label: str) -> str | None:
    return next((part.upper() for part in label.split("_") if part in ("cpu", "cuda", "mps", "xpu")), None)


def _advice(
    label: str, dtype: str, function: str | None, blame: Blame, evidence: Evidence
) -> tuple[list[Fix], list[str]]:
    if dtype.startswith(("qint", "quint")):
        from torch_explain.diagnose import quantized

        return quantized.advice(None, blame), []
    if "float" in dtype and label.startswith("bitwise_"):
        return [bitwise.advice(label, blame)], []

    if "int" in dtype and function in ("rand", "randn", "rand_like", "randn_like"):
        return [Fix("for random whole numbers, use torch.randint; otherwise ask for a float dtype")], []
    supported = behaviour.runs_on(function)
    target = _target(dtype, supported)
    if target is None:
        real = Fix("use the real part", blame.converted("{}.real"), "drops the imaginary part")
        size = Fix("use the magnitude", blame.converted("{}.abs()"), "drops the phase")
        takes_floats = "float32" in supported or not (supported or blame.argument(-1, "dtype"))
        return ([size, real] if dtype.startswith("complex") and takes_floats else []), []
    fixes = [_cast(dtype, target, blame, evidence)]
    notes = []
    on_cpu = blame.tensor.device == "cpu" if blame.tensor else _device_in(label) != "CUDA"
    if dtype in ("float16", "bfloat16") and on_cpu:
        probed = behaviour.probed_release()
        version = evidence.version
        if (
            dtype in supported
            and version
            and (version.release[:2] < probed or not evidence.subject.is_certain)
        ):
            fixes.append(Fix(f"upgrade: torch {probed[0]}.{probed[1]} runs {function} in {dtype} on the CPU"))
        if evidence.build and evidence.build.flavour == "cpu" and dtype == "float16":
            notes.append("if this was meant to run on an NVIDIA GPU: this build of torch has no CUDA")
    return fixes, notes


def _target(dtype: str, supported: list[str]) -> str | None:
    """The nearest dtype that loses the least. With no record of the function, the usual one."""
    if dtype.startswith("complex"):
        choices = ["complex64"] if dtype == "complex32" else []
    elif dtype in ("uint16", "uint32", "uint64"):
        choices = ["int64", "float64"]
    elif "float" in dtype:
        choices = ["float32", "float64", "complex64", "int64"]
    elif dtype in ("uint8", "int8", "int16"):
        choices = [
            "float32",
            "int64",
            "complex64",
        ]  # these hold pixels and samples, which float32 keeps exactly
    else:
        choices = ["int64", "float32", "complex64"] if supported else ["float32"]
    choices = [choice for choice in choices if choice != dtype]
    if dtype == "float32" and not supported:
        return None
    return next((choice for choice in choices if choice in supported or not supported), None)


def _cost(dtype: str, target: str) -> str | None:
    if target == "int64":
        wraps = "results no longer wrap around" if dtype.startswith("uint") else None
        wraps = "values of 2**63 and above turn negative" if dtype == "uint64" else wraps
        return "drops any fraction" if "float" in dtype else wraps or "the arithmetic stays in whole numbers"
    if dtype in ("int32", "int64") and target == "float32":
        return "whole numbers above 2**24 are rounded"
    if dtype.startswith("float8"):
        return "takes four times the memory; apply the tensor's scale, if it has one"
    return "takes twice the memory" if dtype in ("float16", "bfloat16", "complex32") else None


def _cast(dtype: str, target: str, blame: Blame, evidence: Evidence) -> Fix:
    site, cost = blame.site, _cost(dtype, target)
    # A layer's constructor makes its own tensors too.
    maker = site.call if site and site.passes_through("__init__") else blame.call
    requested = [operand for operand in maker.operands if operand.slot == "dtype"] if maker else []
    if maker and requested and not blame.operands:
        remade = rewritten(maker, {requested[0]: f"torch.{target}"})
        return Fix(f"ask for {target}, and convert the result if you need {dtype}", remade)
    weights = evidence.live.innermost_weights() if evidence.live and "float" in dtype else ()
    in_layer = site is not None and (site.calls_module or bool(site.inner_call and site.module_class))
    if site and in_layer and any(weight.tensor.dtype == dtype for weight in weights):
        return _cast_model(dtype, target, site, evidence)
    template = _CASTS.get(target, f"{{}}.to(torch.{target})")
    which = "every such argument" if len(blame.operands) > 1 or len(blame.tensors) > 1 else "it"
    code = blame.converted(template)
    if code and dtype.startswith("uint") and blame.function in ("bitwise_not", "bitwise_left_shift"):
        code, cost = (
            f"({code}).to(torch.{dtype})" if "\n" not in code else None,
            "convert back, to drop the high bits",
        )
    return Fix(f"convert {which} to {target}", code, blame.caveat(cost))


def _cast_model(dtype: str, target: str, site: CallSite, evidence: Evidence) -> Fix:
    """Casting one layer's input would only move the error to its weights, or to the next layer."""
    models = evidence.live.models() if evidence.live else []
    code = f"{(models and models[0].name) or 'model'}.to(torch.{target})"
    text = f"the model's weights are {dtype}: convert the model, and its {dtype} inputs, to {target}"
    lost = "; the precision that float8 lost does not come back" if dtype.startswith("float8") else ""
    return Fix(text, code, "takes more memory" + lost)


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
        blame.converted(_CASTS.get(target, f"{{}}.to(torch.{target})")) if blame.tensors else None,
        "keeps about 7 digits of 16" if narrows else None,
    )
    notes = ("NumPy arrays are float64 by default",) if dtype == "float64" else ()
    summary = f"this {failure.device} device does not support {dtype}"
    fixes = (fix, Fix(f"keep the work that needs {dtype} on the CPU"))
    return Finding("unsupported-dtype", summary, fixes, notes, blame.tensors, missing_key=failure.device)
