"""What must hold of any graph, whatever its operators."""

import math
from dataclasses import replace

import numpy as np

from nnbake.errors import BadInput
from nnbake.ir import ABSENT, Graph, Quantization, Tensor
from nnbake.tflite import limits


def check_structure(graph: Graph) -> None:
    """Raise BadInput unless each tensor has a possible shape, and is written once before it is read."""
    for tensor in _used(graph):
        check_shape(tensor)
        if tensor.variable and tensor.data is not None:
            raise BadInput(f"the state tensor '{tensor.name}' holds data, which LiteRT does not allow")
    if any(tensor.variable for op in graph.ops for tensor in op.intermediates):
        raise BadInput("an operator's intermediate tensor is marked as state, after which LiteRT clears no state")
    _check_order(graph)


def check_scales(graph: Graph) -> None:
    """Once shapes and constants are known. The scale of a bias is never used, and converters leave zeros there."""
    for tensor in _used(graph):
        if tensor.quantization and tensor.dtype in ("int4", "int8", "uint8", "int16"):
            _check_channels(tensor, tensor.quantization)
            if not all(0 < scale < math.inf for scale in tensor.quantization.scales):
                tensor.quantization = replace(tensor.quantization, scales=_positive_scales(tensor, tensor.quantization))


def check_shape(tensor: Tensor) -> None:
    if min(tensor.shape, default=0) < 0:
        raise BadInput(f"tensor '{tensor.name}' has the impossible shape {list(tensor.shape)}")
    limits.within(len(tensor.shape), limits.RANK, f"dimensions in tensor '{tensor.name}'")
    elements = math.prod(max(1, length) for length in tensor.shape)
    limits.within(elements, limits.TENSOR_ELEMENTS, f"elements in tensor '{tensor.name}'")


def _used(graph: Graph) -> list[Tensor]:
    return list(dict.fromkeys([t for op in graph.ops for t in op.inputs + op.outputs] + graph.inputs + graph.outputs))


def _positive_scales(tensor: Tensor, quantization: Quantization) -> tuple[float, ...]:
    """The 16x8 converter gives an all-zero constant or channel the scale 0. One too small to matter acts the same."""
    scales = np.array(quantization.scales)
    if tensor.constant:
        channels = np.moveaxis(tensor.values, quantization.axis, 0) if len(scales) > 1 else tensor.values
        scales[(scales == 0) & ~channels.reshape(len(scales), -1).any(1)] = 2.0**-80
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


def _check_order(graph: Graph) -> None:
    ready = {ABSENT}

    def write(tensor: Tensor) -> None:
        if tensor in ready or tensor.data is not None or tensor.variable:
            raise BadInput(f"tensor '{tensor.name}' gets its value in two places")
        ready.add(tensor)

    def has_value(tensor: Tensor) -> bool:
        return tensor in ready or tensor.data is not None or tensor.variable or not tensor.size

    for tensor in graph.inputs:
        write(tensor)
    for op in graph.ops:
        for tensor in op.inputs:
            if not has_value(tensor):
                raise BadInput(
                    f"layer {op.layers[0]} ({op.kind}) reads tensor '{tensor.name}' before anything writes it: "
                    "the graph has a cycle or a missing part"
                )
        for tensor in op.outputs:
            write(tensor)
    for tensor in graph.outputs:
        if not has_value(tensor):
            raise BadInput(f"nothing writes the output '{tensor.name}'")
