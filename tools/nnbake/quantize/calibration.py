"""Running the float graph on the samples, to learn the range that each tensor needs."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops.lstm import LSTM
from nnbake.ir.ops.quantization import EVERYTHING, Range
from nnbake.ir.ops.softmax import SoftmaxAttributes
from nnbake.quantize.lstm import largest_cell
from nnbake.quantize.observing import Summary, whole
from nnbake.quantize.patches import PADDING, Patches, chosen_patches
from nnbake.quantize.rounding import Rounder
from nnbake.quantize.rules import FLOAT, operands, reals, rule_of
from nnbake.quantize.running import Feed, observe
from nnbake.quantize.statistics import Statistics
from nnbake.quantize.ties import Ties

_SOFTMAX_HEADROOM = 3  # for samples whose greatest logit is lower than any that calibration saw
_LEAST_LOGITS = 1e-3  # the integer softmax does not work with a much narrower range


@dataclass(frozen=True)
class Calibration:
    graph: Graph
    ties: Ties
    statistics: dict[Tensor, Statistics]  # for each set of tied tensors
    outputs: list[np.ndarray]  # the float graph's, for all the samples
    cells: dict[Op, float]  # the largest magnitude in each LSTM's cell
    rounder: Rounder
    trims: bool = False  # int8 ranges give up their rarest values for finer steps

    def of(self, tensor: Tensor) -> Statistics:
        return self.statistics[self.ties.tensors[tensor]]

    def range_of(self, tensor: Tensor, dtype: str) -> Range:
        return (self._int8_ranges if dtype == "int8" else self._int16_ranges)[self.ties.tensors[tensor]]

    def needed_range(self, tensor: Tensor) -> Range:
        """Return the part of the tensor's range that affects the outputs at all in int8."""
        return self._untrimmed_ranges[self.ties.tensors[tensor]]

    def trimmed(self) -> "Calibration":
        return replace(self, trims=True)

    @cached_property
    def _int8_ranges(self) -> dict[Tensor, Range]:
        return self._needed_ranges("int8", trims=True) if self.trims else self._untrimmed_ranges

    @cached_property
    def _untrimmed_ranges(self) -> dict[Tensor, Range]:
        return self._needed_ranges("int8", trims=False)

    @cached_property
    def _int16_ranges(self) -> dict[Tensor, Range]:
        return self._needed_ranges("int16", trims=False)

    def _needed_ranges(self, dtype: str, trims: bool) -> dict[Tensor, Range]:
        """Going backwards, narrow each tensor's range to the values that some reader can tell apart."""
        graph, tied = self.graph, self.ties.tensors
        whole = {tied[tensor] for tensor in graph.outputs}
        whole |= {tied[op.outputs[0]] for op in graph.ops if op.kind == LSTM}  # it reads its own output
        wanted = defaultdict(lambda: (0.0, 0.0), dict.fromkeys(whole, EVERYTHING))
        computed = {tied[tensor] for tensor in (*graph.inputs, *graph.producers())}
        known: dict[tuple[Tensor, Range], Range] = {}

        def needed(key: Tensor) -> Range:
            seen = self.statistics[key]
            within = max(seen.low, wanted[key][0]), min(seen.high, wanted[key][1])
            if not all(map(math.isfinite, within)):
                raise BadInput(f"layer {key.name} gives NaN or infinity on the calibration data; did training diverge?")
            if dtype != "int8" or key not in computed:
                return within
            if (key, wanted[key]) not in known:
                known[key, wanted[key]] = seen.best_int8_range(wanted[key], trims and key not in whole)
            return known[key, wanted[key]]

        for op in reversed(graph.ops):
            if rule_of(op).selects:
                reads = spanning([needed(tied[tensor]) for tensor in reals(op.outputs)])
            elif op.kind == "SOFTMAX":
                reads = self._softmax_range(op, dtype)
            else:
                reads = rule_of(op).sensitive_range(op, dtype)
            for tensor in operands(op):
                wanted[tied[tensor]] = spanning([wanted[tied[tensor]], reads])
        return {key: needed(key) for key in self.statistics}

    def _softmax_range(self, op: Op, dtype: str) -> Range:
        """Logits far enough below the greatest of their row all give a probability of zero."""
        source, beta = op.inputs[0], SoftmaxAttributes.of(op).beta
        distance = math.log(source.shape[-1] * np.iinfo(dtype).max) + _SOFTMAX_HEADROOM
        return (self.of(source).lowest_peak - distance / beta, math.inf) if beta > 0 else EVERYTHING


def spanning(ranges: list[Range]) -> Range:
    """Return the least range that holds zero and all of these."""
    return min([0.0, *(low for low, _ in ranges)]), max([0.0, *(high for _, high in ranges)])


def calibrate(graph: Graph, ties: Ties, feed: Feed, counted: np.ndarray, tuned: bool) -> Calibration:
    """Only the `counted` samples set the ranges. Weights that were `tuned` lie on a grid, and must stay on it."""
    tensors = graph.inputs + [tensor for op in graph.ops for tensor in operands(op) + op.outputs] + graph.outputs
    groups = defaultdict(list)
    for tensor in dict.fromkeys(tensors):
        if tensor.dtype == FLOAT and tensor.size:
            groups[ties.tensors[tensor]].append(tensor)
    logits = {ties.tensors[op.inputs[0]] for op in graph.ops if op.kind == "SOFTMAX"}
    lstms = [op for op in graph.ops if op.kind == LSTM]
    lstm_ends = [tensor for op in lstms for tensor in (op.inputs[0], op.outputs[0])]
    in_full, patches = graph.outputs + lstm_ends, [] if tuned else chosen_patches(graph, len(feed))
    kept: list[tuple[Tensor, Summary]] = [(tensor, whole) for tensor in in_full]
    kept += [(each.tensor, methodcaller("take", each.elements)) for each in patches]
    values, statistics = observe(graph, feed, kept, groups, logits, counted)
    statistics |= {tensor: Statistics() for tensor in reals(tensors) if not tensor.size}
    for tensor, seen in statistics.items():
        if tensor in logits:
            seen.high = max(seen.high, _LEAST_LOGITS)
        if math.isnan(seen.low) and not tensor.constant:
            raise BadInput(f"layer {tensor.name} gives NaN on the calibration data; did training diverge?")
    outputs, ends = values[: len(graph.outputs)], values[len(graph.outputs) : len(in_full)]
    cells = {
        op: largest_cell(op, x[counted], hidden[counted], feed.stateful)
        for op, x, hidden in zip(lstms, ends[::2], ends[1::2], strict=True)
    }
    return Calibration(graph, ties, statistics, outputs, cells, _rounder(patches, values[len(in_full) :], counted))


def _rounder(patches: list[Patches], values: list[np.ndarray], counted: np.ndarray) -> Rounder:
    rows = defaultdict(list)
    for each, found in zip(patches, values, strict=True):
        rows[each.weights].append(np.where(each.elements == PADDING, 0, found[counted]).reshape(-1, found.shape[-1]))
    joined = {weights: np.concatenate(parts) for weights, parts in rows.items()}
    return Rounder({each: found for weights, found in joined.items() for each in weights if np.isfinite(found).all()})
