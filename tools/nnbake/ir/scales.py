"""Checking the scales and zero points of an imported graph."""

import math
from dataclasses import replace

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.ir import Graph, Quantization, Tensor

# This is the least float32. What is computed from an all-zero constant gets a scale that is nearly as small.
NEGLIGIBLE_SCALE = 2.0**-149


def check_scales(graph: Graph) -> None:
    """Call this once shapes and constants are known. It skips biases, whose scales are never used and may be zero."""
    intermediates = {tensor for op in graph.ops for tensor in op.intermediates if not tensor.size}
    for tensor in graph.tensors():
        if tensor.quantization and tensor.dtype in ("int4", "int8", "uint8", "int16"):
            _check_channels(tensor, tensor.quantization)
            # An operator that uses an intermediate's scale checks it itself.
            if tensor not in intermediates and not all(0 < scale < math.inf for scale in tensor.quantization.scales):
                tensor.quantization = replace(tensor.quantization, scales=_positive_scales(tensor, tensor.quantization))


def _positive_scales(tensor: Tensor, quantization: Quantization) -> tuple[float, ...]:
    """The 16x8 converter gives an all-zero constant or channel the scale 0. One too small to matter acts the same."""
    scales = np.array(quantization.scales)
    if tensor.constant:
        channels = np.moveaxis(tensor.values, quantization.axis, 0) if len(scales) > 1 else tensor.values
        all_zero = (channels.reshape(len(scales), -1) == np.array(quantization.zero_points)[:, None]).all(1)
        scales[(scales == 0) & all_zero] = NEGLIGIBLE_SCALE
    if (bad := scales[~(np.isfinite(scales) & (scales > 0))]).size:
        raise BadInput(f"tensor '{tensor.name}' has the scale {bad[0]}, and scales must be positive and finite")
    return tuple(scales.tolist())


def _check_channels(tensor: Tensor, quantization: Quantization) -> None:
    scales, zero_points, axis = quantization.scales, quantization.zero_points, quantization.axis
    if len(scales) > 1 and not (0 <= axis < len(tensor.shape) and tensor.shape[axis] == len(scales)):
        raise BadInput(f"tensor '{tensor.name}' has {len(scales)} scales along axis {axis} of {list(tensor.shape)}")
    bounds = np.iinfo("int8" if tensor.dtype == "int4" else tensor.dtype)
    if min(zero_points) < bounds.min or max(zero_points) > bounds.max:
        raise BadInput(f"tensor '{tensor.name}' has a zero point outside the range of {tensor.dtype}")
