"""Between real values and the integers that a model's inputs and outputs hold."""

import numpy as np

from nnbake.ir import Tensor


def to_real(stored: np.ndarray, tensor: Tensor) -> np.ndarray:
    if tensor.quantization is None:
        return stored.astype(np.float32)
    return (stored.astype(np.float32) - tensor.zero_point) * np.float32(tensor.scale)


def to_stored(real: np.ndarray, tensor: Tensor) -> np.ndarray:
    """Quantize real values. Halves round away from zero and extremes saturate, as in the C and TFLite's QUANTIZE."""
    if np.dtype(tensor.dtype).kind == "f":
        return real.astype(tensor.dtype)
    with np.errstate(over="ignore"):
        steps = (real.astype(np.float32) / np.float32(tensor.scale or 1)).astype(np.float64)
    bounds = np.iinfo(tensor.dtype)
    rounded = np.trunc(steps + np.copysign(0.5, steps)) + tensor.zero_point
    return np.clip(rounded, bounds.min, bounds.max).astype(tensor.dtype)


def real_range(tensor: Tensor) -> tuple[float, float]:
    """The least and the greatest value that a quantized tensor can hold."""
    bounds = np.iinfo(tensor.dtype)
    return (bounds.min - tensor.zero_point) * tensor.scale, (bounds.max - tensor.zero_point) * tensor.scale
