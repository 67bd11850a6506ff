"""The contract between an operator, which offers ways to compute a tensor, and the scheduler, which picks one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnbake.ir import Tensor

CALL_CYCLES = 60  # dispatch, prologue and epilogue
COLD_CYCLES_PER_BYTE = 0.35  # code that has left the instruction cache comes back at the speed of flash
CACHE_BYTES = 1024 - 32  # the STM32L4's instruction cache, less a line for a loop that starts anywhere
DATA_CACHE_BYTES = 232  # the most that stays in its data cache, wherever it starts
GREATEST_OFFSET = 4095  # of a load or store from its base register


@dataclass(frozen=True)
class Code:
    """A C function: a template that starts it with `{{ signature }}`, and what is passed to it.

    One that is all assembly starts `ASSEMBLY void {{ name }}{{ parameters }}` instead.
    Its parameters are in0, in1..., out, state0..., the constants and scalars by name, and scratch; then, with
    `Rows`, `rows`; and if the first window is not one row to one, `above` and `present`: the rows of padding
    before in0, and the real rows from in0 on that this call may read.

    Equal functions and equal constants are emitted once, so pass what differs between layers as data.
    Tensors are aligned to their element only, and 3 bytes past one may be read. Scratch is aligned to 4 bytes,
    constants to 8.
    """

    template: str
    values: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    scalars: dict[str, int] = field(default_factory=dict)  # int32_t


@dataclass(frozen=True)
class Variant:
    """One way to run a kernel, and its cost. Many are weighed, so the code is only made on request."""

    code: Callable[[], Code]
    cycles: float  # for the whole tensor, on a Cortex-M4 with STM32L4 flash
    flash: int  # constants and code
    scratch: int = 0  # bytes, which do not last from one call to the next
    overwrites: tuple[int, ...] = ()  # inputs that `out` may overlap, when it starts no higher than they do


@dataclass(frozen=True)
class Window:
    """Output row r reads `size` input rows from r * stride - before, of the input's `rows`."""

    rows: int
    size: int = 1
    stride: int = 1
    before: int = 0

    def start(self, row: int) -> int:
        return row * self.stride - self.before

    def span(self, rows: int) -> int:
        return (rows - 1) * self.stride + self.size


@dataclass(frozen=True)
class Rows:
    """The kernel can run on a band of its output's rows at a time, top to bottom."""

    count: int
    windows: tuple[Window | None, ...]  # one for each input; None: every call may read all of it
    batches: int = 1  # the output and the windowed inputs hold this many such images
    last_only: bool = False  # the output has room for one row, which ends up as the last


@dataclass(eq=False)
class Kernel:
    inputs: list[Tensor]
    output: Tensor
    variants: Callable[[int], Sequence[Variant]]  # given the most rows that one call will be asked for
    rows: Rows | None = None
    state: list[Tensor] = field(default_factory=list)  # variable tensors that it updates in place
    macs: int = 0
    interpreter_bytes: int = 128  # the RAM that an interpreter would keep for the layer, besides its tensors
    label: str = ""  # these three are filled in from the operator
    layers: tuple[int, ...] = ()
    sharers: int = 1  # kernels that are likely to use the same flash


@dataclass(frozen=True)
class View:
    """The tensor is the bytes of `base` from `offset`, at no cost."""

    tensor: Tensor
    base: Tensor
    offset: int = 0


@dataclass(frozen=True)
class Join:
    """The tensor is its parts end to end. They are computed in place where that is possible, else copied."""

    tensor: Tensor
    parts: list[Tensor]


Lowered = Sequence[Kernel | View | Join]


def call_cycles(code_bytes: int) -> float:
    return CALL_CYCLES + COLD_CYCLES_PER_BYTE * code_bytes


def _flash(code: Code, code_bytes: int) -> int:
    return code_bytes + sum(constant.nbytes for constant in code.constants.values())


def whole(
    inputs: list[Tensor],
    output: Tensor,
    code: Code,
    cycles: float,
    code_bytes: int = 200,
    scratch: int = 0,
    overwrites: tuple[int, ...] = (),
) -> Kernel:
    """A kernel with one variant, which computes all of its output in one call."""
    variant = Variant(lambda: code, cycles + call_cycles(code_bytes), _flash(code, code_bytes), scratch, overwrites)
    return Kernel(inputs, output, lambda band: [variant])


def row_count(tensor: Tensor) -> int:
    """The length of the first axis that is longer than 1, channels apart."""
    return next((length for length in tensor.shape[:-1] if length > 1), 1)


def elementwise(
    inputs: list[Tensor], output: Tensor, code: Code, cycles_each: float, code_bytes: int = 200, scratch: int = 0
) -> Kernel:
    """A kernel that walks forward through its output, and in step through each input of the same size.

    It is called for `rows` rows of `output.size // row_count(output)` elements; smaller inputs are passed whole.
    """
    count = row_count(output)
    windows = tuple(Window(count) if tensor.size == output.size else None for tensor in inputs)
    in_place = tuple(i for i, tensor in enumerate(inputs) if windows[i] and tensor.itemsize >= output.itemsize)

    def variants(band: int) -> list[Variant]:
        cycles = cycles_each * output.size + -(-count // band) * call_cycles(code_bytes)
        return [Variant(lambda: code, cycles, _flash(code, code_bytes), scratch, in_place)]

    return Kernel(inputs, output, variants, Rows(count, windows))
