"""Meta tensors have a shape and no data."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch_explain import keys
from torch_explain.diagnose.blame import Blame
from torch_explain.diagnose.explanation import Explanation
from torch_explain.diagnose.words import listing
from torch_explain.evidence import Evidence
from torch_explain.model import Failure, Finding, Fix, Operator

if TYPE_CHECKING:
    from torch_explain.evidence.live_site import Model

_CUSTOM_OP = (
    '@torch.library.custom_op("demo::twice", mutates_args=())\n'
    "def twice(x: torch.Tensor) -> torch.Tensor:\n    return x * 2\n"
)

EXPLANATIONS = (
    Explanation(
        "meta-tensor",
        "A tensor on the meta device has no data",
        "A model that is built on the meta device has shapes and no values, until weights are assigned to it. "
        "A plain load_state_dict() copies into the meta tensors, which does nothing, and to_empty() gives them "
        "uninitialised memory. Use assign=True. Non-persistent buffers are in no checkpoint, and have to be "
        "computed again.",
        'state = torch.nn.Linear(2, 2).state_dict()\nmodel = torch.nn.Linear(2, 2, device="meta")\n'
        'model.to("cpu")',
        'state = torch.nn.Linear(2, 2).state_dict()\nmodel = torch.nn.Linear(2, 2, device="meta")\n'
        'model.load_state_dict(state, assign=True)\nmodel.to("cpu")',
    ),
    Explanation(
        "missing-fake",
        "The operator cannot run without data",
        "torch.compile, torch.export and meta tensors run an operator on shapes alone. That takes a fake: a "
        "function that returns an empty tensor of the result's shape and dtype. A custom operator needs one "
        "from its author. A built-in operator may lack one, or have a shape that depends on the values.",
        _CUSTOM_OP + 'twice(torch.ones(2, device="meta"))',
        _CUSTOM_OP
        + 'twice.register_fake(lambda x: torch.empty_like(x))\ntwice(torch.ones(2, device="meta"))',
    ),
)

_NO_TO_EMPTY = (
    "to_empty() is a fix only if you then load or initialise every weight: its memory holds garbage"
)


def no_data(failure: Failure, evidence: Evidence) -> Finding | None:
    blame = Blame(evidence.site, lambda tensor: tensor.device == "meta" and tensor.subclass is None)
    models = evidence.live.models() if evidence.live else []
    site = evidence.site
    model_at_work = site is not None and site.module_class is not None
    # A model that merely sits nearby is no cause of an error about a tensor that the user names.
    about_a_tensor = bool(
        blame.operands and blame.tensor and not blame.tensor.is_parameter and not model_at_work
    )
    on_meta = [m for m in models if any(weight.tensor.device == "meta" for weight in m.weights)]
    if len(on_meta) == 1 and on_meta[0].is_involved and not about_a_tensor:
        return _model_on_meta(on_meta[0], failure)
    # torch's fake and reference kernels say this of any two devices, one of them meta.
    if failure.name == "mixed" and site and not blame.tensors:
        return None
    weights = Fix(
        "if it belongs to a model, assign real weights", "model.load_state_dict(state_dict, assign=True)"
    )
    create = Fix('create it on a real device, outside any `with torch.device("meta")` block')
    notes: tuple[str, ...] = (_NO_TO_EMPTY,) if "to_empty" in failure.text[:300] else ()
    notes += tuple(f"{model.name} has weights on the meta device" for model in on_meta if model.name)
    fixes = (create, weights) if blame.tensors else (weights, create)
    summary = "a tensor is on the meta device, where it has a shape and no data"
    return Finding("meta-tensor", summary, fixes, notes, blame.tensors)


def _model_on_meta(model: Model, failure: Failure) -> Finding:
    name = model.name or "model"
    empty = [weight for weight in model.weights if weight.tensor.device == "meta"]
    saved = [weight.name for weight in empty if weight.is_saved]
    unsaved = [weight.name for weight in empty if not weight.is_saved]
    fixes = []
    if model.is_offloaded:
        text = "accelerate has offloaded them and moves them itself: do not move or read them directly"
        fixes.append(Fix(text, None, "load the model without device_map if you need to"))
    elif model.from_transformers and len(empty) == len(model.weights):
        code = f"{name} = type({name}).from_pretrained(checkpoint)"
        fixes.append(Fix("load it with its weights, outside any meta or init_empty_weights() block", code))
    if saved and not model.is_offloaded:
        ties = "; then call tie_weights()" if model.from_transformers else ""
        cost = f"the checkpoint must hold each of them; create the optimizer afterwards{ties}"
        fixes.append(
            Fix("assign real weights to it", f"{name}.load_state_dict(state_dict, assign=True)", cost)
        )
    if unsaved and not model.is_offloaded:
        owner, _, buffer = unsaved[0].rpartition(".")
        module = f'{name}.get_submodule("{owner}")' if owner else name
        code = f"{module}.{buffer} = ...  # as its __init__ does, on a real device"
        text = f"{'also ' if fixes else ''}compute {listing(unsaved, 2)} again, which no checkpoint holds"
        fixes.append(Fix(text, code))
    amount = "every weight" if len(empty) == len(model.weights) else "part"
    summary = (
        f"{amount} of {model.name or 'the model'} is on the meta device, where it has a shape and no data"
    )
    notes = [f"still on meta: {listing([weight.name for weight in empty])}"]
    notes += [_NO_TO_EMPTY] if "to_empty" in failure.text[:300] else []
    return Finding("meta-tensor", summary, tuple(fixes), tuple(notes))


def no_fake(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    operator = evidence.operator(name)
    # Other exporters and compilers have an "unsupported operator" too.
    if (
        failure.name == "traced"
        and operator is None
        and (evidence.is_local or "fake" not in failure.before[-999:])
    ):
        return None
    blame = Blame(evidence.site, lambda tensor: tensor.device == "meta")
    summary = f"{name} has no fake (Meta) kernel, so it cannot run on shapes alone"
    finding = Finding("missing-fake", summary, (), (), blame.tensors, operator or Operator(name), "Meta")
    if not keys.is_core(name):
        from torch_explain.diagnose.custom import with_stub

        return with_stub(finding, "fake", evidence)
    if failure.name == "traced" or "FakeTensor" in failure.before[-999:]:
        fix = Fix(
            "keep this call out of the traced graph, in a function marked @torch.compiler.disable",
            None,
            "breaks the graph, which fullgraph=True and export do not allow",
        )
    else:
        fix = Fix("run it on tensors that have data, such as CPU tensors")
    by_values = (
        keys.base_name(name).lstrip("_").startswith(("unique", "nonzero", "masked_select", "bincount"))
    )
    if by_values:
        summary = f"the shape of {name}'s result depends on the values, and a meta tensor has none"
    return finding._replace(summary=summary, fixes=(fix,))
