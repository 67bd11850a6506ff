"""Operators that read or change a shape, or the order of axes. They give another view and add no operator."""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.values import Constant, Value, View, image_layout
from nnbake.ir.ops.operator import require


def _constant(node: Node) -> Value:
    ((name, value),) = node.attributes.items()
    require(name.startswith(("value_float", "value_int")) or name == "value", "it must hold plain numbers")
    return Constant(np.asarray(value, np.float32 if name.startswith("value_float") else None))


def _shape(node: Node) -> Value:
    lengths = node.input(0).shape[node.attributes.get("start") : node.attributes.get("end")]
    return Constant(np.array(lengths, np.int64))


def _dropout(node: Node) -> Value:
    training = node.setting("training_mode", 2) and node.setting("ratio", 1, 0.5)
    require(not training, "it is in training mode; export the model in evaluation mode")
    return node.input(0)


def _reshape(node: Node) -> Value:
    x, shape = node.input(0), node.setting("shape", 1)
    if not node.attributes.get("allowzero"):
        shape = [length or x.shape[axis] for axis, length in enumerate(shape)]
    known = math.prod(length for length in shape if length != -1)
    return x.reshaped([math.prod(x.shape) // known if length == -1 else length for length in shape])


def _flatten(node: Node) -> Value:
    x, axis = node.input(0), node.attributes.get("axis", 1)
    return x.reshaped((math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


def _squeeze(node: Node) -> Value:
    x, axes = node.input(0), node.setting("axes", 1)
    dropped = normalize_axis_tuple(axes, len(x.shape)) if axes else np.flatnonzero(np.equal(x.shape, 1))
    return x.reshaped([length for axis, length in enumerate(x.shape) if axis not in dropped])


def _unsqueeze(node: Node) -> Value:
    x = node.input(0)
    return x.reshaped(np.expand_dims(np.broadcast_to(0, x.shape), node.setting("axes", 1)).shape)


def _transpose(node: Node) -> Value:
    x = node.input(0)
    return node.transposed(x, node.attributes.get("perm") or range(len(x.shape))[::-1])


def _depth_to_space(node: Node) -> Value:
    x, block = node.input(0), node.attributes["blocksize"]
    batch, channels, height, width = x.shape
    depth = channels // block**2
    if node.attributes.get("mode") == "CRD":  # This is PyTorch's order, with the channel outside the block.
        x = node.transposed(x.reshaped((batch, depth, block**2, height, width)), (0, 2, 1, 3, 4)).reshaped(x.shape)
    layout = image_layout(4)
    return View.of(node.emit("DEPTH_TO_SPACE", node.tensor(x, layout), block_size=block), layout)


def _space_to_depth(node: Node) -> Value:
    block, layout = node.attributes["blocksize"], image_layout(4)
    deep = View.of(node.emit("SPACE_TO_DEPTH", node.tensor(node.input(0), layout), block_size=block), layout)
    if node.attributes.get("mode") != "CRD":
        return deep
    batch, channels, height, width = deep.shape
    blocks = deep.reshaped((batch, block**2, channels // block**2, height, width))
    return node.transposed(blocks, (0, 2, 1, 3, 4)).reshaped(deep.shape)


IMPORTERS: dict[str, Importer] = {
    "Constant": _constant,
    "Identity": lambda node: node.input(0),
    "Dropout": _dropout,
    "Shape": _shape,
    "Size": lambda node: Constant(np.array(math.prod(node.input(0).shape), np.int64)),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
}
