"""Comparisons, operators on their results, and Where."""

import numpy as np

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import binary, number, plus
from nnbake.importers.onnx.values import Constant, Value, View, with_rank
from nnbake.ir.ops.operator import require

_BINARY = {
    "Equal": "EQUAL",
    "Less": "LESS",
    "LessOrEqual": "LESS_EQUAL",
    "Greater": "GREATER",
    "GreaterOrEqual": "GREATER_EQUAL",
    "And": "LOGICAL_AND",
    "Or": "LOGICAL_OR",
}
_SWAMPS = -1e9


def _binary(node: Node) -> Value:
    a, b = node.input(0), node.input(1)
    require(a.dtype not in ("int8", "uint8", "int16"), f"it computes on {a.dtype}, which is not supported")
    return binary(node, _BINARY[node.kind], a, b)


def _where(node: Node) -> Value:
    condition, chosen, other = operands = [node.input(position) for position in range(3)]
    require("float" in chosen.dtype, f"it chooses among {chosen.dtype}, and only float is supported")
    if isinstance(condition, Constant) and _is_mask(chosen, other):
        # This is an attention mask. As a sum it needs no tensor of bool, and can be quantized.
        mask = np.where(condition.array, *(x.array if isinstance(x, Constant) else 0 for x in (chosen, other)))
        return plus(node, other if isinstance(chosen, Constant) else chosen, number(mask))
    rank = max(len(x.shape) for x in operands)
    operands = [with_rank(x, rank) for x in operands]
    layout = max((x for x in operands if isinstance(x, View)), key=lambda view: view.tensor.size).layout()
    return View.of(node.emit("SELECT_V2", *(node.tensor(x, layout) for x in operands)), layout)


def _is_mask(*sides: Value) -> bool:
    """Say whether one side is a constant so far below zero that adding the other to it would hardly change it."""
    return any(isinstance(side, Constant) and bool((side.array <= _SWAMPS).all()) for side in sides)


IMPORTERS: dict[str, Importer] = {
    **dict.fromkeys(_BINARY, _binary),
    "Not": lambda node: node.elementwise("LOGICAL_NOT", node.input(0)),
    "IsNaN": lambda node: binary(node, "NOT_EQUAL", node.input(0), node.input(0)),
    "Where": _where,
}
