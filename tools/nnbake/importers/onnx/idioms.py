"""Groups of nodes that exporters write for one function. Each is recognised at its last node.

The nodes before that one are imported as usual, or refused, and are dropped when nothing reads their results.
"""

import math
from itertools import pairwise, permutations

import numpy as np

from nnbake.importers.onnx.library import onnx
from nnbake.importers.onnx.node import Node
from nnbake.importers.onnx.ops.arithmetic import scaled
from nnbake.importers.onnx.ops.slices import gathered, part_of_split
from nnbake.importers.onnx.scope import Scope
from nnbake.importers.onnx.values import Constant, Value, View

_SOFTPLUS_IS_LINEAR = 15  # Above this, softplus(x) and x are the same float32.


def recognise(node: Node, proto: onnx.NodeProto, scope: Scope) -> Value | None:
    if node.kind == "Mul":
        return _gated_activation(node, proto, scope)
    if node.kind == "Where" and len(proto.input) == 3:
        return _needless_guard(scope, *proto.input)
    if node.kind == "Gather" and len(proto.input) == 2 and not any(entry.i for entry in proto.attribute):
        return _keras_embedding(node, scope, *proto.input)
    if node.kind == "SequenceAt" and len(proto.input) == 2:
        return _split_through_a_sequence(node, scope, *proto.input)
    return None


def _gated_activation(node: Node, proto: onnx.NodeProto, scope: Scope) -> Value | None:
    """Before GELU and HardSwish were operators, each was written as x times a function of x, in some order."""
    nested = [name for factor in proto.input for name in _inputs(scope, factor, "Mul")]
    for gate in (*proto.input, *nested):
        if not (found := _gelu_gate(scope, gate) or _hard_swish_gate(scope, gate)):
            continue
        kind, x, gain = found
        factors = [
            name for factor in proto.input for name in (factor != x and _inputs(scope, factor, "Mul")) or [factor]
        ]
        numbers = [number for name in factors if (number := _number(scope, name)) is not None]
        source = scope.values.get(x)
        if isinstance(source, View) and {x, gate} <= set(factors) and len(numbers) == len(factors) - 2:
            return scaled(node, node.elementwise(kind, source), gain * math.prod(numbers))
    return None


def _gelu_gate(scope: Scope, name: str) -> tuple[str, str, float] | None:
    """x * (1 + erf(x / sqrt(2))) is twice GELU."""
    for x in _inputs(scope, _beside(scope, name, "Add", 1), "Erf"):
        factor = 1.0
        for _ in range(3):  # TensorFlow negates x twice.
            x, further = _multiple(scope, x)
            factor *= further
            if math.isclose(factor, math.sqrt(0.5), rel_tol=1e-6):
                return "GELU", x, 2
    return None


def _multiple(scope: Scope, name: str) -> tuple[str, float]:
    """Return what the name is a multiple of, and the factor."""
    for x in _inputs(scope, name, "Neg"):
        return x, -1
    for x, other in permutations(_inputs(scope, name, "Mul"), 2):
        if factor := _number(scope, other):
            return x, factor
    for x, other in pairwise(_inputs(scope, name, "Div")):
        if divisor := _number(scope, other):
            return x, 1 / divisor
    return name, 1


def _hard_swish_gate(scope: Scope, name: str) -> tuple[str, str, float] | None:
    for x in _inputs(scope, name, "HardSigmoid"):
        given = {entry.name: entry.f for entry in scope.producers[name].attribute}
        if math.isclose(given.get("alpha", 0.2), 1 / 6, rel_tol=1e-6) and given.get("beta", 0.5) == 0.5:
            return "HARD_SWISH", x, 1
    clip = _inputs(scope, name, "Clip")
    if (
        len(clip) == 3
        and _is(scope, clip[1], 0)
        and _is(scope, clip[2], 6)
        and (x := _beside(scope, clip[0], "Add", 3))
    ):
        return "HARD_SWISH", x, 6
    return None


