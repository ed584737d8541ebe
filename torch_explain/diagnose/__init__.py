"""Failure and evidence to Finding. A topic's module is imported only when its error occurs."""

from __future__ import annotations

from importlib import import_module

from torch_explain import keys
from torch_explain.diagnose.explanation import Explanation
from torch_explain.evidence import Evidence
from torch_explain.model import CallSite, Failure, Finding, Fix, Kernel, Operator, Source

_RULES = {
    "kernel": "kernels.no_kernel",
    "jagged": "kernels.no_jagged_kernel",
    "no-tensors": "kernels.no_tensor_arguments",
    "stub": "kernels.no_stub_kernel",
    "dtype": "dtypes.no_kernel_for_dtype",
    "refused-dtype": "dtypes.dtype_refused",
    "labels": "dtypes.wrong_label_dtype",
    "device-dtype": "dtypes.dtype_not_on_device",
    "layout": "layouts.unsupported_layout",
    "storage": "layouts.no_storage",
    "engine": "quantized.no_engine",
    "meta": "meta.no_data",
    "fake": "meta.no_fake",
    "device": "devices.device_not_built",
    "checkpoint": "devices.checkpoint_device",
    "architecture": "devices.wrong_architecture",
    "derivative": "transforms.no_derivative",
    "forward-ad": "transforms.no_forward_ad",
    "batching": "transforms.no_batching_rule",
    "unknown-operator": "unknown.unknown_operator",
    "unknown-overload": "unknown.unknown_overload",
    "unloaded": "installs.extension_not_loaded",
    "symbol": "installs.undefined_symbol",
    "library": "installs.missing_torch_library",
    "defined-twice": "definitions.defined_twice",
    "namespace-twice": "definitions.namespace_twice",
    "no-overload": "definitions.no_matching_overload",
    "overload-decorator": "definitions.overload_decorator",
    "impl-decorator": "definitions.impl_decorator",
    "subclass": "subclasses.unhandled_operator",
    "sharding": "subclasses.no_sharding_strategy",
    "mixed-dtensor": "subclasses.mixed_dtensor",
    "recursion": "subclasses.dispatch_recursion",
}
_MOST_FIXES = 3


def diagnose(failure: Failure, evidence: Evidence) -> Finding | None:
    """None when the evidence shows that the error is not the dispatcher's after all."""
    module, _, rule = _RULES[failure.kind].partition(".")
    finding: Finding | None = getattr(import_module(f"{__name__}.{module}"), rule)(failure, evidence)
    if finding is None:
        return None
    finding = finding._replace(
        fixes=(*finding.fixes[:1], *map(_as_alternative, finding.fixes[1:_MOST_FIXES]))
    )
    if finding.operator is None or not finding.show_kernels:
        return finding
    operator, links = _with_links(finding.operator, finding.missing_key or finding.reached_key, evidence)
    notes = (
        *_how_it_was_reached(finding, operator, evidence.site),
        *finding.notes,
        *_stand_in(operator),
    )
    # A rule's own link is the more exact one, so it replaces a general link to the same file.
    own_paths = {source.path for _, source in finding.links}
    links = (*finding.links, *(link for link in links if link[1].path not in own_paths))
    return finding._replace(operator=operator, notes=notes, links=links)


def explanations() -> dict[str, Explanation]:
    topics = dict.fromkeys(rule.partition(".")[0] for rule in _RULES.values())
    found = (entry for topic in topics for entry in import_module(f"{__name__}.{topic}").EXPLANATIONS)
    return {entry.code: entry for entry in found}


def _as_alternative(fix: Fix) -> Fix:
    return fix if fix.text.startswith(("if ", "also ")) else fix._replace(text=f"or {fix.text}")


def _with_links(
    operator: Operator, key: str | None, evidence: Evidence
) -> tuple[Operator, tuple[tuple[str, Source], ...]]:
    links = []
    if featured := _featured(operator, key):
        kernel = evidence.located(operator, featured)
        operator = operator._replace(kernels=tuple(kernel if k is featured else k for k in operator.kernels))
        if kernel.source and kernel.source.url:
            links.append((kernel.function or f"{kernel.key} registration", kernel.source))
        if kernel.computes and kernel.computes.url:
            links.append(("inner loop", kernel.computes))
    if operator.declared and operator.declared.url:
        links.append(("declaration", operator.declared))
    return operator, tuple(links)


def _featured(operator: Operator, key: str | None) -> Kernel | None:
    """The kernel that a reader would compare with, or start from."""
    layout, device = keys.split(key or "CPU")
    preferred = [key, keys.join(layout, "CPU"), device, "CPU", "QuantizedCPU"]
    written = [k for k in operator.kernels if k.source and k.source.url and k.key != "Meta"]
    return min(
        written,
        key=lambda k: (preferred.index(k.key) if k.key in preferred else len(preferred), not k.in_build),
        default=None,
    )


def _how_it_was_reached(finding: Finding, operator: Operator, site: CallSite | None) -> list[str]:
    if site is None or finding.code in ("missing-derivative", "missing-forward-ad"):
        return []
    name = keys.base_name(operator.name)
    if any("autograd" in file for file, _ in site.inner_frames):
        forward, is_backward, _ = name.partition("_backward")
        if is_backward and forward:
            return [f"this is the backward pass of {forward.lstrip('_')}"]
        return []
    call = site.call
    if call and call.function and call.function.strip("_") not in name:
        return [f"{f'`{call.text}`' if len(call.text) < 50 else 'this call'} reached {operator.name}"]
    return []


def _stand_in(operator: Operator) -> list[str]:
    other = operator.declared_in
    return [f"this version is not indexed, so the declarations are those of torch {other}"] if other else []
