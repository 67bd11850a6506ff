"""Seeded inputs that exercise a model: noise, smooth waves and extremes."""

import numpy as np

from nnbake.ir import Graph, Tensor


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
    rng = np.random.default_rng(seed)
    quantized = {op.inputs[0]: op.outputs[0] for op in graph.ops if op.kind == "QUANTIZE"}
    patterns = (_FIRST_PATTERNS + _REPEATED_PATTERNS * count)[:count]
    return [
        [_spread(pattern(tensor.shape, rng), tensor, quantized.get(tensor)) for tensor in graph.inputs]
        for pattern in patterns
    ]


def _spread(unit: np.ndarray, tensor: Tensor, quantized: Tensor | None) -> np.ndarray:
    """Map -1..1 onto an integer type, or onto a little more than the range that a float is quantized to."""
    if np.dtype(tensor.dtype).kind != "f":
        return np.asarray(np.round(_across(unit, tensor.dtype)), tensor.dtype)
    if quantized is None:
        return np.asarray(unit, tensor.dtype)
    steps = _across(unit * 1.02, quantized.dtype) - quantized.zero_point
    largest = np.finfo(tensor.dtype).max
    return np.asarray(np.clip(steps * quantized.scale, -largest, largest), tensor.dtype)


def _across(unit: np.ndarray, dtype: str) -> np.ndarray:
    bounds = np.iinfo(dtype)
    return bounds.min + (unit + 1) / 2 * (bounds.max - bounds.min)
