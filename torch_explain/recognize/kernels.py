"""An operator has no kernel for a dispatch key."""

from torch_explain.recognize.wording import Wording

WORDINGS = (
    Wording("kernel", "Could not run '{operator}' with arguments from the '{key}' backend"),
    Wording("kernel", "The operator '{operator}' is not currently implemented for the {key} device"),
    Wording("kernel", "could not find kernel for {dotted} at dispatch key DispatchKey.{key}"),
    Wording("jagged", "NotImplementedError: aten.{aten}"),
    Wording("fake", "{operator}: attempted to run this operator with Meta tensors"),
    Wording("fake", "There was no fake impl registered for <CustomOpDef({operator})>"),
    Wording("fake", "The register_meta function for torch.{aten}() raises unimplemented"),
    Wording("fake", "UnsupportedOperatorException: {dotted}", name="traced"),
    Wording("fake", "unsupported operator: {dotted}", name="traced"),
    Wording("no-tensors", "There were no tensor arguments to this function{gap}for schema {operator}"),
    Wording("stub", "DispatchStub: missing kernel for {device}"),
    Wording("stub", "DispatchStub: unsupported device type{device}"),
    Wording("engine", "Didn't find engine for operation {operator} {name}"),
    Wording("engine", "quantized engine {name} is not supported"),
)
