"""The loops of any operator that combines two tensors element by element, with broadcasting."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnbake.backends.kernel import Code, Kernel, elementwise, has_parts, row_width, whole
from nnbake.backends.machine import Machine
from nnbake.backends.portable.formulas import Formula, formula_of
from nnbake.ir import Tensor
from nnbake.ir.float_problems import FloatBinary
from nnbake.ir.problems import Binary, Problem, pitch_of, row_count

_LONGEST_REPEAT = 128  # elements
_CODE_BYTES = 260
_LINE_CYCLES = 10  # for each turn of an outer loop
_BLOCK_CALL_CYCLES = 30
_BLOCK = 4  # elements
_CONTIGUOUS = (1, 1, 1)


class Block(NamedTuple):
    """A back end may have a routine that applies a formula to four neighbouring pairs at a time."""

    template: str
    cycles_each: float


class Broadcast(NamedTuple):
    """One of the nested loops over the output."""

    turns: int
    strides: tuple[int, ...]  # of the inputs and the output


def binary(problem: Binary, machine: Machine) -> Kernel:
    return binary_kernel(problem, machine, formula_of(problem), None)


def binary_kernel(problem: Binary | FloatBinary, machine: Machine, formula: Formula, block: Block | None) -> Kernel:
    problem, loops = _lengthened(problem, broadcasts(problem))
    output, inner, count = problem.output, loops[-1], row_count(problem.output)
    if inner.strides != _CONTIGUOUS or inner.turns < _BLOCK:
        block = None
    in_bands = runs_in_bands(problem, loops)
    values = {
        "formula": formula.name,
        "formula_values": formula.values,
        "length": len(formula.words),
        "block": block and block.template,
        "shift": formula.shift,
        "banded": in_bands,
        "counts": [loop.turns for loop in loops[1:]],
        "strides": [loop.strides for loop in loops],
    }
    width = loops[0].turns // count if in_bands else loops[0].turns
    code = Code("binary", values, {"words": np.array(formula.words, np.int32)}, {"width": width})

    line = inner.turns * formula.cycles_each
    if block:
        line -= inner.turns // _BLOCK * _BLOCK * (formula.cycles_each - block.cycles_each)
    if len(loops) > 1:
        line += _LINE_CYCLES + (_BLOCK_CALL_CYCLES if block else 0)
    if in_bands:
        return elementwise(problem, machine, code, cycles_each=line / inner.turns, code_bytes=_CODE_BYTES)
    return whole(problem, machine, code, cycles=line * output.size / inner.turns, code_bytes=_CODE_BYTES)


def runs_in_bands(problem: Problem, loops: list[Broadcast]) -> bool:
    """Whether the kernel can run on bands of rows: each input must be cut like the output, or be passed whole."""
    output, pairs = problem.output, zip(problem.inputs, loops[0].strides, strict=False)
    return row_count(output) == 1 or all(tensor.size == output.size or not stride for tensor, stride in pairs)


def _strides(tensor: Tensor, rank: int) -> list[int]:
    """Return this tensor's stride along each of the output's axes, which is 0 where it is broadcast."""
    shape = (1,) * (rank - len(tensor.shape)) + tensor.shape
    stored = (*shape[:-1], pitch_of(tensor, shape[-1])) if shape else ()
    return [math.prod(stored[axis + 1 :]) if shape[axis] > 1 else 0 for axis in range(rank)]


def broadcasts(problem: Problem) -> list[Broadcast]:
    """The loops come outermost first, and axes are merged wherever every tensor runs straight through them."""
    shape = problem.output.shape
    strides = (_strides(tensor, len(shape)) for tensor in (*problem.inputs, problem.output))
    loops: list[Broadcast] = []
    for turns, steps in zip(shape, zip(*strides, strict=True), strict=True):
        if turns > 1:
            if loops and loops[-1].strides == tuple(turns * step for step in steps):
                turns *= loops.pop().turns
            loops.append(Broadcast(turns, steps))
    return loops or [Broadcast(1, (1,) * (len(problem.inputs) + 1))]


def _lengthened(problem: Binary | FloatBinary, loops: list[Broadcast]) -> tuple[Binary | FloatBinary, list[Broadcast]]:
    """A constant for each channel is stored several times over, so that the inner loop covers several pixels."""
    length = loops[-1].turns
    short = [tensor for tensor in problem.inputs if tensor.constant and tensor.size == length]
    if len(loops) != 2 or loops[1].strides != _CONTIGUOUS or not short or length > _LONGEST_REPEAT:
        return problem, loops
    pixels = 0 if has_parts(problem) else row_width(problem.output) // length
    times = max((n for n in range(1, min(_LONGEST_REPEAT // length, pixels) + 1) if pixels % n == 0), default=1)
    repeated = replace(short[0], shape=(times * length,), data=np.tile(short[0].values.ravel(), times))
    source, other = (repeated if tensor is short[0] else tensor for tensor in problem.inputs)
    outer = Broadcast(loops[0].turns // times, tuple(times * stride for stride in loops[0].strides))
    return replace(problem, source=source, other=other), [outer, Broadcast(times * length, _CONTIGUOUS)]