def _needless_guard(scope: Scope, condition: str, guarded: str, usual: str) -> Value | None:
    """PyTorch guards softplus against overflow, and attention against the NaN of a row that is wholly masked."""
    result, comparison = scope.values.get(usual), _inputs(scope, condition, "Greater")
    if not isinstance(result, View):
        return None
    if len(comparison) == 2 and _inputs(scope, usual, "Softplus") == comparison[:1] == [guarded]:
        return result if (_number(scope, comparison[1]) or 0) >= _SOFTPLUS_IS_LINEAR else None
    if _inputs(scope, condition, "IsNaN") == [usual] and _is(scope, guarded, 0):
        for scores in _inputs(scope, usual, "Softmax"):
            terms = [scope.values.get(name) for name in _inputs(scope, scores, "Add")]
            masks = [np.atleast_1d(term.array) for term in terms if isinstance(term, Constant)]
            return None if any(np.isneginf(mask).all(-1).any() for mask in masks) else result
    return None


def _split_through_a_sequence(node: Node, scope: Scope, sequence: str, index: str) -> Value | None:
    """PyTorch writes split, chunk and unbind so when a shape is dynamic."""
    inputs = [scope.values.get(name) for name in _inputs(scope, sequence, "SplitToSequence") if name]
    position = _number(scope, index)
    node.inputs = [value for value in inputs if isinstance(value, Value)]
    if position is None or not inputs or len(node.inputs) < len(inputs):
        return None
    node.attributes = {entry.name: entry.i for entry in scope.producers[sequence].attribute}
    return part_of_split(node, int(position))


def _keras_embedding(node: Node, scope: Scope, table_name: str, indices_name: str) -> Value | None:
    """Keras 3 adds the table's length to negative indices, which is what Gather means by them anyway."""
    table = scope.values.get(table_name)
    if not isinstance(table, Constant) or not table.shape:
        return None
    condition, wrapped, plain = _choice(scope, indices_name)
    indices, comparison = scope.values.get(plain), _inputs(scope, condition, "Less")
    compares = len(comparison) == 2 and plain in (comparison[0], *_inputs(scope, comparison[0], "Cast"))
    wraps = _beside(scope, wrapped, "Add", table.shape[0]) == plain
    if isinstance(indices, View) and compares and _is(scope, comparison[1], 0) and wraps:
        node.inputs = [table, indices]
        return gathered(node)
    return None


def _choice(scope: Scope, name: str) -> list[str]:
    """Return the inputs of a Where, which tf2onnx may write as cast(c) * a + b * cast(not c)."""
    if len(where := _inputs(scope, name, "Where")) == 3:
        return where
    factors = [factor for term in _inputs(scope, name, "Add") for factor in _inputs(scope, term, "Mul")]
    if len(factors) == 4:
        condition, opposite = (_inputs(scope, factor, "Cast") for factor in factors[::3])
        if len(condition) == len(opposite) == 1 and _inputs(scope, opposite[0], "Not") == condition:
            return [*condition, *factors[1:3]]
    return [""] * 3


def _inputs(scope: Scope, name: str, kind: str) -> list[str]:
    """Return the inputs of the node that wrote the name, if it is of this kind."""
    producer = scope.producers.get(name)
    return list(producer.input) if producer and producer.op_type == kind else []


def _beside(scope: Scope, name: str, kind: str, number: float) -> str:
    """Return x if the name stands for `x kind number` or `number kind x`, and else no name."""
    return next((x for x, other in permutations(_inputs(scope, name, kind), 2) if _is(scope, other, number)), "")


def _number(scope: Scope, name: str) -> float | None:
    value = scope.values.get(name)
    return float(value.array.item()) if isinstance(value, Constant) and value.shape in ((), (1,)) else None


def _is(scope: Scope, name: str, number: float) -> bool:
    found = _number(scope, name)
    return found is not None and math.isclose(found, number, rel_tol=1e-6)
