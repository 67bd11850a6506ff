"""Removing channels that cannot affect the result. Training with weight decay leaves many.

A channel that is the same for every input is folded into the biases of the layers that read it. A channel that
no weight reads is then not computed, in the layer that makes it and in the channel-wise layers after that.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from nnbake.compiler.filters import filters_of, rescale_of
from nnbake.ir import Activation, Fused, Graph, Op, Tensor
from nnbake.ir.arithmetic import round_up
from nnbake.ir.ops.floats import is_float
from nnbake.ir.ops.pooling import POOLS
from nnbake.ir.ops.reductions import reduced_axes
from nnbake.ir.ops.reshapes import RESHAPES, shape_vector
from nnbake.ir.ops.windows import window_axes

_GROUP = 4  # the kernels work on this many channels at once, so fewer would save nothing


@dataclass(frozen=True)
class _Flow:
    """A layer's output channels go this way, until they are mixed again."""

    producer: Op
    channel_wise: list[Op]  # these keep the channels apart
    readers: list[Op]  # these take the channels from any of the above


def remove_idle_channels(graph: Graph) -> None:
    consumers, uses = graph.consumers(), Counter(tensor for op in graph.ops for tensor in op.inputs)

    def can_change(op: Op) -> bool:
        """Weights that unrolled steps share must stay shared."""
        return _mixes_all_channels(op) and not is_float(op) and uses[op.inputs[1]] <= 1

    flows, outputs = [], set(graph.outputs)
    for producer in filter(can_change, graph.ops):
        flow, depth = _follow(producer, consumers), _depth(producer.outputs[0])
        is_internal = all(op.outputs[0] not in outputs for op in (producer, *flow.channel_wise))
        if is_internal and all(can_change(op) and _depth(op.inputs[1]) % depth == 0 for op in flow.readers):
            _fold_constants(flow)
            flows.append(flow)
    for flow in reversed(flows):
        _drop_unread(flow)


def _mixes_all_channels(op: Op) -> bool:
    ungrouped_convolution = op.kind == "CONV_2D" and _depth(op.inputs[1]) == _depth(op.inputs[0])
    return ungrouped_convolution or op.kind == "FULLY_CONNECTED"


def _follow(producer: Op, consumers: dict[Tensor, list[Op]]) -> _Flow:
    flow, tensors = _Flow(producer, [], []), list(producer.outputs)
    for tensor in tensors:  # the list grows meanwhile
        for op in consumers[tensor]:
            if _is_channel_wise(op, _depth(producer.outputs[0])):
                flow.channel_wise.append(op)
                tensors += op.outputs
            else:
                flow.readers.append(op)
    return flow


def _depth(tensor: Tensor) -> int:
    return tensor.shape[-1] if tensor.shape else 1


def _is_channel_wise(op: Op, depth: int) -> bool:
    """Say whether element i of its output depends on channel i % depth alone."""
    if op.kind in RESHAPES:
        return _depth(op.outputs[0]) % depth == 0
    if op.kind == "MEAN":
        keeps_channels = len(op.inputs[0].shape) - 1 not in reduced_axes(op)
        return keeps_channels and op.inputs[0].dtype == "int8" and _depth(op.inputs[0]) == depth
    channel_wise = op.kind in ("DEPTHWISE_CONV_2D", *POOLS)
    return channel_wise and _depth(op.inputs[0]) == _depth(op.outputs[0]) == depth


def _seen_alike(op: Op, values: np.ndarray) -> np.ndarray:
    """Mark the constant channels that look the same from every position. Padding shows, unless it is equal."""
    padded = op.kind != "FULLY_CONNECTED" and any(axis.is_padded for axis in window_axes(op))
    return values == op.inputs[0].zero_point if padded else ~np.isnan(values)


def _by_channel(op: Op, depth: int) -> np.ndarray:
    """Return the weights as [output, position, input channel]."""
    return op.inputs[1].values.reshape(op.inputs[1].shape[0], -1, depth)


def _fold_constants(flow: _Flow) -> None:
    least, most = rescale_of(flow.producer, Fused.of(flow.producer).activation).output_range.T
    constants = {flow.producer.outputs[0]: np.where(least == most, least, np.nan)}  # NaN: the channel varies
    for op in flow.channel_wise:
        values = constants[op.inputs[0]]
        if op.kind == "DEPTHWISE_CONV_2D":
            rescale, known = rescale_of(op, Fused.of(op).activation), _seen_alike(op, values)
            inputs = np.where(known, values - op.inputs[0].zero_point, 0).astype(np.int64)
            sums = rescale.bias + inputs * filters_of(op).sum((1, 2, 3), dtype=np.int64)
            least, most = rescale.output_range.T
            values = np.where(known | (least == most), rescale.apply(sums[:, None])[:, 0], np.nan)
        elif op.kind == "MEAN":  # It changes the scale, so only zero is sure to stay the same.
            values = np.where(values == op.inputs[0].zero_point, op.outputs[0].zero_point, np.nan)
        elif op.kind in POOLS and Fused.of(op).activation is not Activation.NONE:
            values = np.full_like(values, np.nan)
        constants[op.outputs[0]] = values

    for op in flow.readers:
        values, bias = constants[op.inputs[0]], op.optional(2)
        known, weights = _seen_alike(op, values), _by_channel(op, len(values))
        inputs = (values[known] - op.inputs[0].zero_point).astype(np.int64)
        folded = weights[:, :, known].sum(1, dtype=np.int64) @ inputs
        if known.any() and (bias or not folded.any()):
            op.inputs[1] = replace(op.inputs[1], data=np.where(known, 0, weights).reshape(op.inputs[1].shape))
            if bias:
                op.inputs[2] = replace(bias, data=bias.values.ravel() + folded)


def _drop_unread(flow: _Flow) -> None:
    depth = _depth(flow.producer.outputs[0])
    read = np.zeros(depth, bool)
    for op in flow.readers:
        read |= _by_channel(op, depth).any((0, 1))
    count = max(round_up(int(read.sum()), _GROUP), _GROUP)
    if count >= depth:
        return
    kept = np.sort(np.argsort(~read, kind="stable")[:count])

    for op in flow.readers:
        weights = op.inputs[1]
        shape = (*weights.shape[:-1], _depth(weights) // depth * count)
        op.inputs[1] = replace(weights, shape=shape, data=_by_channel(op, depth)[:, :, kept].reshape(shape))
    for op in (flow.producer, *flow.channel_wise):
        output = op.outputs[0]
        output.elements = np.arange(output.size, dtype=np.int32).reshape(-1, depth)[:, kept].ravel()
        output.shape = (*output.shape[:-1], _depth(output) // depth * count)
        if op.kind == "RESHAPE":
            op.inputs[1:] = [shape_vector(output)]
        elif op is flow.producer or op.kind == "DEPTHWISE_CONV_2D":
            op.inputs[1] = _taken(op.inputs[1], kept, axis=0 if op is flow.producer else 3)
            if bias := op.optional(2):
                op.inputs[2] = replace(bias, shape=(count,), data=bias.values.ravel()[kept])


def _taken(weights: Tensor, kept: np.ndarray, axis: int) -> Tensor:
    data, quantization = weights.values.take(kept, axis), weights.quantization
    if quantization and len(quantization.scales) > 1:
        quantization = replace(
            quantization, scales=tuple(quantization.scales[i] for i in kept), zero_points=(0,) * len(kept)
        )
    return replace(weights, shape=data.shape, data=data, quantization=quantization)
