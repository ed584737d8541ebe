"""A tensor's dtype, layout or lack of data is in the way."""

from torch_explain.recognize.wording import Wording

WORDINGS = (
    Wording("dtype", "\"{label}\" not implemented for '{dtype}'"),
    Wording("refused-dtype", "Unsupported dtype {dtype}"),
    Wording("labels", "expected target dtype to be Long or Byte, but got {dtype}", name="target"),
    Wording("labels", "expected scalar type Long but found {dtype}"),
    Wording("device-dtype", "Cannot convert a MPS Tensor to float64", dtype="Double", device="MPS"),
    Wording("device-dtype", "Cannot convert a float64 Tensor to MPS", dtype="Double", device="MPS"),
    Wording("device-dtype", "Trying to convert {dtype} to the MPS backend but it does not", device="MPS"),
    Wording("device-dtype", "Required aspect fp64 is not supported", dtype="Double", device="XPU"),
    Wording("layout", "unsupported tensor layout: {layout}"),
    Wording("layout", "{name} is not implemented for {layout} tensors"),
    Wording("layout", "{name} is unsupported for {layout} tensors"),
    Wording("storage", "NestedTensorImpl doesn't support {name}", layout="nested"),
    Wording("storage", "Sparse {layout} tensors do not have {name}"),
    Wording("storage", "Tensors of type {layout} do not have {name}"),
    Wording("storage", "Cannot access storage of {layout}", name="storage"),
    Wording("storage", "Cannot access data pointer of Tensor that doesn't have storage", name="storage"),
    Wording("storage", "unsupported memory format option", name="memory_format"),
    Wording("storage", "memory format option is only supported by strided tensors", name="memory_format"),
    Wording("storage", "argument is incompatible with {layout} tensor", name="memory_format"),
    Wording("layout", "promoteTypes with quantized numbers is not handled yet", layout="quantized"),
    Wording("layout", "Creation of quantized tensor requires quantized dtype", layout="quantized"),
    Wording("layout", "{aten} not supported on quantized tensors yet", layout="quantized"),
    Wording(
        "layout", "Input type (c10::quint8) and bias type (float) should be the same", layout="quantized"
    ),
    Wording("layout", "must have the same dtype, but got QUInt8 and Float", layout="quantized"),
    Wording("meta", "Cannot copy out of meta tensor"),
    Wording("meta", "Tensor.{name}() cannot be called on meta tensors"),
    Wording("meta", "can't convert meta device type tensor to numpy"),
    Wording("meta", "Tensor on device meta is not on the expected device", name="mixed"),
    Wording("meta", "is not on the expected device meta", name="mixed"),
)
