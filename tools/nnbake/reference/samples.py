"""Seeded inputs that exercise a model: noise, smooth waves and extremes.

A pattern is one flat array for all of a model's inputs, in which -1 and 1 stand for the ends of each input's range.
"""

from __future__ import annotations  # so that numpy.random is loaded only to draw samples

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

from nnbake.ir import Graph, Tensor
from nnbake.ir.ops import MOVEMENTS
from nnbake.ir.ops.gathers import GATHERS, indexed_axes, table_and_indices
from nnbake.ir.ops.logic import SELECTS
from nnbake.ir.stream import Stream

_FLOAT_REACH = 4  # A plain float input states no range. This covers standardised values.
_KEEP_INDICES = {*MOVEMENTS, *SELECTS, "CAST", "FLOOR_MOD", "QUANTIZE", "DEQUANTIZE"}


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(-1, 1, shape)


def _wave(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    axes = np.ix_(*(np.linspace(0, rng.uniform(-12, 12), length) for length in shape))
    return np.asarray(rng.uniform(0.2, 1) * np.sin(sum(axes) + rng.uniform(0, 2 * np.pi)))


def _extremes(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.choice([-1.0, 1.0], shape)


def _lowest(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return np.full(shape, -1.0)


def _highest(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return np.full(shape, 1.0)


_FIRST_PATTERNS = [_noise, _wave, _extremes, _highest, _lowest]
_REPEATED_PATTERNS = [_noise, _wave, _extremes]


def sample_inputs(graph: Graph, count: int, seed: int = 0) -> list[list[np.ndarray]]:
    """A list of inputs for each of `count` runs: noise, a wave, mixed extremes, all highest, all lowest, and so on."""
    return as_inputs(graph, sample_patterns(graph, count, seed))


def sample_patterns(graph: Graph, count: int, seed: int) -> list[np.ndarray]:
    """The patterns behind `sample_inputs`."""
    rng = np.random.default_rng(seed)
    return [np.concatenate([draw(tensor.shape, rng).ravel() for tensor in graph.inputs]) for draw in _kinds(count)]


def mixed_extremes(count: int) -> list[int]:
    """The positions, among `count` sample patterns, of those that are extremes with random signs."""
    return [position for position, kind in enumerate(_kinds(count)) if kind is _extremes]


def pattern_size(graph: Graph) -> int:
    return sum(tensor.size for tensor in graph.inputs)


def as_inputs(graph: Graph, patterns: Iterable[np.ndarray]) -> list[list[np.ndarray]]:
    """The model's inputs for each pattern."""
    quantized, lengths = _quantized(graph), _indexed_lengths(graph)

    def values(unit: np.ndarray, tensor: Tensor) -> np.ndarray:
        if tensor in lengths:
            return _as_indices(unit, tensor, lengths[tensor])
        return _spread(unit, tensor, quantized.get(tensor))

    ends = np.cumsum([tensor.size for tensor in graph.inputs])
    return [
        [
            values(pattern[end - tensor.size : end].reshape(tensor.shape), tensor)
            for tensor, end in zip(graph.inputs, ends, strict=True)
        ]
        for pattern in patterns
    ]


def zero_pattern(graph: Graph) -> np.ndarray:
    """The pattern whose real values are all zero, or as near to it as the inputs allow."""
    quantized = _quantized(graph)
    parts = []
    for tensor in graph.inputs:
        stored = quantized.get(tensor, tensor) if np.dtype(tensor.dtype).kind == "f" else tensor
        level = 0.0
        if stored.quantization and np.dtype(stored.dtype).kind != "f":
            bounds = np.iinfo(stored.dtype)
            level = float(np.interp(stored.zero_point, [bounds.min, bounds.max], [-1, 1]))
        parts.append(np.full(tensor.size, level))
    return np.concatenate(parts)


def _kinds(count: int) -> list[Callable[..., np.ndarray]]:
    return (_FIRST_PATTERNS + _REPEATED_PATTERNS * count)[:count]


def _quantized(graph: Graph) -> dict[Tensor, Tensor]:
    return {op.inputs[0]: op.outputs[0] for op in graph.ops if op.kind == "QUANTIZE"}


def _indexed_lengths(graph: Graph) -> dict[Tensor, int]:
    """Return the tensors that become a gather's indices, each with the shortest axis that it indexes."""
    lengths: dict[Tensor, int] = {}

    def bound(tensor: Tensor, length: int) -> None:
        lengths[tensor] = min(length, lengths.get(tensor, length))

    for op in reversed(graph.ops):
        if op.kind in _KEEP_INDICES:
            for result, source in product(filter(lengths.__contains__, op.outputs), op.inputs):
                bound(source, lengths[result])
        if op.kind in GATHERS:
            table, indices = table_and_indices(op)
            bound(indices, min(table.shape[indexed_axes(op)[1]]))
    return lengths


def _as_indices(unit: np.ndarray, tensor: Tensor, length: int) -> np.ndarray:
    """Map -1..1 onto the indices of an axis, as LiteRT stops at any others."""
    stored = np.floor(np.round((unit + 1) / 2 * (length - 1)) / (tensor.scale or 1)) + tensor.zero_point
    return np.asarray(
        stored if tensor.dtype == "float32" else np.minimum(stored, np.iinfo(tensor.dtype).max), tensor.dtype
    )


def _spread(unit: np.ndarray, tensor: Tensor, quantized: Tensor | None) -> np.ndarray:
    """Map -1..1 onto an integer type, or onto a little more than the range that a float is quantized to."""
    if np.dtype(tensor.dtype).kind != "f":
        return np.asarray(np.round(_across(unit, tensor.dtype)), tensor.dtype)
    if quantized is None:
        return np.asarray(unit * _FLOAT_REACH, tensor.dtype)
    steps = _across(unit * 1.02, quantized.dtype) - quantized.zero_point
    largest = np.finfo(tensor.dtype).max
    return np.asarray(np.clip(steps * quantized.scale, -largest, largest), tensor.dtype)


def _across(unit: np.ndarray, dtype: str) -> np.ndarray:
    bounds = np.iinfo(dtype)
    least, most = max(bounds.min, -(2**53)), min(bounds.max, 2**53)  # a float64 cannot hold the ends of int64
    return least + (unit + 1) / 2 * (most - least)


def sliding_windows(stream: Stream, inputs: Sequence[Sequence[np.ndarray]], count: int) -> list[list[np.ndarray]]:
    """Join some runs' inputs into one signal that repeats, and return its first windows."""
    signal = np.concatenate([values.reshape(stream.rows, -1) for (values,) in inputs])
    rows = np.arange(stream.rows) + stream.fresh * np.arange(count)[:, None]
    return [[window.reshape(inputs[0][0].shape)] for window in signal[rows % len(signal)]]
