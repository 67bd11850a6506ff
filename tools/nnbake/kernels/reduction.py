"""The loops of a sum, a maximum or a search along any axes."""

import math
from typing import Any

from nnbake.ir import Tensor
from nnbake.kernels.kernel import Code, Kernel, whole

_CYCLES = {"sum": (3, 24), "extreme": (4.3, 8), "position": (6, 8)}  # for each input, and each output


def reduction(source: Tensor, output: Tensor, axes: set[int], action: str, **values: Any) -> Kernel:
    """`action` is "sum", "extreme" or "position"; kernels/reduce.c.j2 says which values each takes."""
    kept, reduced = (_loops(source.shape, wanted) for wanted in (set(range(len(source.shape))) - axes, axes))
    # Neighbouring channels share the inner loops.
    lanes = next(n for n in (4, 3, 2, 1) if kept[-1][0] % n == 0) if kept[-1][1] == 1 and action != "position" else 1
    kept[-1] = kept[-1][0] // lanes, kept[-1][1] * lanes
    code = Code("kernels/reduce.c.j2", values | {"action": action, "kept": kept, "reduced": reduced, "lanes": lanes})
    each_input, each_output = _CYCLES[action]
    return whole([source], output, code, source.size * (each_input + 3 / lanes) + output.size * each_output)


def _loops(shape: tuple[int, ...], axes: set[int]) -> list[tuple[int, int]]:
    """A count and a stride for each run of neighbouring axes."""
    loops: list[tuple[int, int]] = []
    for axis in sorted(axes):
        count, stride = shape[axis], math.prod(shape[axis + 1 :])
        if count > 1:
            loops.append((count * (loops.pop()[0] if loops and loops[-1][1] == count * stride else 1), stride))
    return loops or [(1, 0)]
