"""Removing channels that cannot affect the result. Training with weight decay leaves many.

A channel that is the same for every input is folded into the biases of the layers that read it. A channel that
no weight reads is then not computed, in the layer that makes it and in the channel-wise layers after that.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.sliding import POOLS
from nnbake.kernels.filters import filters_of, rescale_of
from nnbake.tflite.movement import RESHAPES

_GROUP = 4  # the kernels work on this many channels at once, so fewer would save nothing


def remove_idle_channels(graph: Graph) -> None:
    consumers, uses = graph.consumers(), Counter(tensor for op in graph.ops for tensor in op.inputs)

    def is_mixing(op: Op) -> bool:
        """Weights shared by unrolled steps must stay shared."""
        ungrouped = op.kind == "FULLY_CONNECTED" or (
            op.kind == "CONV_2D" and _depth(op.inputs[1]) == _depth(op.inputs[0])
        )
        return ungrouped and uses[op.inputs[1]] <= 1

    families = []
    for root in filter(is_mixing, graph.ops):
        depth, carriers, readers = _depth(root.outputs[0]), list[Op](), list[Op]()
        tensors = list(root.outputs)
        for tensor in tensors:
            for op in consumers[tensor]:
                if _carries(op, depth):
                    carriers.append(op)
                    tensors += op.outputs
                else:
                    readers.append(op)
        if all(is_mixing(op) and _depth(op.inputs[1]) % depth == 0 for op in readers) and not {*tensors} & {
            *graph.outputs
        }:
            _fold_constants(root, carriers, readers)
            families.append((root, carriers, readers))
    for family in reversed(families):
        _drop_unread(*family)


def _depth(tensor: Tensor) -> int:
    return tensor.shape[-1] if tensor.shape else 1


def _carries(op: Op, depth: int) -> bool:
    """Whether element i of its output depends on channel i % depth alone."""
    if op.kind in RESHAPES:
        return _depth(op.outputs[0]) % depth == 0
    channel_wise = op.kind in ("DEPTHWISE_CONV_2D", *POOLS)
    return channel_wise and _depth(op.inputs[0]) == _depth(op.outputs[0]) == depth


def _activation(op: Op) -> int:
    return int(op.options.fusedActivationFunction if op.kind == "FULLY_CONNECTED" else op.options.activation)


def _seen_alike(op: Op, values: np.ndarray) -> np.ndarray:
    """Which constant channels look the same from every position: padding shows at the borders unless it is equal."""
    padded = op.kind != "FULLY_CONNECTED" and (op.options.y.is_padded or op.options.x.is_padded)
    return values == op.inputs[0].zero_point if padded else ~np.isnan(values)


def _by_channel(op: Op, depth: int) -> np.ndarray:
    """The weights as [output, position, input channel]."""
    return op.inputs[1].values.reshape(op.inputs[1].shape[0], -1, depth)


def _fold_constants(root: Op, carriers: list[Op], readers: list[Op]) -> None:
    least, most = rescale_of(root, _activation(root)).output_range.T
    constants = {root.outputs[0]: np.where(least == most, least, np.nan)}  # NaN: the channel varies
    for op in carriers:
        values = constants[op.inputs[0]]
        if op.kind == "DEPTHWISE_CONV_2D":
            rescale, known = rescale_of(op, _activation(op)), _seen_alike(op, values)
            inputs = np.where(known, values - op.inputs[0].zero_point, 0).astype(np.int64)
            sums = rescale.bias + inputs * filters_of(op).sum((1, 2, 3), dtype=np.int64)
            least, most = rescale.output_range.T
            values = np.where(known | (least == most), rescale.apply(sums[:, None])[:, 0], np.nan)
        elif op.kind in POOLS and _activation(op):
            values = np.full_like(values, np.nan)
        constants[op.outputs[0]] = values

    for op in readers:
        values, bias = constants[op.inputs[0]], op.optional(2)
        known, weights = _seen_alike(op, values), _by_channel(op, len(values))
        inputs = (values[known] - op.inputs[0].zero_point).astype(np.int64)
        folded = weights[:, :, known].sum(1, dtype=np.int64) @ inputs
        if known.any() and (bias or not folded.any()):
            op.inputs[1] = replace(op.inputs[1], data=(weights * ~known).reshape(op.inputs[1].shape))
            if bias:
                op.inputs[2] = replace(bias, data=bias.values.ravel() + folded)


def _drop_unread(root: Op, carriers: list[Op], readers: list[Op]) -> None:
    depth = _depth(root.outputs[0])
    read = np.zeros(depth, bool)
    for op in readers:
        read |= _by_channel(op, depth).any((0, 1))
    count = max(-(-int(read.sum()) // _GROUP) * _GROUP, _GROUP)
    if count >= depth:
        return
    kept = np.sort(np.argsort(~read, kind="stable")[:count])

    for op in readers:
        weights = op.inputs[1]
        shape = (*weights.shape[:-1], _depth(weights) // depth * count)
        op.inputs[1] = replace(weights, shape=shape, data=_by_channel(op, depth)[:, :, kept].reshape(shape))
    for op in (root, *carriers):
        output = op.outputs[0]
        output.elements = np.arange(output.size, dtype=np.int32).reshape(-1, depth)[:, kept].ravel()
        output.shape = (*output.shape[:-1], _depth(output) // depth * count)
        if op is root or op.kind == "DEPTHWISE_CONV_2D":
            op.inputs[1] = _taken(op.inputs[1], kept, axis=0 if op is root else 3)
            if bias := op.optional(2):
                op.inputs[2] = replace(bias, shape=(count,), data=bias.values.ravel()[kept])


def _taken(weights: Tensor, kept: np.ndarray, axis: int) -> Tensor:
    data, quantization = weights.values.take(kept, axis), weights.quantization
    if quantization and len(quantization.scales) > 1:
        quantization = replace(
            quantization, scales=tuple(quantization.scales[i] for i in kept), zero_points=(0,) * len(kept)
        )
    return replace(weights, shape=data.shape, data=data, quantization=quantization)
