"""An operator has no kernel for the key that its arguments select."""

from __future__ import annotations

from torch_explain import keys
from torch_explain.diagnose import history
from torch_explain.diagnose.blame import Blame
from torch_explain.diagnose.explanation import Explanation
from torch_explain.diagnose.layouts import advice_for_layout
from torch_explain.evidence import Evidence
from torch_explain.model import Failure, Finding, Fix, Operator

EXPLANATIONS = (
    Explanation(
        "missing-kernel",
        "The operator has no kernel for this kind of tensor",
        "A tensor's layout and device select a dispatch key, such as SparseCPU or MPS, and the operator needs "
        'a kernel under that key. The list of "available backends" in torch\'s message also counts generic '
        "fallbacks and layers such as autograd, so most of its entries cannot run the operator. Convert the "
        "tensor, use a function made for its layout, or move to a release that has the kernel.",
        "F.softmax(torch.eye(3).to_sparse(), dim=1)",
        "torch.sparse.softmax(torch.eye(3).to_sparse(), dim=1)",
    ),
    Explanation(
        "no-tensor-arguments",
        "The call has no tensor to dispatch on",
        "The dispatcher picks a kernel from a call's tensors. An empty list leaves it none, and so does an "
        "operator that takes only numbers. Such an operator needs a kernel that serves every device.",
        'lib = torch.library.Library("demo", "FRAGMENT")\nlib.define("ramp(int n) -> Tensor")\n'
        'lib.impl("ramp", lambda n: torch.arange(n), "CPU")\ntorch.ops.demo.ramp(3)',
        'lib = torch.library.Library("demo", "FRAGMENT")\nlib.define("ramp(int n) -> Tensor")\n'
        'lib.impl("ramp", lambda n: torch.arange(n), "CompositeExplicitAutograd")\ntorch.ops.demo.ramp(3)',
    ),
    Explanation(
        "missing-stub",
        "The operator is registered for the device, but its inner loop is not",
        "Many kernels hand their arithmetic to a DispatchStub, a second table with one slot for each device. "
        "The operator was found, and this device's slot is empty. That is a gap or a fault in the build.",
        'torch.special.airy_ai(torch.ones(3, device="mps"))',
        'torch.special.airy_ai(torch.ones(3, device="mps").cpu())',
        needs="a build whose stub for the device is empty",
    ),
)


def no_kernel(failure: Failure, evidence: Evidence) -> Finding | None:
    name, key = failure.operator or "", failure.key or ""
    layout, device = keys.split(key)
    makes_a_tensor = name in ("aten::empty.memory_format", "aten::empty_strided", "aten::empty")
    if makes_a_tensor and layout == "strided" and keys.is_backend(key) and key not in ("CPU", "Meta"):
        from torch_explain.diagnose.devices import device_not_built

        return device_not_built(failure._replace(device=key), evidence)
    if (name, key) == ("aten::_local_scalar_dense", "Meta"):  # item(), in older releases
        from torch_explain.diagnose.meta import no_data

        return no_data(failure, evidence)

    operator = evidence.operator(name) or Operator(name)
    blame = Blame.on_layout(evidence.site, layout, device)
    if blame.tensor and blame.tensor.layout.startswith("sparse"):
        meaning = keys.meaning(key).replace("sparse compressed", keys.layout_words(blame.tensor.layout))
    else:
        meaning = keys.meaning(key)
    finding = Finding(
        "missing-kernel",
        f"{name} has no kernel for {key} ({meaning})",
        tensors=blame.tensors,
        operator=operator,
        missing_key=key,
    )
    if not keys.is_core(name):
        from torch_explain.diagnose.custom import no_custom_kernel

        return no_custom_kernel(finding, evidence)
    if not keys.is_backend(key):
        return finding

    upgrade, known = history.advice(name, key, evidence)
    fixes, notes = _advice(operator, key, blame, evidence)
    # A newer release is the only fix that costs an accelerator's user nothing; elsewhere a rewrite is nearer.
    fixes = [*upgrade, *fixes] if device != "CPU" else [*fixes[: 3 - len(upgrade)], *upgrade]
    return finding._replace(fixes=tuple(fixes), notes=(*notes, *known))


def _advice(operator: Operator, key: str, blame: Blame, evidence: Evidence) -> tuple[list[Fix], list[str]]:
    layout, device = keys.split(key)
    fixes: list[Fix] = []
    notes: list[str] = []
    if key in ("MPS", "XPU"):
        fixes.append(
            Fix(
                "let torch run missing operators on the CPU, by setting this before torch is imported",
                f'os.environ["PYTORCH_ENABLE_{key}_FALLBACK"] = "1"',
                "each such call copies its tensors to the CPU and back",
            )
        )
    elif device == "MPS":
        notes.append(f"PYTORCH_ENABLE_MPS_FALLBACK does not cover {key}")

    is_quantized_layer = keys.namespace(operator.name).endswith("quantized")
    if device not in ("CPU", "Meta") and is_quantized_layer:
        cost = "these kernels are for the CPU; on a GPU, use the float model or torchao"
        fixes.append(Fix("keep the quantized model and its inputs on the CPU", None, cost))
    elif device not in ("CPU", "Meta") and keys.join(layout, "CPU") in operator.keys:
        fixes.append(run_on_the_cpu(blame))

    if layout.startswith("sparse") and _needs_sparse_input(operator, blame):
        from torch_explain.diagnose import sparse_only

        more_fixes, more_notes = sparse_only.advice(operator, key, blame)
        return fixes + more_fixes + on_another_device(operator, key), notes + more_notes
    if layout != "strided":
        more_fixes, more_notes = advice_for_layout(layout, operator, blame, evidence)
        return fixes + more_fixes, notes + more_notes
    if key == "Meta":
        return on_another_device(operator, key), notes
    return fixes or _dense_input(operator, key, blame) or on_another_device(operator, key), notes


