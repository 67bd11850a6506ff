"""Resize and Upsample, to the nearest pixel or linearly.

ONNX has many rules for where an output pixel lies in the input. The positions are worked out, and one of TFLite's three
rules is used if it gives the same. Otherwise the pixels are gathered.
"""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import number, plus, times
from nnbake.importers.onnx.ops.slices import taken
from nnbake.importers.onnx.values import Layout, Value, View
from nnbake.ir import ABSENT, Op, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.movement import check_size
from nnbake.ir.ops.operator import require
from nnbake.ir.ops.resize import ResizeAttributes

_RULES = ResizeAttributes(), ResizeAttributes(half_pixel_centers=True), ResizeAttributes(align_corners=True)
_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _resize(node: Node) -> Value:
    x, mode = node.input(0), node.attributes.get("mode", "nearest")
    require(mode in ("nearest", "linear"), f"the mode '{mode}' is not supported, only 'nearest' and 'linear'")
    positions = _source_positions(node)
    if mode == "nearest":
        rounding = _ROUNDINGS[node.attributes.get("nearest_mode", "round_prefer_floor" if node.opset > 10 else "floor")]
        positions = {axis: rounding(along) for axis, along in positions.items()}
    positions = {axis: np.clip(along, 0, x.shape[axis] - 1) for axis, along in positions.items()}
    positions = {axis: along for axis, along in positions.items() if not np.array_equal(along, range(x.shape[axis]))}
    if positions and (result := _by_a_rule(node, positions, mode)):
        return result
    for axis, along in positions.items():
        below, above = np.floor(along).astype(int), np.ceil(along).astype(int)
        if np.array_equal(below, above):
            x = taken(node, x, below, axis)
        else:
            share = (along - below).reshape(-1, *[1] * (len(x.shape) - axis - 1))
            lower, upper = taken(node, x, below, axis), taken(node, x, above, axis)
            x = plus(node, times(node, lower, number(1 - share)), times(node, upper, number(share)))
    return x


def _source_positions(node: Node) -> dict[int, np.ndarray]:
    """Return where each output cell lies in the input, along each axis that is resized."""
    shape, old_form = node.input(0).shape, node.opset < 11
    axes = normalize_axis_tuple(node.attributes.get("axes") or range(len(shape)), len(shape))
    require(node.attributes.get("keep_aspect_ratio_policy", "stretch") == "stretch", "it must not keep aspect ratios")
    lengths = np.array([shape[axis] for axis in axes], np.float32)
    if sizes := node.setting("sizes", 3):
        scales = np.array(sizes, np.float32) / lengths
    else:
        scales = np.array(node.setting("scales", 1 if old_form else 2), np.float32)
        sizes = [int(size) for size in scales * lengths]
    require(min(sizes) > 0, "its output is empty")
    require(not node.attributes.get("antialias") or min(scales) >= 1, "antialiasing is not supported")
    check_size(sizes)
    rule = node.attributes.get("coordinate_transformation_mode", "asymmetric" if old_form else "half_pixel")
    return {axis: _mapped(rule, shape[axis], *new) for axis, *new in zip(axes, sizes, scales, strict=True)}


def _mapped(rule: str, old: int, new: int, scale: np.float32) -> np.ndarray:
    """The arithmetic is in float32, as in onnxruntime, since it decides ties between two nearest pixels."""
    cells = np.arange(new, dtype=np.float32)
    centred = (cells + 0.5) / scale - 0.5
    rules = {
        "asymmetric": cells / scale,
        "half_pixel": centred,
        "pytorch_half_pixel": centred if new > 1 else cells,
        "half_pixel_symmetric": centred + old / 2 * (1 - new / (scale * old)),
        "tf_half_pixel_for_nn": (cells + 0.5) / scale,
        "align_corners": cells * (old - 1) / max(new - 1, 1),
    }
    require(rule in rules, f"the transformation '{rule}' is not supported")
    return rules[rule]


def _by_a_rule(node: Node, positions: dict[int, np.ndarray], mode: str) -> Value | None:
    x = node.view(node.input(0))
    layout = _image_layout(x, list(positions))
    if layout is None:
        return None
    for rule in _RULES:
        if all(_follows(rule, mode, x.shape[axis], along) for axis, along in positions.items()):
            image = node.tensor(x, layout)
            size = [
                len(positions[axis]) if axis in positions else image.shape[place] for place, axis in enumerate(layout)
            ]
            kind = "RESIZE_NEAREST_NEIGHBOR" if mode == "nearest" else "RESIZE_BILINEAR"
            return View.of(node.emit(kind, image, size[1:3], **asdict(rule)), layout)
    return None


def _image_layout(x: View, resized: list[int]) -> Layout | None:
    """Return a layout of four axes that has the resized ones in the middle, if there is one."""
    last = len(x.shape) - 1
    choices: list[Layout] = [(0, 2, 3, 1), (0, 1, 2, 3)] if last == 3 else [(0, None, 2, 1), (0, None, 1, 2)]
    fitting = [layout for layout in choices if last in (2, 3) and set(resized) <= set(layout[1:3])]
    return next(iter(fitting), None)


def _follows(rule: ResizeAttributes, mode: str, old: int, positions: np.ndarray) -> bool:
    new = len(positions)
    if mode == "nearest":
        size = Tensor("size", (2,), "int32", data=np.array([new, 1], np.int32))
        op = Op("RESIZE_NEAREST_NEIGHBOR", [ABSENT, size], [], rule)
        move = OPERATORS[op.kind].move
        assert move
        return np.array_equal(move(op, [np.arange(old).reshape(1, old, 1, 1)])[0].ravel(), positions)
    span, new_span = rule.extents(old, new)
    centre = 0.5 if rule.half_pixel_centers else 0
    theirs = np.clip((np.arange(new) + centre) * span / new_span - centre, 0, old - 1)
    return bool(np.allclose(theirs, positions, rtol=1e-6, atol=1e-6))


IMPORTERS: dict[str, Importer] = dict.fromkeys(("Resize", "Upsample"), _resize)
