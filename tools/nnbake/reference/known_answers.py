"""Inputs and LiteRT's outputs for them, small enough to be kept in a firmware's self-test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnbake.ir import Graph
from nnbake.reference.compare import TOLERANCE, allowed_error
from nnbake.reference.interpreter import run_reference
from nnbake.reference.samples import as_inputs, sample_patterns, zero_pattern
from nnbake.tflite import Model
from nnbake.tflite.editor import Editor

RUNS = 3
_PERIOD = 251  # An input repeats after so many values. It is prime, so that rows and channels differ.
_PATTERNS = 8
_AMPLITUDES = (1, 1 / 4, 1 / 16)  # Inputs at full scale drive many models' outputs to their limits.
_NUDGE = TOLERANCE / 10  # of a tensor's largest magnitude, which is more than the order of a sum moves it

Arrays = list[np.ndarray]


@dataclass(frozen=True)
class Answer:
    """This is one run. The runs follow one another, from cleared state."""

    tiles: Arrays  # for each input, the values that fill it by repeating
    outputs: Arrays
    errors: list[float]  # that each output of a model that computes in float may have


def known_answers(model: Model, exact: bool, reset: bool) -> list[Answer]:
    """`reset` clears the state before each run."""
    graph = model.graph
    candidates = list(_candidates(graph))
    tried = run_reference(model.data, [_filled(tiles, graph) for tiles in candidates], reset=True)
    chosen = [candidates[number] for number in _most_telling([run.outputs for run in tried])]
    inputs = [_filled(tiles, graph) for tiles in chosen]
    outputs = [run.outputs for run in run_reference(model.data, inputs, reset=reset)]
    errors = np.zeros((RUNS, len(graph.outputs))) if exact else _errors(model, inputs, outputs, reset)
    return [Answer(*parts) for parts in zip(chosen, outputs, errors.tolist(), strict=True)]


def _candidates(graph: Graph) -> Iterator[Arrays]:
    zero = zero_pattern(graph)
    patterns = sample_patterns(graph, _PATTERNS, seed=0)
    for inputs in as_inputs(graph, [zero + share * (each - zero) for share in _AMPLITUDES for each in patterns]):
        yield [values.ravel()[:_PERIOD] for values in inputs]


def _filled(tiles: Arrays, graph: Graph) -> Arrays:
    return [np.resize(tile, tensor.shape) for tile, tensor in zip(tiles, graph.inputs, strict=True)]


def _most_telling(outputs: list[Arrays]) -> list[int]:
    """Pick the runs whose outputs are furthest from their limits, where a fault would not show, and are not alike."""
    flat = [np.concatenate([values.ravel().astype(float) for values in run]) for run in outputs]
    freedom = [np.concatenate([_freedom(values.ravel()) for values in run]) for run in outputs]
    chosen: list[int] = []

    def worth(number: int) -> float:
        is_new = np.all([flat[number] != flat[earlier] for earlier in chosen], axis=0)
        return float((freedom[number] * is_new).sum())

    while len(chosen) < RUNS:
        chosen.append(max((number for number in range(len(outputs)) if number not in chosen), key=worth))
    return chosen


def _freedom(values: np.ndarray) -> np.ndarray:
    """This grows with the distance from the ends of an integer type, or for a float from zero."""
    reals = values.astype(float)
    if values.dtype.kind in "iu":
        bounds = np.iinfo(values.dtype)
        return np.log2(2 + np.minimum(reals - bounds.min, bounds.max - reals))
    sizes = np.abs(np.where(np.isfinite(reals), reals, 0))
    return np.log2(1 + sizes / (TOLERANCE * sizes.max(initial=0) or 1))


def _errors(model: Model, inputs: list[Arrays], outputs: list[Arrays], reset: bool) -> np.ndarray:
    """Floats that are close may round to other integers, so what that does to the outputs is allowed as well."""
    usual = [[allowed_error(values, others) for values, *others in zip(run, *outputs, strict=True)] for run in outputs]
    moved = np.zeros_like(usual)
    for nudged in _nudged_outputs(model, inputs, reset):
        changes = [list(map(_largest_change, *pair)) for pair in zip(outputs, nudged, strict=True)]
        moved = np.maximum(moved, changes)
    return np.asarray(usual + 2 * moved)


def _nudged_outputs(model: Model, inputs: list[Arrays], reset: bool) -> Iterator[list[Arrays]]:
    """Each computed tensor of floats that is quantized is made a little lower in turn, and a little higher."""
    graph = model.graph
    floats = [op.inputs[0] for op in graph.ops if op.kind == "QUANTIZE" and op.inputs[0].dtype == "float32"]
    indices = [tensor.index for tensor in floats if tensor not in graph.inputs and tensor.index is not None]
    runs = run_reference(model.data, inputs, reset=reset, tensors=indices)
    for index in indices:
        file = Editor(model.data)
        file.read_from_new_input(index)
        for nudge in (-_NUDGE, _NUDGE):
            nudged = [run.tensors[index] + nudge * np.abs(run.tensors[index]).max() for run in runs]
            extended = [[*values, more] for values, more in zip(inputs, nudged, strict=True)]
            yield [run.outputs for run in run_reference(file.result(), extended, reset=reset)]


def _largest_change(before: np.ndarray, after: np.ndarray) -> float:
    finite = np.isfinite(before) & np.isfinite(after)
    return float(np.abs(before[finite].astype(float) - after[finite]).max(initial=0))
