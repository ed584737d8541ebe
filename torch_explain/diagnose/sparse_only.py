"""Fixes for an operator that takes only sparse tensors, where to_dense() would fail too."""

from __future__ import annotations

from torch_explain import keys
from torch_explain.diagnose.blame import Blame, atom
from torch_explain.diagnose.sparse import densify
from torch_explain.model import Fix, Operator


def advice(operator: Operator, key: str, blame: Blame) -> tuple[list[Fix], list[str]]:
    layout, device = keys.split(key)
    # These operators take their sparse argument first.
    if any(operand.slot != 0 for operand in blame.operands):
        return [], []
    other = "sparse_csr" if layout == "sparse_coo" else "sparse_coo"
    if keys.join(other, device) in operator.keys:
        text = f"convert it to {keys.layout_words(other)}, the only layout that it takes"
        return [Fix(text, blame.converted(f"{{}}.to_{other}()"), blame.caveat())], []
    if blame.function == "spsolve" and blame.operands and (vector := blame.argument(1, "other")):
        dense, notes = densify(blame)
        notes.append("its CUDA kernel works only in a build of torch that was compiled with cuDSS")
        code = f"torch.linalg.solve({atom(blame.operands[0])}.to_dense(), {vector})"
        return [Fix("solve it as a dense system", code, dense.caveat)] if dense else [], notes
    return [], []
