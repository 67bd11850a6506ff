"""A sum, an extreme or its position, along any axes."""

import math
from typing import Any, NamedTuple

import numpy as np

from nnbake.backends.kernel import Code, Kernel, whole
from nnbake.backends.machine import Machine
from nnbake.ir.problems import Extreme, Problem, Sum

_TURN_CYCLES = 3


class Action(NamedTuple):
    name: str  # reduce.c.j2 says which values each takes
    input_cycles: float
    output_cycles: float


_SUM = Action("total", input_cycles=3, output_cycles=24)
_EXTREME = Action("extreme", input_cycles=4.3, output_cycles=8)
_POSITION = Action("position", input_cycles=7, output_cycles=8)


class _Run(NamedTuple):
    """Neighbouring axes that one loop walks."""

    length: int
    stride: int


def total(problem: Sum, machine: Machine) -> Kernel:
    source, output, bounds = problem.source, problem.output, np.iinfo(problem.output.dtype)
    values = {
        "start": -(source.size // output.size) * source.zero_point,
        "multiplier": problem.multiplier,
        "exponent": problem.exponent,
        "limits": (bounds.min - output.zero_point, bounds.max - output.zero_point),
        "zero_point": output.zero_point,
    }
    return reduction_kernel(problem, problem.axes, machine, _SUM, values)


def extreme(problem: Extreme, machine: Machine) -> Kernel:
    action = _POSITION if problem.position else _EXTREME
    return reduction_kernel(problem, problem.axes, machine, action, {"comparison": ">" if problem.greatest else "<"})


def reduction_kernel(
    problem: Problem, axes: frozenset[int], machine: Machine, action: Action, values: dict[str, Any]
) -> Kernel:
    shape = problem.source.shape
    kept, reduced = _runs(shape, frozenset(range(len(shape))) - axes), _runs(shape, axes)
    lanes = 1
    if kept[-1].stride == 1 and action is not _POSITION:  # neighbouring channels then share the inner loops
        lanes = next(n for n in (4, 3, 2, 1) if kept[-1].length % n == 0)
    kept[-1] = _Run(kept[-1].length // lanes, kept[-1].stride * lanes)
    values = values | {"type": "float" if problem.source.dtype == "float32" else "int32_t"}
    code = Code("reduce", values | {"action": action.name, "kept": kept, "reduced": reduced, "lanes": lanes})
    cycles = problem.source.size * (action.input_cycles + _TURN_CYCLES / lanes)
    return whole(problem, machine, code, cycles=cycles + problem.output.size * action.output_cycles, code_bytes=200)


def _runs(shape: tuple[int, ...], axes: frozenset[int]) -> list[_Run]:
    runs: list[_Run] = []
    for axis in sorted(axes):
        run = _Run(shape[axis], math.prod(shape[axis + 1 :]))
        if run.length > 1:
            if runs and runs[-1].stride == run.length * run.stride:
                run = _Run(runs.pop().length * run.length, run.stride)
            runs.append(run)
    return runs or [_Run(1, 0)]
