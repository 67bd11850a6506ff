"""Ways to run a projection. The LSTM and SVDF kernels take them from whichever back end they serve."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.ir.arithmetic.fixed_point import quantize_multiplier
from nnbake.ir.problems import Projection


class Projector(Protocol):
    """A projector is two routines, each of which takes it as the value `projector`.

        WIDEN(void *to, const int8_t *vector, int32_t zero_point)
        PROJECT(const i32 *stream, const void *widened, i16 *out, int32_t count, void *scratch)

    Widened vectors come `vectors` at a time, interleaved word by word.
    """

    widen_template: ClassVar[str]
    project_template: ClassVar[str]
    widen_code_bytes: ClassVar[int]

    @property
    def vectors(self) -> int: ...

    @property
    def vector_words(self) -> int: ...

    @property
    def scratch(self) -> int: ...

    @property
    def code_bytes(self) -> int: ...

    @property
    def stream_bytes(self) -> int: ...

    @property
    def widen_cycles(self) -> float: ...

    def cycles(self, count: int, in_ram: bool = False) -> float:
        """The cycles for one call with so many vectors, with warm code."""

    def stream(self) -> np.ndarray: ...


class Projectors(NamedTuple):
    """These all store the weights in the same manner."""

    single: Projector
    batched: Sequence[Projector] = ()  # for several vectors in one call
    may_run_from_ram: bool = True


Offer = Callable[[Projection, Machine], Sequence[Projectors]]  # the first is the fastest, and the last the smallest


def scaling_words(scales: np.ndarray) -> np.ndarray:
    """Each scale gets the two words of rescale_twice in rescale.c.j2."""
    multiplier, exponent = quantize_multiplier(scales)
    divisor = np.where((multiplier > 0) & (exponent < 0), -(1 << (32 + np.minimum(exponent, 0))), 0)
    return np.stack([2 * multiplier, divisor], 1).astype(np.int32)


def left_shifts(scales: np.ndarray) -> list[int | None]:
    """A scale of 0.5 or more has a left shift in place of the second rounding."""
    return [int(e) if e >= 0 and m else None for m, e in zip(*quantize_multiplier(scales), strict=True)]
