"""Evening out the sizes of a layer's channels, which must all share one scale.

A channel that is far smaller than the largest uses few of the 256 steps. Its weights are multiplied by a gain, and
those that read it are divided by the same. Rectifiers and pools pass a gain through, so the model computes the same.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from nnbake.importers.builder import floats
from nnbake.importers.folding import is_float_constant
from nnbake.ir import Activation, Fused, Graph, Op, Tensor
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.ir.ops.pooling import POOLS
from nnbake.ir.ops.reductions import reduced_axes
from nnbake.ir.ops.reshapes import RESHAPES
from nnbake.ir.ops.weighted import bias_of
from nnbake.quantize.observing import channel_peaks
from nnbake.quantize.rules import FLOAT, reals, rule_of
from nnbake.quantize.running import Feed, values_of
from nnbake.quantize.weights import has_few_values, symmetric, weight_scales

_EVENING = 0.5  # A gain is the shortfall to this power. All of it would leave too few steps for the readers' weights.
_GREATEST_GAIN = 4
_SAMPLES = 100  # More take longer, and give much the same gains.
_SPREADS = 3  # New samples may pass a channel's peak by so many deviations of the samples' peaks.


@dataclass(frozen=True)
class _Link:
    """A layer's channels reach only these readers, and nothing on the way mixes or bounds them."""

    writer: Op
    readers: list[Op]


def equalize(graph: Graph, feed: Feed, counted: np.ndarray) -> None:
    """Change the float graph's weights. Only the `counted` samples set the gains."""
    feed, counted = feed.first(_SAMPLES), counted[:_SAMPLES]
    if links := _links(graph):
        peaks = values_of(graph, feed, [link.writer.outputs[0] for link in links], channel_peaks)
        for link, by_sample in zip(links, (each[counted].astype(float) for each in peaks), strict=True):
            if np.isfinite(by_sample).all():
                sizes = by_sample.max(axis=0) + _SPREADS * by_sample.std(axis=0)
                shortfalls = np.divide(sizes.max(), sizes, out=np.ones_like(sizes), where=sizes > 0)
                _give_gains(link, np.minimum(shortfalls**_EVENING, _GREATEST_GAIN))


def _links(graph: Graph) -> list[_Link]:
    consumers, uses = graph.consumers(), Counter(tensor for op in graph.ops for tensor in op.inputs)
    outputs = set(graph.outputs)

    def can_change(op: Op) -> bool:
        """Weights that unrolled steps share are left alone."""
        if op.kind not in (*CONVOLUTIONS, "FULLY_CONNECTED") or not all(map(is_float_constant, reals(op.inputs[1:]))):
            return False
        return op.inputs[1].dtype == FLOAT and uses[op.inputs[1]] == 1

    links = []
    for writer in (op for op in graph.ops if can_change(op) and _passes_gains(op)):
        depth, tensors, readers = writer.outputs[0].shape[-1], list(writer.outputs), []
        for tensor in tensors:  # The list grows meanwhile.
            for op in consumers[tensor]:
                if _keeps_channels(op, depth):
                    tensors += op.outputs
                else:
                    readers.append(op)
        if outputs.isdisjoint(tensors) and all(can_change(op) and _can_undo_gains(op, depth) for op in readers):
            links.append(_Link(writer, readers))
    return links


def _give_gains(link: _Link, gains: np.ndarray) -> None:
    writer = link.writer
    writer.inputs[1] = _scaled(writer.inputs[1], gains, _output_axis(writer))
    if bias := bias_of(writer):
        writer.inputs[2] = _scaled(bias, gains, -1)
    for reader in link.readers:
        # A depthwise convolution has each channel's filters side by side. A dense layer may read many pixels.
        spread = np.repeat if reader.kind == "DEPTHWISE_CONV_2D" else np.tile
        weights = reader.inputs[1]
        reader.inputs[1] = _scaled(weights, spread(1 / gains, weights.shape[-1] // len(gains)), -1)


def _output_axis(op: Op) -> int:
    return rule_of(op).weight_axis or 0


def _scaled(tensor: Tensor, factors: np.ndarray, axis: int) -> Tensor:
    return floats(tensor.name, np.moveaxis(np.moveaxis(tensor.values, axis, -1) * factors, -1, axis))


def _passes_gains(op: Op) -> bool:
    return Fused.of(op).activation in (Activation.NONE, Activation.RELU)


def _keeps_channels(op: Op, depth: int) -> bool:
    """Element i of its output then comes from channel i % depth alone, and is multiplied by that channel's gain."""
    if op.kind in RESHAPES or op.kind in ("RELU", "LEAKY_RELU"):
        return True
    if op.inputs[0].shape[-1:] != (depth,):
        return False
    if op.kind == "MEAN":
        return op.inputs[1].constant and len(op.inputs[0].shape) - 1 not in reduced_axes(op)
    if op.kind == "PAD":
        return op.outputs[0].shape[-1] == depth
    return op.kind in POOLS and _passes_gains(op)


def _can_undo_gains(op: Op, depth: int) -> bool:
    """A depthwise filter's scale takes up the gain. In any other layer the int8 weights change."""
    weights = op.inputs[1]
    if op.kind == "DEPTHWISE_CONV_2D":
        return op.inputs[0].shape[-1] == depth
    is_grouped = op.kind == "CONV_2D" and op.inputs[0].shape[-1] != weights.shape[-1]
    if is_grouped or weights.shape[-1] % depth or not np.isfinite(weights.values).all():
        return False
    scales = weight_scales(weights, 0, np.zeros(weights.shape[0]), input_scale=1)
    return not has_few_values(symmetric(weights.name, weights.values, "int8", scales).values)
