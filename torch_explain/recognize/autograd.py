"""An operator has no rule for one of torch's transforms."""

from torch_explain.recognize.wording import Wording

WORDINGS = (
    Wording("derivative", "derivative for {operator} is not implemented"),
    Wording("derivative", "the derivative for '{aten}' is not implemented"),
    Wording("derivative", "the derivative for '{aten}: {name}' is not implemented"),
    Wording("derivative", "Trying to backward through {dotted} but no autograd formula was registered"),
    Wording("forward-ad", "Trying to use forward AD with {aten} that does not support it"),
    Wording("forward-ad", "Trying to use forward AD with {aten}({gap}that does not support it"),
    Wording("batching", "Batching rule not implemented for {operator}"),
)
