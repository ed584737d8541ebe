"""Fixes for a dtype that a kernel lacks. The right cast depends on what the tensor stands for."""

from __future__ import annotations

from torch_explain.diagnose import bitwise
from torch_explain.diagnose.blame import Blame, rewritten
from torch_explain.evidence import Evidence, behaviour
from torch_explain.model import Fix

_METHODS = {"float32": "{}.float()", "int64": "{}.long()", "float64": "{}.double()"}


def template(target: str) -> str:
    return _METHODS.get(target, f"{{}}.to(torch.{target})")


def advice(
    label: str, dtype: str, device: str | None, function: str | None, blame: Blame, evidence: Evidence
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
    if dtype not in ("float16", "bfloat16") or device not in ("CPU", None):
        return fixes, []
    probed, version = behaviour.probed_release(), evidence.version
    may_be_older = version is not None and (version.release[:2] < probed or not evidence.subject.is_certain)
    if dtype in supported and may_be_older:
        fixes.append(Fix(f"upgrade: torch {probed[0]}.{probed[1]} runs {function} in {dtype} on the CPU"))
    if dtype == "float16" and evidence.build and evidence.build.flavour == "cpu":
        return fixes, ["if this was meant to run on an NVIDIA GPU: this build of torch has no CUDA"]
    return fixes, []


def _target(dtype: str, supported: list[str]) -> str | None:
    """The nearest dtype that loses the least. With no record of the function, the usual one."""
    if dtype.startswith("complex"):
        choices = ["complex64"] if dtype == "complex32" else []
    elif dtype in ("uint16", "uint32", "uint64"):
        choices = ["int64", "float64"]
    elif "float" in dtype:
        choices = ["float32", "float64", "complex64", "int64"]
    elif dtype in ("uint8", "int8", "int16"):
        # These hold pixels and samples, which float32 keeps exactly.
        choices = ["float32", "int64", "complex64"]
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
    if in_layer and any(weight.tensor.dtype == dtype for weight in weights):
        return _cast_model(dtype, target, evidence)
    which = "every such argument" if len(blame.operands) > 1 or len(blame.tensors) > 1 else "it"
    code = blame.converted(template(target))
    if code and dtype.startswith("uint") and blame.function in ("bitwise_not", "bitwise_left_shift"):
        code = f"({code}).to(torch.{dtype})" if "\n" not in code else None
        cost = "convert back, to drop the high bits"
    return Fix(f"convert {which} to {target}", code, blame.caveat(cost))


def _cast_model(dtype: str, target: str, evidence: Evidence) -> Fix:
    """Casting one layer's input would only move the error to its weights, or to the next layer."""
    models = evidence.live.models() if evidence.live else []
    code = f"{(models and models[0].name) or 'model'}.to(torch.{target})"
    text = f"the model's weights are {dtype}: convert the model, and its {dtype} inputs, to {target}"
    lost = "; the precision that float8 lost does not come back" if dtype.startswith("float8") else ""
    return Fix(text, code, "takes more memory" + lost)
