"""The records that pass between the stages. They hold no tensors, frames or styled text.

They are named tuples because a frozen dataclass takes several times as long to define,
and they are defined while a user waits for a traceback.
"""

from typing import NamedTuple

MARKER = "torch-explain["


class Failure(NamedTuple):
    """What an error message says, whatever its wording."""

    kind: str
    operator: str | None = None  # "aten::add.out"
    key: str | None = None
    dtype: str | None = None  # as torch's C++ spells it: "Long"
    layout: str | None = None
    device: str | None = None
    name: str | None = None  # whatever else the message names: a kernel label, a class, a symbol
    before: str = ""  # the text before the wording, which may hold a traceback
    text: str = ""  # the wording and what follows it

    @property
    def identity(self) -> tuple[str | None, ...]:
        return self[:7]


class Tensor(NamedTuple):
    layout: str
    dtype: str  # "float32"
    device: str  # "cpu"
    shape: tuple[int, ...] | None = None
    stored: int | None = None
    dense_bytes: int | None = None
    subclass: str | None = None
    is_parameter: bool = False


class Operand(NamedTuple):
    """One argument of a call, as the source spells it."""

    text: str
    start: int  # within the call's text
    slot: int | str  # its position, with a method's receiver first, or its keyword
    is_atom: bool  # a method can be appended without parentheses
    unknown: bool  # it may be a tensor, but its value is gone
    tensors: tuple[Tensor, ...] = ()
    is_list: bool = False
    axis: int | None = None  # the value of a variable named `dim`


class Call(NamedTuple):
    text: str
    function: str | None  # "gelu", also for nn.GELU; "mul" for `a * b`
    operands: tuple[Operand, ...]
    callee: str | None = None  # the text before the parentheses
    in_place: bool = False
    direct: bool = False  # its operands are what torch failed on


class CallSite(NamedTuple):
    """The user's own line in a traceback."""

    file: str
    line: int
    statement: str
    call: Call | None = None
    inner_call: Call | None = None  # the call in the traceback's last frame, if that is not the user's
    inner_frames: tuple[tuple[str, str], ...] = ()  # file and function of each frame below the user's
    module_path: str | None = None  # "encoder.layers.3"; empty for the outermost module
    module_class: str | None = None
    in_forward: bool = False  # the line is in a module's own code
    calls_module: bool = False

    def passes_through(self, *functions: str) -> bool:
        return any(function in functions for _, function in self.inner_frames)


class Source(NamedTuple):
    path: str | None
    line: int | None = None
    ref: str | None = None
    url: str | None = None
    caveat: str | None = None  # how the link falls short of "this file, in this version"


class Kernel(NamedTuple):
    key: str
    origin: str | None
    in_build: bool | None = None
    active: bool | None = None
    function: str | None = None
    delegate: str | None = None
    source: Source | None = None
    computes: Source | None = None


class Operator(NamedTuple):
    name: str
    schema: str | None = None
    kernels: tuple[Kernel, ...] = ()
    declared: Source | None = None
    derivative: Source | None = None
    shape_function: str | None = None
    declared_in: str | None = None  # the other release that stood in, if this one is not indexed

    @property
    def keys(self) -> set[str]:
        """The keys with a kernel that this build is not known to lack."""
        return {kernel.key for kernel in self.kernels if kernel.in_build is not False}


class Fix(NamedTuple):
    text: str
    code: str | None = None
    caveat: str | None = None


class Finding(NamedTuple):
    """A rule's conclusion."""

    code: str
    summary: str
    fixes: tuple[Fix, ...] = ()
    notes: tuple[str, ...] = ()
    tensors: tuple[tuple[str, Tensor], ...] = ()
    operator: Operator | None = None
    missing_key: str | None = None
    links: tuple[tuple[str, Source], ...] = ()
    show_kernels: bool = True
    reached_key: str | None = None  # the key whose kernel ran, and then refused the call


class Report(NamedTuple):
    finding: Finding
    call_site: CallSite | None
    torch_version: str | None
    version_source: str  # running, argument, text, installed or index


class Step(NamedTuple):
    """One dispatch key on a call's way to its kernel."""

    key: str
    action: str  # fallthrough, wrapper, fallback, python, kernel, composite or missing
    kernel: Kernel | None = None


class Path(NamedTuple):
    operator: str
    torch_version: str
    steps: tuple[Step, ...]
