"""torch's own test database of operators and sample arguments, and a safe way to run through it."""

import itertools
import os
import pickle
import signal
import sys
import tempfile
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db

__all__ = ["cast", "function_name", "in_child_processes", "op_db", "samples"]

warnings.simplefilter("ignore")
torch.set_num_threads(1)


def function_name(op):
    """The name that a call's source ends in. Families whose names clash with torch's own are left out."""
    family, _, name = op.name.rpartition(".")
    return None if family in ("masked", "sparse") or name.startswith(("__", "jiterator")) else name


def samples(op):
    for dtype in (torch.float32, torch.int64, torch.complex64):
        if op.supports_dtype(dtype, "cpu"):
            torch.manual_seed(0)
            found = itertools.islice(op.sample_inputs("cpu", dtype), 30)
            return [sample for sample in found if torch.is_tensor(sample.input) and sample.input.numel()]
    return []


def cast(sample, dtype):
    """Indices and masks keep their dtype."""
    main = sample.input.dtype
    return sample.transform(
        lambda t: t.detach().clone().to(dtype if t.dtype == main else t.dtype) if torch.is_tensor(t) else t
    )


def in_child_processes(work, items, seconds_each=60):
    """Yields work(item) for each item. An operator can segfault, which loses only that item."""
    pending = list(items)
    while pending:
        with tempfile.TemporaryFile() as results:
            if (child := os.fork()) == 0:
                try:
                    for item in pending:
                        signal.alarm(seconds_each)
                        pickle.dump(work(item), results)
                        results.flush()
                except BaseException:
                    sys.excepthook(*sys.exc_info())
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
            results.seek(0)
            while pending and results.peek(1):
                yield pickle.load(results)
                pending.pop(0)
        if pending:
            print(f"lost {pending.pop(0)}: its process died", file=sys.stderr)
