"""The program asks for a device that this torch, or this machine, does not have."""

from __future__ import annotations

import re
import sys

from torch_explain import keys
from torch_explain.diagnose import commands
from torch_explain.diagnose.blame import rewritten
from torch_explain.diagnose.explanation import Explanation
from torch_explain.evidence import Evidence
from torch_explain.model import CallSite, Failure, Finding, Fix

EXPLANATIONS = (
    Explanation(
        "missing-device",
        "This build of torch does not have the device",
        "Each build of torch has the CPU and at most one kind of accelerator. Asking for another fails at the "
        "first allocation, so torch may blame aten::empty; no kernel is missing from your code. Install the "
        "build for your hardware, or choose the device at run time. A checkpoint remembers its tensors' "
        "device, and map_location overrides that.",
        'torch.ones(2, device="xpu")',
        'torch.ones(2, device="xpu" if torch.xpu.is_available() else "cpu")',
    ),
    Explanation(
        "gpu-architecture",
        "The binaries hold no code for this GPU",
        "CUDA code is compiled for a list of GPU architectures. This GPU is newer or older than those of torch, "
        "or of an extension. Compare torch.cuda.get_device_capability() with torch.cuda.get_arch_list().",
        'torch.ones(2, device="cuda") + 1',
        'major, minor = torch.cuda.get_device_capability()\nassert f"sm_{major}{minor}" in torch.cuda.get_arch_list()',
        needs="a GPU that the build was not compiled for",
    ),
)

_PLUG_INS = {"XLA": "torch_xla", "HPU": "habana_frameworks.torch", "NPU": "torch_npu"}
_AVAILABLE = {"CUDA": "torch.cuda", "MPS": "torch.backends.mps", "XPU": "torch.xpu"}


def device_not_built(failure: Failure, evidence: Evidence) -> Finding | None:
    device = keys.device_key(failure.device or "")
    site = evidence.site
    if failure.name and evidence.build and evidence.build.cuda:
        return None  # a CUDA build that lacks one private function is another matter
    build = f"torch {evidence.version.text}" if evidence.version and evidence.subject.is_certain else "torch"
    summary = f"this build of {build} has no {device} support"
    loads = site is not None and any(file.endswith("serialization.py") for file, _ in site.inner_frames)
    fixes = [_map_location(site)] if loads else []
    notes = []
    if device in _PLUG_INS:
        summary = f"nothing has loaded {device} support into {build}"
        fixes.append(Fix(f"install the {device} plug-in, and import it first", f"import {_PLUG_INS[device]}"))
    elif device == "MPS" and evidence.is_local and sys.platform != "darwin":
        notes.append("MPS exists only on macOS")
    elif device == "CUDA" and evidence.is_local and sys.platform == "darwin":
        notes.append('macOS has no CUDA; an Apple GPU is the "mps" device')
    elif device in ("CUDA", "XPU"):
        hardware = "an NVIDIA GPU" if device == "CUDA" else "an Intel GPU"
        code = commands.reinstall_torch_for(device, evidence)
        fixes.append(Fix(f"if the machine has {hardware}, install torch's {device} build", code))
    elif device == "MPS":
        fixes.append(Fix("on a Mac with Apple silicon, install torch into an arm64 Python"))
    if not loads and device in _AVAILABLE:
        code = f'device = "{device.lower()}" if {_AVAILABLE[device]}.is_available() else "cpu"'
        fixes.append(Fix("choose the device at run time, and use it throughout", code, "the CPU is slower"))
    if not loads and site is None:
        fixes.append(Fix("if a checkpoint was being loaded", 'torch.load(path, map_location="cpu")'))
    operator = evidence.operator(failure.operator)
    return Finding(
        "missing-device", summary, tuple(fixes), tuple(notes), (), operator, device, show_kernels=False
    )


def checkpoint_device(failure: Failure, evidence: Evidence) -> Finding | None:
    device, build = keys.device_key(failure.device or ""), evidence.build
    if device == "CUDA" and build and build.flavour == "cpu":
        cause = f"this build of torch {build.version.text} has no CUDA support"
    else:
        cause = f"no {device} device is available"
    summary = f"the checkpoint holds {device} tensors, and {cause}"
    hidden = device == "CUDA" and build and build.cuda
    notes = ("this build has CUDA: check the driver and CUDA_VISIBLE_DEVICES",) if hidden else ()
    return Finding("missing-device", summary, (_map_location(evidence.site),), notes, missing_key=device)


def _map_location(site: CallSite | None) -> Fix:
    call = site and site.call
    code = 'torch.load(path, map_location="cpu")'
    if call and call.callee == "torch.load" and call.operands:
        given = [operand for operand in call.operands if operand.slot in (1, "map_location")]
        added = call.text[:-1].rstrip(", ") + ', map_location="cpu")'
        code = rewritten(call, {given[0]: '"cpu"'}) if given else added
    return Fix("load it onto the CPU", code)


def wrong_architecture(failure: Failure, evidence: Evidence) -> Finding | None:
    from torch_explain.diagnose.installs import package_in_traceback

    if re.search(r"(?i)cupy|jax|tensorflow|numba|CUDA_ERROR_|cudaError", failure.before.rpartition("\n")[2]):
        return None  # the driver words it the same way for every framework
    compare = Fix(
        "see whether torch itself covers this GPU",
        "print(torch.cuda.get_device_capability(), torch.cuda.get_arch_list())",
    )
    other = Fix(
        "if it does not, install another build: a newer CUDA for a newer GPU, an older torch for an older one",
        None,
        "https://pytorch.org/get-started/ lists them",
    )
    package = package_in_traceback(evidence)
    rebuild = Fix("if it does, an extension is at fault: compile that on this machine")
    if package and package.needs_gpu_torch:
        text = f"if it does, {package.distribution} is probably at fault: compile it on this machine"
        rebuild = Fix(text, commands.rebuild(package), "needs the CUDA toolkit")
    summary = "torch or one of its extensions was not compiled for this GPU's architecture"
    return Finding("gpu-architecture", summary, (compare, other, rebuild))
