"""Normalization. A batch norm is a product and a sum, which fusion folds into the layer before it where it can."""

import numpy as np

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import binary, number, plus, power, times
from nnbake.importers.onnx.ops.products import dense
from nnbake.importers.onnx.ops.reductions import reduced
from nnbake.importers.onnx.values import Constant, Value
from nnbake.ir.ops.movement import check_size
from nnbake.ir.ops.operator import require

_TINY = 1e-30  # It keeps the norm of a vector of zeros from dividing by zero.


def _epsilon(node: Node) -> float:
    return float(node.attributes.get("epsilon", 1e-5))


def _per_channel(values: Value, x: Value) -> Value:
    return values.reshaped((*values.shape, *[1] * (len(x.shape) - 2)))


def _channel_affine(node: Node, x: Value, gain: Value, offset: Value) -> Value:
    return plus(node, times(node, x, _per_channel(gain, x)), _per_channel(offset, x))


def _inverse_root_mean_square(node: Node, x: Value, first_axis: int) -> Value:
    mean_square = reduced(node, "MEAN", node.elementwise("SQUARE", x), range(first_axis, len(x.shape)))
    return node.elementwise("RSQRT", plus(node, mean_square, number(_epsilon(node))))


def _standardized(node: Node, x: Value, first_axis: int) -> tuple[Value, Value, Value]:
    """Return the result, the mean, and the inverse of the standard deviation."""
    mean = reduced(node, "MEAN", x, range(first_axis, len(x.shape)))
    centred = binary(node, "SUB", x, mean)
    inverse = _inverse_root_mean_square(node, centred, first_axis)
    return times(node, centred, inverse), mean, inverse


def _batch_norm(node: Node) -> Value:
    training = node.attributes.get("training_mode") or any(node.used[1:])
    require(not training, "it is in training mode; export the model in evaluation mode")
    x, gamma, beta, mean, variance = map(node.input, range(5))
    if not (isinstance(mean, Constant) and isinstance(variance, Constant)):  # tf2onnx writes a layer norm so.
        inverse = node.elementwise("RSQRT", plus(node, variance, number(_epsilon(node))))
        centred = binary(node, "SUB", x, _per_channel(mean, x))
        return _channel_affine(node, centred, times(node, inverse, gamma), beta)
    gain = times(node, gamma, number(1 / np.sqrt(variance.array.astype(float) + _epsilon(node))))
    return _channel_affine(node, x, gain, plus(node, beta, times(node, gain, number(-mean.array))))


def _layer_norm(node: Node) -> list[Value]:
    result, *statistics = _standardized(node, node.input(0), node.axis(-1))
    return [plus(node, times(node, result, node.input(1)), node.optional(2) or number(0)), *statistics]


def _rms_norm(node: Node) -> Value:
    x = node.input(0)
    return times(node, times(node, x, _inverse_root_mean_square(node, x, node.axis(-1))), node.input(1))


def _instance_norm(node: Node) -> Value:
    return _channel_affine(node, _standardized(node, node.input(0), 2)[0], node.input(1), node.input(2))


def _group_norm(node: Node) -> Value:
    x, groups = node.input(0), node.attributes["num_groups"]
    grouped, _, _ = _standardized(node, x.reshaped((x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])), 2)
    if node.opset < 21:  # Until then, it had a gain and an offset for each group.
        return _channel_affine(node, grouped, node.input(1), node.input(2)).reshaped(x.shape)
    return _channel_affine(node, grouped.reshaped(x.shape), node.input(1), node.input(2))


def _unit_norm(node: Node) -> Value:
    x, order = node.input(0), node.attributes.get("p", 2)
    require(order in (1, 2), "p must be 1 or 2")
    total = reduced(node, "SUM", node.elementwise("ABS" if order == 1 else "SQUARE", x), [node.axis(-1)])
    return times(node, x, power(node, binary(node, "MAXIMUM", total, number(_TINY)), -1 / order))


def _local_response_norm(node: Node) -> Value:
    """The sums over neighbouring channels are a product with a band matrix."""
    x, size = node.input(0), node.attributes["size"]
    channels = x.shape[1]
    check_size([channels, channels])
    band = np.tri(channels, k=size // 2) - np.tri(channels, k=-((size - 1) // 2) - 1)
    sums = dense(node, node.elementwise("SQUARE", x), number(band * node.attributes.get("alpha", 1e-4) / size), 1)
    divisor = plus(node, sums, number(node.attributes.get("bias", 1)))
    return times(node, x, power(node, divisor, -node.attributes.get("beta", 0.75)))


IMPORTERS: dict[str, Importer] = {
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "InstanceNormalization": _instance_norm,
    "GroupNormalization": _group_norm,
    "LpNormalization": _unit_norm,
    "LRN": _local_response_norm,
}
