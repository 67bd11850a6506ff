"""Quantized tensors for the operators that the converter cannot write, by the converter's own conventions."""

from dataclasses import dataclass

import numpy as np

from nnbake.ir import Quantization, Tensor

_SMALLEST_SCALE = 1e-9  # for tensors that are all zero
_LARGEST_BIAS = 2**30  # leaves room in the int32 accumulator


@dataclass
class Range:
    """The extremes seen so far. Zero is always inside, because it must be exact."""

    low: float = 0.0
    high: float = 0.0

    def include(self, values: np.ndarray) -> "Range":
        self.low, self.high = min(self.low, float(values.min())), max(self.high, float(values.max()))
        return self

    def quantization(self, limit: float = np.inf) -> Quantization:
        """The int8 steps that span the range, or the part of it within ±limit."""
        low, high = max(self.low, -limit), min(self.high, limit)
        scale = max((high - low) / 255, _SMALLEST_SCALE)
        return Quantization.of(scale, round(-128 - low / scale))

    def marked_in(self, samples: np.ndarray) -> np.ndarray:
        """The samples, changed as little as needed for calibration on them to find exactly this range."""
        marked = np.clip(samples, self.low, self.high)
        if marked.size == 1:
            marked = np.concatenate([marked, marked])
        order = marked.argmin(), marked.size - 1 - marked.ravel()[::-1].argmax()
        marked.flat[list(order)] = self.low, self.high
        return marked


def weights_and_bias(
    name: str, matrix: np.ndarray, bias: np.ndarray, input_scale: float, per_row: bool
) -> tuple[Tensor, Tensor]:
    """Symmetric int8 weights, one row an output, and the int32 bias that goes with them."""
    needed = np.maximum(np.abs(matrix).max(axis=1) / 127, np.abs(bias) / (input_scale * _LARGEST_BIAS))
    scales = np.maximum(needed if per_row else needed.max(keepdims=True), _SMALLEST_SCALE).astype(np.float32)

    def constant(suffix: str, steps: np.ndarray, dtype: str, sizes: np.ndarray) -> Tensor:
        quantization = Quantization(tuple(sizes.tolist()), (0,) * len(sizes))
        return Tensor(f"{name}/{suffix}", steps.shape, dtype, quantization, np.round(steps).astype(dtype))

    bias_scales = scales * np.float32(input_scale)
    return (
        constant("weights", matrix / scales[:, None], "int8", scales),
        constant("bias", bias / bias_scales, "int32", bias_scales),
    )
