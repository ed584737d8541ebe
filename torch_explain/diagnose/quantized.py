"""Fixes for eager-mode quantization, where a model must mark where floats and quantized tensors meet."""

from __future__ import annotations

from torch_explain import keys
from torch_explain.diagnose.blame import Blame, rewritten
from torch_explain.diagnose.explanation import Explanation
from torch_explain.evidence import Evidence, dispatcher
from torch_explain.model import Failure, Finding, Fix, Operator

EXPLANATIONS = (
    Explanation(
        "no-quantized-engine",
        "No engine is selected for quantized operators",
        "Quantized layers pack their weights for one library, such as x86 or qnnpack. Some builds, those for "
        "Arm among them, select none by default. Choose one before you convert or load the model.",
        'torch.backends.quantized.engine = "none"\ntorch.ao.nn.quantized.Linear(2, 2)',
        'engines = [e for e in torch.backends.quantized.supported_engines if e != "none"]\n'
        "torch.backends.quantized.engine = engines[0]\ntorch.ao.nn.quantized.Linear(2, 2)",
    ),
)

_AGAIN = "then prepare, calibrate and convert again, or the numbers will be wrong"


def advice(operator: Operator | None, blame: Blame) -> list[Fix]:
    """A quantized tensor reached an operator for floats."""
    floats = Fix(
        "compute it in float", blame.converted("{}.dequantize()"), blame.caveat("the result is float")
    )
    call, site = blame.call, blame.site
    if call and call.function in ("float", "double", "half", "to") and blame.sole_input:
        return [Fix("a cast does not dequantize", blame.converted("{}.dequantize()"))]
    if site and site.module_path and not site.in_forward:
        code = (
            "from torch.ao.quantization import DeQuantStub, QuantStub\n"
            "layer.qconfig = None\n"
            f"torch.nn.Sequential(DeQuantStub(), layer, QuantStub())  # in place of {site.module_path}"
        )
        return [Fix(f"in the float model, put this {site.module_class} between two stubs", code, _AGAIN)]
    if site is None or not site.in_forward:
        function = blame.function or (operator and keys.base_name(operator.name))
        if call is None and function in ("add", "mul"):
            code = f"self.{function}_q = torch.ao.nn.quantized.FloatFunctional()  # in __init__"
            return [Fix(f"in a model, call a FloatFunctional's {function}() instead", code, _AGAIN), floats]
        return [floats]
    if functional := _float_functional(blame):
        return [functional, floats]
    if call is None or not blame.operands or call.in_place:
        return [floats]
    inner = rewritten(call, {operand: f"self.to_float({operand.text})" for operand in blame.operands})
    code = (
        "self.to_float = torch.ao.quantization.DeQuantStub()  # in __init__\n"
        "self.requantize = torch.ao.quantization.QuantStub()  # in __init__\n"
        f"self.requantize({inner})"
    )
    return [Fix("run this step in float, between two stubs", code, _AGAIN), floats]


def _float_functional(blame: Blame) -> Fix | None:
    call = blame.call
    function = call and (call.function or "").removesuffix("_")
    if call is None or function not in ("add", "mul") or len(call.operands) != 2:
        return None
    # It takes two quantized tensors, or one and a number. Arithmetic in an operand could give either.
    if any(
        (o.unknown and not o.is_atom) or any(t.layout != "quantized" for t in o.tensors)
        for o in call.operands
    ):
        return None
    left, right = sorted(call.operands, key=lambda operand: not (operand.tensors or operand.unknown))
    method = function if right.tensors or right.unknown else f"{function}_scalar"
    code = f"self.{function}_q = torch.ao.nn.quantized.FloatFunctional()  # in __init__\n"
    code += f"{left.text} = " if call.in_place else ""
    code += f"self.{function}_q.{method}({left.text}, {right.text})"
    return Fix("use a FloatFunctional, one for each such line, which learns the result's scale", code, _AGAIN)


def float_input(blame: Blame) -> list[Fix]:
    """A float tensor reached a quantized layer."""
    site = blame.site
    call = site and site.call
    first = next((o for o in call.operands if o.slot == 0), None) if call else None
    if site and site.in_forward and site.calls_module and call and first:
        code = (
            "self.quant = torch.ao.quantization.QuantStub()  # in __init__\n"
            "self.dequant = torch.ao.quantization.DeQuantStub()  # in __init__; apply it to forward's result\n"
            + rewritten(call, {first: f"self.quant({first.text})"})
        )
        return [Fix("a float tensor reached a quantized layer: pass it through a QuantStub", code, _AGAIN)]
    if site and blame.call and not site.calls_module:
        quantized = blame.converted("torch.quantize_per_tensor_dynamic({}, torch.quint8, False)")
        return [
            Fix("it takes a quantized tensor, and was given a float one", quantized, "rounds to 256 levels")
        ]
    model = (
        call.callee if call and site and site.calls_module and (call.callee or "").isidentifier() else "model"
    )
    code = f"{model} = torch.ao.quantization.QuantWrapper({model})  # the float model, with its qconfig set"
    return [Fix("a float tensor reached a quantized layer: put stubs around the model", code, _AGAIN)]


def no_engine(failure: Failure, evidence: Evidence) -> Finding | None:
    engines = dispatcher.quantized_engines(evidence.torch) if evidence.torch else None
    if failure.name == "NoQEngine" and failure.operator:
        summary = f"no quantized engine is selected, so {failure.operator} cannot run"
    elif failure.operator:
        summary = f"the quantized engine {failure.name} does not provide {failure.operator}"
    else:
        summary = f"this build of torch does not have the quantized engine {failure.name}"
    if engines == []:
        return Finding(
            "no-quantized-engine", summary, (Fix("it has no engine at all: install another build"),)
        )
    others = [engine for engine in engines or () if engine != (failure.name or "").lower()]
    engine = "x86" if "x86" in others else next(iter(others), "qnnpack")
    fix = Fix(
        "select an engine before you convert or load the model",
        f'torch.backends.quantized.engine = "{engine}"',
        "use the qconfig of the same name",
    )
    note = (
        f"this build has {', '.join(engines)}"
        if engines
        else "torch.backends.quantized.supported_engines lists them"
    )
    return Finding("no-quantized-engine", summary, (fix,), (note,))
