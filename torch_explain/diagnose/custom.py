"""An operator from outside core torch lacks a registration. The fix is a stub made from its schema."""

from __future__ import annotations

from torch_explain import keys
from torch_explain.diagnose.blame import Blame
from torch_explain.diagnose.layouts import advice_for_layout
from torch_explain.diagnose.schema import Schema
from torch_explain.diagnose.words import listing
from torch_explain.evidence import Evidence, custom_ops, libraries
from torch_explain.model import Finding, Fix

_UNKNOWN_SCHEMA = "(Tensor *args) -> Tensor"


def no_custom_kernel(finding: Finding, evidence: Evidence) -> Finding:
    from torch_explain.diagnose import installs, kernels, unknown

    operator, key = finding.operator, finding.missing_key or ""
    assert operator is not None
    layout, device = keys.split(key)
    if key in ("CUDA", "HIP") and (broken := installs.no_gpu_kernel(finding, evidence)):
        return broken
    if key == "Meta":
        return with_stub(finding, "fake", evidence)

    blame = Blame.on_layout(evidence.site, layout, device)
    conversions = []
    if layout != "strided" and (device in operator.keys or any(map(keys.is_composite, operator.keys))):
        conversions = advice_for_layout(layout, operator, blame, evidence)[0][:1]
    elif device != "CPU" and keys.join(layout, "CPU") in operator.keys:
        conversions = [kernels.run_on_the_cpu(blame)]
    elif key == "CPU":
        conversions = kernels.on_another_device(operator, key)
    if libraries.owner_of(keys.namespace(operator.name)):
        return finding._replace(fixes=tuple(conversions))
    if not operator.kernels and (collected := unknown.collected_library(operator.name, "impl", evidence)):
        conversions = [
            collected._replace(text=f"its Library was probably garbage-collected: {collected.text}")
        ]
    stubbed = with_stub(finding, "kernel", evidence)
    return stubbed._replace(fixes=(*conversions, *stubbed.fixes))


def with_stub(finding: Finding, wanted: str, evidence: Evidence) -> Finding:
    """Adds the stub for `wanted` (kernel, fake, backward or vmap), and tells what else the operator lacks."""
    assert finding.operator is not None
    name = finding.operator.name
    facts = custom_ops.describe(evidence.torch, name) if evidence.torch else None
    written = facts.schema if facts else _UNKNOWN_SCHEMA
    schema = Schema.parse(written)
    if wanted == "kernel":
        key = finding.missing_key or ""
        fix = Fix(f"register a {key} kernel", kernel_stub(name, written, key, evidence))
    elif wanted == "fake":
        fix = Fix(
            "register a fake", _fake_stub(name, schema, evidence), "it must give the real shape and dtype"
        )
    elif wanted == "backward":
        fix = Fix("register a backward", _backward_stub(name, schema))
    else:
        fix = Fix("register a vmap rule", _vmap_stub(name, schema))
    notes = []
    if facts:
        others = {
            "fake": not facts.has_fake and "a fake (for torch.compile and export)",
            "backward": not facts.has_backward and bool(schema.results) and "a backward",
            "vmap": not facts.has_vmap and "a vmap rule",
        }
        if lacks := [text for part, text in others.items() if text and part != wanted]:
            notes.append(f"it also lacks {listing(lacks)}")
        place = f", at {evidence.shown_file(facts.defined[0])}:{facts.defined[1]}" if facts.defined else ""
        notes.append(f"defined as {facts.schema}{place}")
    return finding._replace(fixes=(fix,), notes=(*finding.notes, *notes))


def _is_before(release: tuple[int, int], evidence: Evidence) -> bool:
    return evidence.version is not None and evidence.version.release < release


def kernel_stub(name: str, schema: str, key: str, evidence: Evidence) -> str:
    decorator = f'@torch.library.impl("{name}", "{key}")'
    if _is_before((2, 2), evidence):
        library = f'kernels = torch.library.Library("{keys.namespace(name)}", "IMPL")'
        decorator = f'{library}\n@torch.library.impl(kernels, "{name.partition("::")[2]}", "{key}")'
    return f"{decorator}\ndef _({Schema.parse(schema).parameters}):\n    return ...  # compute the result"


def _fake_stub(name: str, schema: Schema, evidence: Evidence) -> str:
    like = next((argument.name for argument in schema.arguments if argument.is_tensor), None)
    one = f"torch.empty_like({like.replace('*args', 'args[0]')})" if like else "torch.empty(...)"
    decorator = "impl_abstract" if _is_before((2, 4), evidence) else "register_fake"
    shapes = (
        ("..." if "Tensor" not in kind else f"[{one}]" if "[]" in kind else one) for kind in schema.results
    )
    results = ", ".join(shapes) or "None"
    return f'@torch.library.{decorator}("{name}")\ndef _({schema.parameters}):\n    return {results}'


def _backward_stub(name: str, schema: Schema) -> str:
    inputs = [argument for argument in schema.arguments if not argument.keyword_only]
    saved = [position for position, argument in enumerate(inputs) if argument.is_tensor]
    gradients = (
        "grad" if len(schema.results) == 1 else ", ".join(f"grad{n}" for n in range(len(schema.results)))
    )
    by_keyword = "keyword_only_inputs, " if len(inputs) < len(schema.arguments) else ""
    names = ", ".join(inputs[position].name for position in saved)
    results = ", ".join("..." if argument.type.startswith("Tensor") else "None" for argument in inputs)
    return (
        f"def setup_context(ctx, inputs, {by_keyword}output):\n"
        f"    ctx.save_for_backward({', '.join(f'inputs[{position}]' for position in saved)})\n"
        f"def backward(ctx, {gradients}):\n"
        + (f"    [{names}] = ctx.saved_tensors\n" if saved else "")
        + f"    return {results}  # a gradient for each input\n"
        f'torch.library.register_autograd("{name}", backward, setup_context=setup_context)'
    )


def _vmap_stub(name: str, schema: Schema) -> str:
    return (
        f'@torch.library.register_vmap("{name}")\n'
        f"def _(info, in_dims, {schema.parameters}):\n"
        "    return ..., ...  # the batched result, and the position of its batch dimension"
    )
