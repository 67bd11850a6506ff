"""Weights as symmetric int8, and the biases that go with them."""

import numpy as np

from nnbake.ir import Op, Quantization, Tensor
from nnbake.ir.ops.weighted import bias_of

_SMALLEST_SCALE = 1e-9  # for weights that are all zero
_FEW_VALUES = 16
_LARGEST_BIAS = 2**30  # leaves room in an int32 sum


def weight_scales(weights: Tensor, axis: int | None, bias: np.ndarray, input_scale: float) -> np.ndarray:
    """Return a scale for each index along the axis, or one for all, that holds both the weights and the bias."""
    rows = np.moveaxis(weights.values, axis or 0, 0).reshape(len(bias), -1)
    needed = np.maximum(np.abs(rows).max(axis=1) / 127, np.abs(bias) / (input_scale * _LARGEST_BIAS))
    needed = needed.max(keepdims=True) if axis is None else needed
    return np.where(needed > 0, needed, _SMALLEST_SCALE).astype(np.float32)


def has_few_values(weights: np.ndarray) -> bool:
    """The compiler can pack such int8 weights, so nothing is done to them that would give them more values."""
    return len(np.flatnonzero(np.bincount(weights.view(np.uint8).ravel()))) <= _FEW_VALUES


def in_steps(values: np.ndarray, scales: np.ndarray, axis: int) -> np.ndarray:
    return np.asarray(values / _along(scales.astype(float), axis, values.ndim))


def symmetric(name: str, values: np.ndarray, dtype: str, scales: np.ndarray, axis: int = 0) -> Tensor:
    """Return the values as a constant with zero point 0."""
    steps = in_steps(values, scales, axis)
    quantization = Quantization(tuple(scales.tolist()), (0,) * len(scales), axis)
    return Tensor(name, values.shape, dtype, quantization, np.round(steps).astype(dtype))


def channel_scales(op: Op, axis: int, source: Tensor) -> np.ndarray:
    """Return the scales of a convolution's or dense layer's weights, given its quantized input."""
    return weight_scales(op.inputs[1], axis, _bias_values(op), source.scale)


def integer_bias(op: Op, weights: Tensor, source: Tensor, input_means: np.ndarray) -> Tensor:
    """Return the layer's bias, less the amount by which rounding its weights shifts each output on average."""
    assert weights.quantization
    scales, axis = np.array(weights.quantization.scales, np.float32), weights.quantization.axis
    errors = weights.values * _along(scales, axis, len(weights.shape)) - op.inputs[1].values
    corrected = _bias_values(op) - _mean_response(op, errors, input_means)
    dtype = "int32" if source.dtype == "int8" else "int64"
    return symmetric(f"{weights.name}/bias", corrected, dtype, scales * np.float32(source.scale))


def _mean_response(op: Op, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return what these weights make of an input that has its channel's mean everywhere."""
    if op.kind == "FULLY_CONNECTED" and weights.shape[1] % len(means) == 0:
        return np.asarray(weights @ np.resize(means, weights.shape[1]))
    if op.kind == "DEPTHWISE_CONV_2D":
        return np.asarray(weights.sum(axis=(0, 1, 2)) * np.repeat(means, weights.shape[3] // len(means)))
    if op.kind == "CONV_2D":
        by_group = means.reshape(-1, weights.shape[3])
        by_filter = np.repeat(by_group, len(weights) // len(by_group), axis=0)
        return np.asarray((weights.sum(axis=(1, 2)) * by_filter).sum(axis=1))
    return np.zeros(len(weights))


def _bias_values(op: Op) -> np.ndarray:
    bias = bias_of(op)
    return bias.values.ravel().astype(float) if bias else np.zeros(op.outputs[0].shape[-1])


def _along(values: np.ndarray, axis: int, rank: int) -> np.ndarray:
    return values.reshape([-1 if each == axis else 1 for each in range(rank)])
