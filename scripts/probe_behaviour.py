"""Records what torch's functions do when really called, since a hook may never call one.

Writes torch_explain/data/behaviour.json. Run it with the pinned torch: python scripts/probe_behaviour.py
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

sys.path.insert(0, str(Path(__file__).parent.parent / "benchmarks"))

from operator_database import cast, function_name, in_child_processes, op_db, samples

from torch_explain.evidence.behaviour import PATH

DTYPES = ("bool", "int64", "float16", "bfloat16", "float32", "float64", "complex64")
MORE_FAILING_DTYPES = ("int32", "uint8", "uint16", "float8_e4m3fn")
LAYOUTS = {"sparse_coo": torch.Tensor.to_sparse, "sparse_csr": torch.Tensor.to_sparse_csr}
SCALARS = (-2.0, 0.0, 0.5, 3.0)


class LastOperator(TorchDispatchMode):
    name = None

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.name = func.name()
        return func(*args, **(kwargs or {}))


class Calls(TorchFunctionMode):
    """The database wraps some functions, with their arguments in another order."""

    def __init__(self):
        self.arguments = {}

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = re.sub("^(linalg|fft|special)_", "", func.__name__)
        self.arguments.setdefault(name, [*enumerate(args), *(kwargs or {}).items()])
        return func(*args, **(kwargs or {}))


def runs(op, sample):
    try:
        op(sample.input.clone(), *sample.args, **sample.kwargs)
    except Exception:
        return False
    return True


def fixed_slots(op, sample):
    """The arguments that stop the call when they are given the input's dtype."""
    with Calls() as calls:
        runs(op, sample)
    main = sample.input.dtype
    return [
        slot
        for slot, value in calls.arguments.get(function_name(op), ())
        if torch.is_tensor(value) and value.dtype != main
        if not runs(op, sample.transform(lambda t, value=value: t.to(main) if t is value else t))
    ]


def with_zeros(matrix):
    """Unless some entries are unstored, a sparse result cannot differ from the dense one."""
    return matrix.masked_fill(torch.arange(matrix.numel()).view(matrix.shape) % 3 == 1, 0)


def probe(position):
    op = op_db[position]
    chosen = samples(op)[:6]
    result = {"function": function_name(op), "works": [], "fails": [], "fixed": [], "labels": {}}
    if not chosen:
        return result
    result["fixed"] = [slot for sample in chosen for slot in fixed_slots(op, sample)]
    for name in (*DTYPES, *MORE_FAILING_DTYPES):
        outcomes = []
        for sample in chosen[:3]:
            with LastOperator() as last:
                try:
                    converted = cast(sample, getattr(torch, name))
                    op(converted.input, *converted.args, **converted.kwargs)
                    outcomes.append(True)
                except Exception as error:
                    outcomes.append(False)
                    if label := re.match(r'"+(.+?)"+ not implemented for', str(error)):
                        result["labels"][label[1]] = last.name
        if name in DTYPES:
            result["works" if all(outcomes) else "fails"].append(name)
    matrices = [sample for sample in samples(op) if sample.input.dim() == 2][:6]
    for name, convert in LAYOUTS.items():
        try:
            for sample in matrices:
                sparse = op(convert(with_zeros(sample.input)), *sample.args, **sample.kwargs)
                dense = op(with_zeros(sample.input), *sample.args, **sample.kwargs)
                torch.testing.assert_close(sparse.to_dense(), dense, equal_nan=True)
            result["works" if matrices else "fails"].append(name)
        except Exception:
            result["fails"].append(name)
    return result


def keeps_zero(name):
    """Elementwise, and 0 at 0, for its defaults and for each of a spread of scalar arguments."""
    packet = getattr(torch.ops.aten, name)
    if "default" not in packet.overloads():
        return False
    first, *others = packet.default._schema.arguments or [None]
    scalars = [
        argument for argument in others if str(argument.type) in ("number", "float", "Optional[number]")
    ]
    if (
        first is None
        or str(first.type) != "Tensor"
        or any(str(a.type) != "str" for a in others if a not in scalars)
    ):
        return False
    x = torch.tensor([[0.0, 0.3, -0.7], [2.5, 0.0, -4.0]])
    trials = [{}] + [{**{a.name: 1.0 for a in scalars}, a.name: value} for a in scalars for value in SCALARS]
    ran = False
    for arguments in trials:
        try:
            whole = packet.default(x, **arguments)
            parts = torch.cat([packet.default(value.reshape(1, 1), **arguments) for value in x.flatten()])
        except Exception:
            continue
        ran = torch.is_tensor(whole) and whole.shape == x.shape
        if (
            not ran
            or whole[x == 0].any()
            or not torch.allclose(whole.flatten(), parts.flatten(), equal_nan=True)
        ):
            return False
    return ran


def main():
    works, fails, fixed, labels = defaultdict(set), defaultdict(set), defaultdict(set), defaultdict(dict)
    for result in in_child_processes(probe, range(len(op_db))):
        if name := result["function"]:
            works[name].update(result["works"])
            fails[name].update(result["fails"])
            fixed[name].update(result["fixed"])
            for label, operator in result["labels"].items():
                labels[label][name] = operator
    functions = {
        name: {"runs_on": " ".join(sorted(works[name] - fails[name]))}
        | ({"fixed": sorted(fixed[name], key=str)} if fixed[name] else {})
        for name in works
        if works[name] - fails[name]
    }
    elementwise = {
        name
        for op in op_db
        if type(op).__name__ == "UnaryUfuncInfo" or op.name.startswith("nn.functional.")
        if (name := function_name(op)) and hasattr(torch.ops.aten, name) and keeps_zero(name)
    }
    recorded = {
        "release": [int(part) for part in torch.__version__.split(".")[:2]],
        # dropout is random, which the probe cannot tell from not being elementwise.
        "keeps_zero": sorted(elementwise | {"dropout"}),
        "functions": functions,
        "labels": labels,
    }
    Path(PATH).write_text(json.dumps(recorded, sort_keys=True, separators=(",", ":")) + "\n")
    print(f"{len(functions)} functions, {len(labels)} labels, {len(elementwise) + 1} keep zero")


if __name__ == "__main__":
    main()
