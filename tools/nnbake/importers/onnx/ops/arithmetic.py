"""Arithmetic on two or more values, element by element, with broadcasting."""

import math
from functools import partial, reduce

import numpy as np
from numpy.typing import ArrayLike

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.values import Constant, Value, View, unfolded, with_rank
from nnbake.ir.ops.operator import require

_COMMUTATIVE = ("ADD", "MUL", "MAXIMUM", "MINIMUM")


def number(values: ArrayLike) -> Constant:
    return Constant(np.asarray(values, np.float32))


def binary(node: Node, kind: str, a: Value, b: Value) -> Value:
    """Apply the operator in the layout of the larger operand, so that at most the other has to be moved."""
    if isinstance(a, Constant) and kind in _COMMUTATIVE:
        a, b = b, a
    shape = np.broadcast_shapes(a.shape, b.shape)
    a, b = with_rank(a, len(shape)), with_rank(b, len(shape))
    if isinstance(b, Constant) and b.array.size == 1:
        return node.elementwise(kind, a, node.stored(b, (1,)))
    if isinstance(a, View) and isinstance(b, View) and (a.shape, a.runs) == (b.shape, b.runs):
        return node.elementwise(kind, a, node.stored(View.of(b.tensor), a.tensor.shape))
    lead = node.view(max(a, b, key=_claim_to_lead))
    if lead.shape == shape:
        factors = lead.factors()
        a, b, lead = unfolded(a, factors), unfolded(b, factors), node.view(unfolded(lead, factors))
    layout = lead.layout()
    return View.of(node.emit(kind, node.tensor(a, layout), node.tensor(b, layout)), layout).reshaped(shape)


def _claim_to_lead(value: Value) -> tuple[bool, int, bool]:
    """Of two views of one size, the one in another order than ONNX's is likely to be in the order that is wanted."""
    return isinstance(value, View), math.prod(value.shape), isinstance(value, View) and len(value.runs) > 1


def scaled(node: Node, x: Value, factor: float) -> Value:
    return x if math.isclose(factor, 1, rel_tol=1e-7) else times(node, x, number(factor))


def times(node: Node, a: Value, b: Value) -> Value:
    return _unless_neutral(node, "MUL", a, b, 1)


def plus(node: Node, a: Value, b: Value) -> Value:
    return _unless_neutral(node, "ADD", a, b, 0)


def _unless_neutral(node: Node, kind: str, a: Value, b: Value, neutral: float) -> Value:
    if isinstance(a, Constant) and isinstance(b, Constant):
        return Constant(a.array * b.array if kind == "MUL" else a.array + b.array)
    for x, other in ((a, b), (b, a)):
        unchanged = isinstance(other, Constant) and (other.array == neutral).all()
        if unchanged and np.broadcast_shapes(a.shape, b.shape) == x.shape:
            return x
    return binary(node, kind, a, b)


def _subtract(node: Node) -> Value:
    a, b = node.input(0), node.input(1)
    if isinstance(b, Constant) and not b.grid:  # An addition can be folded into the layer before it.
        return plus(node, a, Constant(-b.array))
    return binary(node, "SUB", a, b)


def _divide(node: Node) -> Value:
    a, b = node.input(0), node.input(1)
    require("int" not in a.dtype, f"it computes on {a.dtype}, and only float is supported")
    if isinstance(b, Constant) and np.isfinite(inverse := 1 / b.array.astype(np.float32)).all():
        return times(node, a, Constant(np.asarray(inverse)))
    return binary(node, "DIV", a, b)


def _power(node: Node) -> Value:
    base, exponent = node.input(0), node.input(1)
    if isinstance(exponent, Constant):
        if exponent.array.size == 1 and len(exponent.shape) <= len(base.shape):
            return power(node, base, float(exponent.array.item()))
        exponent = number(exponent.array)
    return binary(node, "POW", base, exponent)


def power(node: Node, x: Value, exponent: float) -> Value:
    """The usual exponents have faster operators than POW."""
    if kind := {0.5: "SQRT", -0.5: "RSQRT", 2.0: "SQUARE"}.get(exponent):
        return node.elementwise(kind, x)
    if exponent == -1:
        return binary(node, "DIV", number(1), x)
    if exponent in (1, 3, 4):
        return reduce(partial(binary, node, "MUL"), [x] * int(exponent))
    return binary(node, "POW", x, number(exponent))


def _chain(kind: str, node: Node) -> Value:
    return reduce(partial(binary, node, kind), map(node.input, range(len(node.inputs))))


IMPORTERS: dict[str, Importer] = {
    "Add": lambda node: plus(node, node.input(0), node.input(1)),
    "Sub": _subtract,
    "Mul": lambda node: times(node, node.input(0), node.input(1)),
    "Div": _divide,
    "Reciprocal": lambda node: power(node, node.input(0), -1.0),
    "Pow": _power,
    "Max": partial(_chain, "MAXIMUM"),
    "Min": partial(_chain, "MINIMUM"),
    "Sum": partial(_chain, "ADD"),
    "Mean": lambda node: scaled(node, _chain("ADD", node), 1 / len(node.inputs)),
}
