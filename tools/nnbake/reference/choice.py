"""Choosing the inputs that `validate` tries, so that they exercise every layer.

The sample patterns and the sign-matched extremes do that for most models, which then need no search.
"""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.ir import Graph, Op
from nnbake.ir.ops.activations import ROOTS
from nnbake.ir.ops.gathers import GATHERS, table_and_indices
from nnbake.reference.coverage import Coverage, Unexercised
from nnbake.reference.extremes import sign_matched
from nnbake.reference.interpreter import run_reference
from nnbake.reference.samples import as_inputs, mixed_extremes, sample_patterns
from nnbake.reference.search import SEQUENCE_RUNS, Search

_RUNS_AT_A_TIME = 16  # Each returns the results of all layers, which can be large.


@dataclass(frozen=True)
class Chosen:
    inputs: list[list[np.ndarray]]  # for each run
    resets: set[int]  # the runs before which state is to be cleared
    coverage: Coverage

    @property
    def unexercised(self) -> list[Unexercised]:
        return self.coverage.unexercised()


def choose_inputs(
    model: bytes, graph: Graph, count: int, seed: int = 0, *, stateful: bool = False, clears_state: bool = False
) -> Chosen:
    """`count` inputs, and as few more as it takes to reach a sum's two bounds and to exercise every layer."""
    rng = np.random.default_rng([seed, 1])  # The sample patterns draw from `seed` itself.
    patterns, extremes = sample_patterns(graph, count, seed), sign_matched(model, graph, rng)
    places = mixed_extremes(count)
    for place, extreme in zip(places, extremes, strict=False):
        patterns[place] = extreme.pattern
        if len(places) == 1 and not extreme.has_both_bounds:
            patterns += [opposite.pattern for opposite in islice(extremes, 1)]
    patterns = _accepted(model, graph, patterns) or patterns

    resets = {0, len(patterns) - 1} if stateful else {0}  # The last run shows that a reset works.
    coverage, inputs = Coverage(graph), as_inputs(graph, patterns)
    batches = [inputs[first : first + _RUNS_AT_A_TIME] for first in range(0, len(inputs), _RUNS_AT_A_TIME)]
    for part in [inputs] if stateful else batches:  # State lasts only within one call of LiteRT.
        if coverage.left:
            coverage.add(run_reference(model, part, reset=clears_state or resets, tensors=coverage.tensors))

    if coverage.left:
        search = Search(model, graph, coverage, rng, SEQUENCE_RUNS if stateful else 1, stateful or clears_state)
        for candidate in search.run(extremes):
            if stateful:
                resets.add(len(inputs))
            inputs += as_inputs(graph, candidate)
    return Chosen(inputs, resets, coverage)


def _accepted(model: bytes, graph: Graph, patterns: list[np.ndarray]) -> list[np.ndarray]:
    """LiteRT stops at a divisor of 0, a negative root or an index out of range, so such inputs cannot be compared."""
    if not any(map(_can_stop, graph.ops)):
        return patterns
    accepted = []
    for pattern in patterns:
        with suppress(BadInput):
            run_reference(model, as_inputs(graph, [pattern]))
            accepted.append(pattern)
    return accepted


def _can_stop(op: Op) -> bool:
    if op.kind in GATHERS:
        return not table_and_indices(op)[1].constant
    return op.kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD", *ROOTS) and op.outputs[0].dtype != "float32"
