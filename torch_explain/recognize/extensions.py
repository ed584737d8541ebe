"""Mistakes in defining an operator, and tensor subclasses that do not handle one."""

from torch_explain.recognize.wording import Wording

WORDINGS = (
    Wording("defined-twice", "Tried to register an operator ({operator}("),
    Wording("namespace-twice", "Only a single TORCH_LIBRARY can be used to register the namespace {name};"),
    Wording("no-overload", "invoked from Python failed to{gap}{operator}()"),
    Wording("overload-decorator", "module 'torch' has no attribute 'overload'"),
    Wording("impl-decorator", "Input function is required to be a callable but found type <class 'str'>"),
    Wording("subclass", "Multiple dispatch failed for '{dotted}'; all __torch_dispatch__"),
    Wording("subclass", "{name} dispatch: attempting to run unimplemented operator{gap}op='{dotted}'"),
    Wording("subclass", "{name} dispatch: attempting to run {dotted}, this is not supported"),
    Wording("sharding", "Operator {dotted} does not have a sharding strategy registered"),
    Wording("mixed-dtensor", "{dotted}: got mixed torch.Tensor and DTensor"),
    Wording("mixed-dtensor", "{dotted} got mixed torch.Tensor and DTensor"),
    Wording("recursion", "RecursionError: maximum recursion depth exceeded"),
)
