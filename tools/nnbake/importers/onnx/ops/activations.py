"""Functions of one element, and softmax. Those that TFLite lacks are written with others."""

import math
from functools import partial

import numpy as np

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import binary, number, plus, scaled, times
from nnbake.importers.onnx.values import Value, View

_SAME = {
    "Abs": "ABS",
    "Ceil": "CEIL",
    "Cos": "COS",
    "Exp": "EXP",
    "Floor": "FLOOR",
    "HardSwish": "HARD_SWISH",
    "Log": "LOG",
    "Neg": "NEG",
    "Relu": "RELU",
    "Round": "ROUND",
    "Sigmoid": "LOGISTIC",
    "Sign": "SIGN",
    "Sin": "SIN",
    "Sqrt": "SQRT",
    "Tanh": "TANH",
}
_CLIPS: dict[tuple[float, float], str] = {(0, math.inf): "RELU", (0, 6): "RELU6", (-1, 1): "RELU_N1_TO_1"}
_SELU_ALPHA, _SELU_GAMMA = 1.6732632423543772, 1.0507009873554805
# erf(x) is tanh of an odd polynomial with these coefficients, highest first. They are a fit, good to 1e-6.
_ERF_COEFFICIENTS = (-2.81602312e-06, 6.80528345e-05, -0.000562667981, -0.000262957066, 0.102802019, 1.12837554)
_ERF_IS_ONE = 4.0


def _same(node: Node) -> Value:
    return node.elementwise(_SAME[node.kind], node.input(0))


def _clip(node: Node) -> Value:
    low, high = (np.asarray(node.setting(*bound)).item() for bound in (("min", 1, -math.inf), ("max", 2, math.inf)))
    return _clipped(node, node.input(0), low, high)


def _clipped(node: Node, x: Value, low: float, high: float) -> Value:
    largest = float(np.finfo(np.float32).max)  # Exporters write this for "no bound".
    if kind := _CLIPS.get((low, high if high < largest else math.inf)):
        return node.elementwise(kind, x)
    if low > -largest:
        x = node.elementwise("RELU", x) if low == 0 else binary(node, "MAXIMUM", x, number(low))
    return binary(node, "MINIMUM", x, number(high)) if high < largest else x


def _hard_sigmoid(node: Node) -> Value:
    alpha, beta = node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5)
    return node.elementwise("RELU_0_TO_1", plus(node, scaled(node, node.input(0), alpha), number(beta)))


def _elu(node: Node, alpha: float, gain: float = 1) -> Value:
    """TFLite's ELU has an alpha of 1. Scaling it by alpha scales its linear side too, which a RELU makes up for."""
    x = node.input(0)
    curve = scaled(node, node.elementwise("ELU", x), gain * alpha)
    return curve if alpha == 1 else plus(node, curve, scaled(node, node.elementwise("RELU", x), gain * (1 - alpha)))


def _prelu(node: Node) -> Value:
    x, slope = node.input(0), node.input(1)
    if not isinstance(slope, View) and slope.array.size == 1:
        return node.elementwise("LEAKY_RELU", x, alpha=float(np.float32(slope.array.item())))
    return binary(node, "PRELU", x, slope)


def _softplus(node: Node) -> Value:
    """As relu(x) + log(1 + exp(-|x|)), nothing overflows."""
    x = node.input(0)
    decay = node.elementwise("EXP", node.elementwise("NEG", node.elementwise("ABS", x)))
    return plus(node, node.elementwise("RELU", x), node.elementwise("LOG", plus(node, decay, number(1))))


def _erf(node: Node) -> Value:
    x = _clipped(node, node.input(0), -_ERF_IS_ONE, _ERF_IS_ONE)
    square = node.elementwise("SQUARE", x)
    polynomial: Value = number(_ERF_COEFFICIENTS[0])
    for coefficient in _ERF_COEFFICIENTS[1:]:
        polynomial = plus(node, times(node, polynomial, square), number(coefficient))
    return node.elementwise("TANH", times(node, polynomial, x))


def _softmax(kind: str, node: Node) -> Value:
    x = node.input(0)
    axis = node.axis(-1 if node.opset >= 13 else 1)
    # Before opset 13, it ran over all the axes from `axis` on.
    rows = node.view(x if node.opset >= 13 else x.reshaped((*x.shape[:axis], math.prod(x.shape[axis:]))))
    layout = (*(other for other in rows.layout() if other != axis), axis)
    return View.of(node.emit(kind, node.tensor(rows, layout)), layout).reshaped(x.shape)


IMPORTERS: dict[str, Importer] = {
    **dict.fromkeys(_SAME, _same),
    "Clip": _clip,
    "HardSigmoid": _hard_sigmoid,
    "Elu": lambda node: _elu(node, node.attributes.get("alpha", 1)),
    "Selu": lambda node: _elu(
        node, node.attributes.get("alpha", _SELU_ALPHA), node.attributes.get("gamma", _SELU_GAMMA)
    ),
    "LeakyRelu": lambda node: node.elementwise("LEAKY_RELU", node.input(0), alpha=node.attributes.get("alpha", 0.01)),
    "PRelu": _prelu,
    "Gelu": lambda node: node.elementwise(
        "GELU", node.input(0), approximate=node.attributes.get("approximate") == "tanh"
    ),
    "Softplus": _softplus,
    "Erf": _erf,
    "Softmax": partial(_softmax, "SOFTMAX"),
    "LogSoftmax": partial(_softmax, "LOG_SOFTMAX"),
}
