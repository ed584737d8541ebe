"""The long text of a code, as `torch-explain code` and the manual show it."""

from typing import NamedTuple


class Explanation(NamedTuple):
    code: str
    title: str
    text: str
    failing: str  # runs after `import torch` and `import torch.nn.functional as F`
    fixed: str
    needs: str | None = None  # what the example needs beyond a CPU build of torch