def run_on_the_cpu(blame: Blame) -> Fix:
    return Fix(
        "run this call on the CPU", blame.converted("{}.cpu()"), blame.caveat("the result is on the CPU too")
    )


def _needs_sparse_input(operator: Operator, blame: Blame) -> bool:
    with_data = [kernel.key for kernel in operator.kernels if kernel.key != "Meta"]
    # linalg.solve sends only its sparse arguments to such an operator.
    is_called_for = blame.site is None or (blame.call is not None and blame.function != "solve")
    return is_called_for and bool(with_data) and all(key.startswith("Sparse") for key in with_data)


def _dense_input(operator: Operator, key: str, blame: Blame) -> list[Fix]:
    """A dense tensor reached an operator that is made for something else."""
    # Only the first argument is meant; the others are often dense by design.
    blame = Blame(blame.site, lambda t: t.layout == "strided", spared=range(1, 99))
    if f"Quantized{key}" in operator.keys or (
        operator.name.startswith("quantized::") and not operator.kernels
    ):
        from torch_explain.diagnose.quantized import float_input

        return float_input(blame)
    for prefix, method in (("Sparse", "to_sparse"), ("SparseCsr", "to_sparse_csr"), ("Mkldnn", "to_mkldnn")):
        if prefix + key in operator.keys:
            wanted = keys.a_tensor(keys.split(prefix + key)[0])
            return [Fix(f"it takes {wanted}, and was given a dense one", blame.converted(f"{{}}.{method}()"))]
    return []


def on_another_device(operator: Operator, key: str) -> list[Fix]:
    layout, device = keys.split(key)
    if device == "Meta":
        return [Fix("run it on tensors that have data, such as CPU tensors")]
    on_gpu = keys.join(layout, "CUDA")
    if device == "CPU" and any(kernel.key == on_gpu for kernel in operator.kernels):
        cost = None if on_gpu in operator.keys else "needs a CUDA build of torch"
        return [Fix("move its tensors to a GPU, since it has a CUDA kernel", None, cost)]
    return []


def no_jagged_kernel(failure: Failure, evidence: Evidence) -> Finding | None:
    """torch's message is just the operator's name, which anyone's `raise NotImplementedError(func)` gives too."""
    site, name = evidence.site, failure.operator or ""
    raised_by_torch = site is not None and any(
        f.endswith("nested_tensor.py") for f, _ in site.inner_frames[-1:]
    )
    operator = evidence.operator(name)
    if operator is None or (site is not None and not raised_by_torch):
        return None
    blame = Blame.on_layout(site, "jagged")
    fixes, notes = advice_for_layout("jagged", operator, blame, evidence)
    summary = f"{name} has no kernel for a jagged nested tensor"
    if not raised_by_torch:
        summary = f"a tensor subclass, probably a jagged nested tensor, has no kernel for {name}"
    notes.append("jagged tensors are served from Python, and not by the NestedTensor kernels")
    return Finding("missing-kernel", summary, tuple(fixes), tuple(notes), blame.tensors, operator)


def no_tensor_arguments(failure: Failure, evidence: Evidence) -> Finding | None:
    name = failure.operator or ""
    operator = evidence.operator(name) or Operator(name)
    arguments = (operator.schema or "Tensor[]").partition(" -> ")[0]
    summary = f"{name} was called with no tensor, so the dispatcher cannot choose a kernel"
    if "Tensor" in arguments.partition("(")[2] or operator.schema is None:
        fix = Fix(
            "its list of tensors is probably empty: skip the call, or find out why nothing was collected"
        )
    else:
        from torch_explain.diagnose.custom import kernel_stub

        text = "it takes no tensors, so give it one kernel for every device"
        fix = Fix(text, kernel_stub(name, operator.schema, "CompositeExplicitAutograd", evidence))
    return Finding("no-tensor-arguments", summary, (fix,), operator=operator)


def no_stub_kernel(failure: Failure, evidence: Evidence) -> Finding | None:
    device = keys.device_key(failure.device or "")
    blame = Blame(evidence.site, lambda tensor: tensor.device == device.lower())
    summary = f"the operator was found, but this build of torch lacks its inner loop for {device}"
    report = Fix("try a newer or official build of torch, and report it to PyTorch if that fails too")
    fixes = (report,) if device in ("CPU", "Meta") else (run_on_the_cpu(blame), report)
    return Finding("missing-stub", summary, fixes, tensors=blame.tensors)
