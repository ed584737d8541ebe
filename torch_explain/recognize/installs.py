"""torch or one of its extensions is not the build that the program needs."""

from torch_explain.recognize.wording import Wording

WORDINGS = (
    Wording("device", "Torch not compiled with {device} enabled"),
    Wording("device", "PyTorch is not linked with support for {device} devices"),
    Wording("device", "without ATen_cuda library", device="CUDA"),
    Wording("device", "module 'torch._C' has no attribute '_cuda_{name}'", device="CUDA"),
    Wording("checkpoint", "Attempting to deserialize object on a {device} device but torch."),
    Wording("checkpoint", "Storage device not recognized: {device}"),
    Wording("architecture", "no kernel image is available for execution"),
    Wording("unknown-operator", "operator {operator} does not exist"),
    Wording("unknown-operator", "No such operator {operator}"),
    Wording("unknown-operator", "'_OpNamespace' '{namespace}' object has no attribute '{name}'"),
    Wording("unknown-overload", "The underlying op of '{dotted}' has no overload name '{name}'"),
    Wording("unloaded", "Couldn't load custom C++ ops", name="torchvision"),
    Wording("symbol", "undefined symbol: {symbol}"),
    Wording("symbol", "Symbol not found: _{symbol}"),
    Wording("library", "{name}.so: cannot open shared object file"),
)
