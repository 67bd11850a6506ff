"""Restoring a dilated convolution that the converter wrote as SPACE_TO_BATCH_ND, a plain one, BATCH_TO_SPACE_ND."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.sliding import CONVOLUTIONS, Axis
from nnbake.tflite.movement import RESHAPES, reshaping


def restore_dilation(graph: Graph) -> None:
    producers, ops = graph.producers(), []

    def before(op: Op | None) -> Op | None:
        """What makes its input, looking through one reshape."""
        earlier = producers.get(op.inputs[0]) if op and op.inputs else None
        return producers.get(earlier.inputs[0]) if earlier and earlier.kind in RESHAPES else earlier

    for op in graph.ops:
        conv = before(op) if op.kind == "BATCH_TO_SPACE_ND" else None
        spread = before(conv) if conv and conv.kind in CONVOLUTIONS else None
        ops += (conv and spread and spread.kind == "SPACE_TO_BATCH_ND" and _dilated(spread, conv, op)) or [op]
    graph.ops = ops


def _dilated(spread: Op, conv: Op, collect: Op) -> list[Op] | None:
    source, output = _image(spread.inputs[0]), _image(collect.outputs[0])
    (blocks, padding), (same_blocks, crops) = _blocks_and_margins(spread), _blocks_and_margins(collect)
    chained = (_image(spread.outputs[0]), _image(collect.inputs[0])) == (conv.inputs[0].shape, conv.outputs[0].shape)
    if not chained or blocks != same_blocks or spread.outputs[0].zero_point != conv.inputs[0].zero_point:
        return None
    axes = []
    for n, old in enumerate((conv.options.y, conv.options.x)):
        if old.stride > 1 or old.is_padded or padding[n] < crops[n]:
            return None
        axes.append(Axis(source[n + 1], output[n + 1], old.taps, 1, old.dilation * blocks[n], padding[n] - crops[n]))
    first = replace(conv.inputs[0], shape=source, index=None)
    last = replace(conv.outputs[0], shape=output, index=collect.outputs[0].index)
    options, layers = replace(conv.options, y=axes[0], x=axes[1]), spread.layers + conv.layers + collect.layers
    return [
        reshaping(spread.inputs[0], first, spread.layers),
        replace(conv, inputs=[first, *conv.inputs[1:]], outputs=[last], options=options, layers=layers),
        reshaping(last, collect.outputs[0], collect.layers),
    ]


def _image(tensor: Tensor) -> tuple[int, ...]:
    """Conv1D treats a sequence as an image of one row."""
    return tensor.shape if len(tensor.shape) != 3 else (tensor.shape[0], 1, *tensor.shape[1:])


def _blocks_and_margins(op: Op) -> tuple[list[int], list[int]]:
    """For the height and the width: the block, and what is padded or cropped at the start."""
    blocks, margins = op.inputs[1].values.ravel(), op.inputs[2].values[:, 0]
    return np.append(1, blocks)[-2:].tolist(), np.append(0, margins)[-2:].tolist()
