"""The contract between a back end, which offers ways to solve a problem, and the scheduler, which picks one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.ir import Tensor
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import Part, Problem, row_count
from nnbake.ir.sliding import Axis


@dataclass(frozen=True)
class Code:
    """A kernel's C function is the template `TEMPLATE.c.j2`, which starts it with `{{ signature }}`.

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

    @property
    def constant_bytes(self) -> int:
        return sum(constant.nbytes for constant in self.constants.values())


@dataclass(frozen=True)
class Variant:
    """A variant is one way to run a kernel, with its cost. Many are weighed, so the code is only made on request."""

    code: Callable[[], Code]
    cycles: float  # for the whole tensor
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

    @staticmethod
    def sliding(y: Axis, batches: int) -> "Rows":
        return Rows(y.outputs, (Window(y.length, y.reach, y.stride, y.before),), batches)

    @property
    def is_windowed(self) -> bool:
        """The kernel then takes `above` and `present`."""
        return self.windows[0] not in (None, Window(self.count))


@dataclass(eq=False)
class Kernel:
    problem: Problem
    variants: Callable[[int], Sequence[Variant]]  # given the most rows that one call will be asked for
    rows: Rows | None = None
    state: list[Tensor] = field(default_factory=list)  # variable tensors that it updates in place

    @property
    def inputs(self) -> list[Tensor]:
        return self.problem.inputs

    @property
    def output(self) -> Tensor:
        return self.problem.output


def bands(rows: int, band: int) -> list[tuple[int, int]]:
    """The heights of the bands that cover `rows`, each with how often it occurs."""
    return [(height, times) for height, times in ((band, rows // band), (rows % band, 1)) if height and times]


def has_parts(problem: Problem) -> bool:
    return any(isinstance(tensor, Part) for tensor in (*problem.inputs, problem.output))


def row_width(tensor: Tensor) -> int:
    return tensor.size // row_count(tensor)


def whole(
    problem: Problem, machine: Machine, code: Code, *, cycles: float, code_bytes: int, overwrites: tuple[int, ...] = ()
) -> Kernel:
    """The kernel has one variant, which computes all of the output in one call."""
    flash = code_bytes + code.constant_bytes
    variant = Variant(
        lambda: code, cycles * machine.unordered_slowdown + machine.call(code_bytes), flash, overwrites=overwrites
    )
    return Kernel(problem, lambda band: [variant])


def banded(
    problem: Problem,
    machine: Machine,
    code: Code,
    rows: Rows,
    *,
    cycles: float,
    code_bytes: int,
    overwrites: tuple[int, ...] = (),
) -> Kernel:
    """The kernel has one variant, which costs `cycles` in all and a call for each band."""

    def variants(band: int) -> list[Variant]:
        calls = rows.batches * ceil_div(rows.count, band) * machine.call(code_bytes)
        total = cycles * machine.unordered_slowdown + calls
        return [Variant(lambda: code, total, code_bytes + code.constant_bytes, overwrites=overwrites)]

    return Kernel(problem, variants, rows)


def elementwise(problem: Problem, machine: Machine, code: Code, *, cycles_each: float, code_bytes: int) -> Kernel:
    """The kernel walks forward through its output, and in step through each input of the same size.

    It is called for `rows` rows of `row_width(output)` elements; smaller inputs are passed whole.
    """
    output, count = problem.output, row_count(problem.output)
    windows = tuple(Window(count) if tensor.size == output.size else None for tensor in problem.inputs)
    stays_ahead = [n for n, tensor in enumerate(problem.inputs) if windows[n] and tensor.itemsize >= output.itemsize]
    overwrites = () if has_parts(problem) else tuple(stays_ahead)
    rows, cycles = Rows(count, windows), cycles_each * output.size
    return banded(problem, machine, code, rows, cycles=cycles, code_bytes=code_bytes, overwrites=overwrites)
