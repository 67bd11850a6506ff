"""Pad, and the padding that convolutions and pools need where TFLite's two rules do not give it."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import number
from nnbake.importers.onnx.ops.slices import sliced, taken
from nnbake.importers.onnx.values import Value, View
from nnbake.ir.ops.movement import check_size
from nnbake.ir.ops.operator import require
from nnbake.ir.ops.padding import Mirror
from nnbake.ir.ops.windows import Pair


def padded(node: Node, x: Value, margins: Mapping[int, Pair], mode: str = "constant", fill: float = 0) -> Value:
    """Add cells before and after these axes, in one of ONNX's modes."""
    require(mode in ("constant", "reflect", "edge", "wrap"), f"the mode '{mode}' is not supported")
    margins = {axis: pair for axis, pair in margins.items() if any(pair)}
    if not margins:
        return x
    check_size(length + sum(margins.get(axis, ())) for axis, length in enumerate(x.shape))
    mirrors = mode == "reflect" and all(max(pair) < x.shape[axis] for axis, pair in margins.items())
    repeats_once = mode == "edge" and max(map(max, margins.values())) == 1
    if mode != "constant" and not mirrors and not repeats_once:
        for axis, pair in margins.items():
            x = taken(node, x, np.pad(np.arange(x.shape[axis]), pair, mode), axis)  # type: ignore[call-overload]
        return x
    layout = node.view(x).layout()
    source = node.tensor(x, layout)
    amounts = [(0, 0) if axis is None else margins.get(axis, (0, 0)) for axis in layout]
    if mode != "constant":
        result = node.emit("MIRROR_PAD", source, amounts, mode=Mirror.REFLECT if mirrors else Mirror.SYMMETRIC)
    else:
        require(source.dtype == "float32", f"it pads {source.dtype}, and only float is supported")
        value = [node.stored(number(fill))] if fill else []
        result = node.emit("PADV2" if fill else "PAD", source, amounts, *value)
    return View.of(result, layout)


def _pad(node: Node) -> Value:
    x, amounts = node.input(0), node.setting("pads", 1)
    axes = normalize_axis_tuple(node.setting("axes", 3) or range(len(x.shape)), len(x.shape))
    pairs = dict(zip(axes, zip(amounts[: len(axes)], amounts[len(axes) :], strict=True), strict=True))
    kept = {axis: range(max(-before, 0), x.shape[axis] + min(after, 0)) for axis, (before, after) in pairs.items()}
    added = {axis: (max(before, 0), max(after, 0)) for axis, (before, after) in pairs.items()}
    fill = np.asarray(node.setting("value", 2) or 0).item()
    return padded(node, sliced(node, x, kept), added, node.attributes.get("mode", "constant"), fill)


IMPORTERS: dict[str, Importer] = {"Pad": _pad}
