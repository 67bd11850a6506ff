"""Choosing ranges and types by the error that they make in the outputs, and widening the layers that lose most."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from nnbake.ir import Graph, Op
from nnbake.ir.arithmetic import ceil_div
from nnbake.quantize.calibration import Calibration, calibrate
from nnbake.quantize.error import Judge
from nnbake.quantize.outliers import Outliers
from nnbake.quantize.precision import Plan, realize, uniform_plan
from nnbake.quantize.rewriting import Ends, Rewritten
from nnbake.quantize.rules import FLOAT, PRECISIONS, operands, rule_of
from nnbake.quantize.running import Feed, values_of
from nnbake.quantize.ties import Ties

GOOD = 0.05  # mending a ruined model stops at this error
_FAIR = 0.08  # mending any other stops at this one
POOR = 0.10  # it starts above this one
RUINED = 0.20  # and above this one no model is written
WORTHWHILE = 0.75  # a remedy must leave no more than this share of the error
_PROBING_SAMPLES = 16  # for ranking the layers
_WIDENING_SAMPLES = 32
_MOST_PARTS = 48  # a longer model is probed and widened a few neighbouring layers at a time


@dataclass(frozen=True)
class Attempt:
    calibration: Calibration
    plan: Plan
    ends: Ends
    judge: Judge
    result: Rewritten
    outputs: list[np.ndarray]
    error: float

    @staticmethod
    def of(calibration: Calibration, plan: Plan, ends: Ends, judge: Judge) -> "Attempt":
        result = realize(calibration, plan, ends)
        outputs = values_of(result.graph, judge.feed, result.graph.outputs)
        return Attempt(calibration, plan, ends, judge, result, outputs, judge.error_of(outputs))

    def with_plan(self, plan: Plan) -> "Attempt":
        return Attempt.of(self.calibration, plan, self.ends, self.judge)

    def on_first(self, count: int) -> "Attempt":
        judge, outputs = self.judge.on_first(count), [values[:count] for values in self.outputs]
        return replace(self, judge=judge, outputs=outputs, error=judge.error_of(outputs))

    @cached_property
    def in_float(self) -> "Attempt":
        """Only the ends are rounded then, so no mending can do better."""
        return self.with_plan(dict.fromkeys(self.plan, FLOAT))


def first_attempt(
    graph: Graph,
    ties: Ties,
    feed: Feed,
    activations: str,
    ends: Ends,
    outliers: Outliers,
    normalises: bool,
    tuned: bool,
) -> tuple[Attempt, bool]:
    """Return the best graph before any layer is widened, and whether the outliers were left out of its ranges."""
    everything, ordinary = np.ones(len(feed), bool), ~outliers.found
    are_real = [tensor.dtype == FLOAT for tensor in graph.outputs]

    def attempt(counted: np.ndarray, subsets: list[np.ndarray]) -> Attempt:
        calibration = calibrate(graph, ties, feed, counted, tuned)
        plan, judge = uniform_plan(calibration, activations), Judge(feed, calibration.outputs, are_real, subsets)
        candidates = [calibration, calibration.trimmed()] if activations == "int8" else [calibration]
        attempts = [Attempt.of(each, plan, ends, judge) for each in candidates]
        return min(map(_normalising_in_float, attempts) if normalises else attempts, key=lambda each: each.error)

    with_all = attempt(everything, [everything, ordinary] if outliers.count else [everything])
    if outliers.count and outliers.rare and with_all.error > GOOD / 2:
        without = attempt(ordinary, [ordinary])
        if without.error < WORTHWHILE * with_all.error:
            return without, True
    return with_all, False


def _normalising_in_float(attempt: Attempt) -> Attempt:
    """If the inputs are floats, scale and shift them before they are quantized, where that helps.

    Raw readings in different units cannot share one scale; normalised ones can.
    """
    graph = attempt.calibration.graph
    if attempt.ends.dtype != FLOAT or attempt.ends.fixed_input:
        return attempt
    raw, leading = set(graph.inputs), []
    for op in graph.ops:
        computed = [tensor for tensor in operands(op) if not tensor.constant]
        if len(computed) == 1 and computed[0] in raw and (rule_of(op).selects or _scales_or_shifts(op)):
            raw.update(op.outputs)
            leading += [op] if op in attempt.plan else []
    if not leading:
        return attempt
    other = attempt.with_plan({**attempt.plan, **dict.fromkeys(leading, FLOAT)})
    return other if other.error < WORTHWHILE * attempt.error else attempt


def _scales_or_shifts(op: Op) -> bool:
    return op.kind in ("ADD", "SUB", "MUL") or (op.kind == "DEPTHWISE_CONV_2D" and op.inputs[1].shape[1:3] == (1, 1))


def widened(start: Attempt) -> Attempt:
    """Widen the layer that loses most by one type, again and again, until the error is good or as good as it gets."""
    best_possible = start.in_float.error
    can_save = best_possible <= RUINED < start.error
    if not (can_save or best_possible <= min(RUINED, WORTHWHILE * start.error)):
        return start
    # Wide layers are slow, so a model that is only just poor gets few of them.
    goal = min(max(GOOD if start.error > RUINED else _FAIR, best_possible / WORTHWHILE), RUINED)
    layers = [op for op in start.plan if start.result.types[op] != FLOAT]
    size = ceil_div(len(layers), _MOST_PARTS) or 1
    parts = [tuple(layers[first : first + size]) for first in range(0, len(layers), size)]
    on_few, probe = start.on_first(_WIDENING_SAMPLES), start.judge.on_first(_PROBING_SAMPLES)

    @cache
    def loss(part: tuple[Op, ...], dtype: str) -> float:
        """Return the error when nothing but this part is quantized."""
        plan = dict.fromkeys(start.plan, FLOAT) | dict.fromkeys(part, dtype)
        return Attempt.of(start.calibration, plan, Ends(FLOAT), probe).error

    def widen_until(enough: float, poor: float, current: Attempt) -> Attempt:
        while current.error > enough and (narrow := [part for part in parts if current.plan[part[0]] != FLOAT]):
            part = max(narrow, key=lambda part: loss(part, current.plan[part[0]]))
            wider = PRECISIONS[PRECISIONS.index(current.plan[part[0]]) + 1]
            following = current.with_plan({**current.plan, **dict.fromkeys(part, wider)})
            if current.error <= poor and any(following.result.types[op] == FLOAT for op in part):
                break  # Float is slow on many chips and is not exact, so it is only for an error that is still poor.
            current = following
        return current

    # Most of the way is found on a few samples, whose error may be higher or lower than that of all.
    floor_on_few = start.in_float.on_first(_WIDENING_SAMPLES).error / WORTHWHILE
    goal_on_few = goal * min(1, on_few.error / start.error)
    plan = widen_until(max(goal_on_few, floor_on_few), max(POOR, floor_on_few), on_few).plan
    return widen_until(goal, POOR, start if plan == start.plan else start.with_plan(plan))
