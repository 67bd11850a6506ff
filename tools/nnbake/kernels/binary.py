"""The loops of any operator that combines two tensors element by element, with broadcasting."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nnbake.ir import Tensor
from nnbake.kernels.kernel import Code, Kernel, elementwise, row_count, whole

_LONGEST_REPEAT = 128  # elements


@dataclass(frozen=True)
class Formula:
    """kernels/NAME.c.j2 defines a function of two elements and `words`.

    With `block_shift`, kernels/NAME_block.c.j2 does the same to four int8 pairs at a time on the DSP path.
    """

    name: str
    words: list[int]
    cycles: float  # for an element, without the block
    block_shift: int | None = None
    block_cycles: float = 0


class Loop(NamedTuple):
    turns: int
    strides: tuple[int, ...]  # of each input


def binary(inputs: list[Tensor], output: Tensor, formula: Formula) -> Kernel:
    inputs, loops = _lengthened(inputs, output, _loops(inputs, output))
    *outer, inner = loops
    shift = formula.block_shift if inner.strides == (1, 1) and inner.turns >= 4 else None
    # In bands of rows, an input is either cut like the output or passed whole.
    pairs = zip(inputs, loops[0].strides, strict=True)
    banded = row_count(output) == 1 or all(tensor.size == output.size or not stride for tensor, stride in pairs)
    values = {"formula": formula.name, "length": len(formula.words), "shift": shift, "banded": banded}
    values |= {"counts": [loop.turns for loop in loops[1:]], "strides": [loop.strides for loop in loops]}
    width = loops[0].turns // (row_count(output) if banded else 1)
    code = Code("kernels/binary.c.j2", values, {"words": np.array(formula.words, np.int32)}, {"width": width})
    in_blocks = 0 if shift is None else inner.turns // 4 * 4
    cycles = in_blocks * formula.block_cycles + (inner.turns - in_blocks) * formula.cycles
    cycles_each = (cycles + bool(outer) * (40 if in_blocks else 10)) / inner.turns
    if banded:
        return elementwise(inputs, output, code, cycles_each, code_bytes=260)
    return whole(inputs, output, code, cycles_each * output.size, code_bytes=260)


def _loops(inputs: list[Tensor], output: Tensor) -> list[Loop]:
    """Outermost first, with axes merged wherever both inputs run straight through them."""
    shapes = [(1,) * (len(output.shape) - len(tensor.shape)) + tensor.shape for tensor in inputs]
    loops: list[Loop] = []
    for axis, count in enumerate(output.shape):
        strides = tuple(math.prod(shape[axis + 1 :]) * (shape[axis] > 1) for shape in shapes)
        if count > 1:
            merges = loops and loops[-1].strides == tuple(count * stride for stride in strides)
            loops.append(Loop(count * (loops.pop().turns if merges else 1), strides))
    return loops or [Loop(1, (1, 1))]


def _lengthened(inputs: list[Tensor], output: Tensor, loops: list[Loop]) -> tuple[list[Tensor], list[Loop]]:
    """A constant for each channel is stored several times over, so that the inner loop covers several pixels."""
    length = loops[-1].turns
    short = [tensor for tensor in inputs if tensor.constant and tensor.size == length]
    if len(loops) != 2 or loops[1].strides != (1, 1) or not short or length > _LONGEST_REPEAT:
        return inputs, loops
    pixels = output.size // row_count(output) // length
    times = max((n for n in range(1, _LONGEST_REPEAT // length + 1) if pixels % n == 0 and n <= pixels), default=1)
    repeated = replace(short[0], shape=(times * length,), data=np.tile(short[0].values.ravel(), times))
    outer = Loop(loops[0].turns // times, tuple(times * stride for stride in loops[0].strides))
    return [repeated if tensor is short[0] else tensor for tensor in inputs], [outer, Loop(times * length, (1, 1))]
