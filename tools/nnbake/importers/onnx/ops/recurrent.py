"""LSTM, GRU and RNN, in one direction or in both. Stacked layers are separate nodes."""

import numpy as np

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.joins import concatenated
from nnbake.importers.onnx.ops.slices import sliced
from nnbake.importers.onnx.values import Constant, Value, View
from nnbake.importers.recurrent import Cell, recur
from nnbake.ir import Tensor
from nnbake.ir.ops.operator import require

# For each of a Cell's gates, its place among ONNX's. An LSTM there has input, output, forget and candidate.
_GATES = {"LSTM": [0, 2, 3, 1], "GRU": [0, 1, 2], "RNN": [0]}
_USUAL_ACTIVATIONS = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}
_ACTIVATIONS = {"Tanh": "TANH", "Relu": "RELU", "Sigmoid": "LOGISTIC"}
_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_BIASES, _LENGTHS, _HIDDEN, _CELL, _PEEPHOLES = range(3, 8)  # positions among the inputs


def _recurrent(node: Node) -> list[Value | None]:
    batch_first = bool(node.attributes.get("layout"))
    x = node.tensor(node.input(0), (0, 1, 2) if batch_first else (1, 0, 2))
    _check_plain(node, x)
    directions = _BACKWARDS[node.attributes.get("direction", "forward")]
    needs_cell = any(node.used[2:])
    passes = []
    for direction, backwards in enumerate(directions):
        cell = _cell(node, direction)
        name = node.name if len(directions) == 1 else f"{node.name}/{'backward' if backwards else 'forward'}"
        initial = [_initial(node, place, direction, (x.shape[0], cell.units)) for place in (_HIDDEN, _CELL)]
        initial = initial[: len(cell.states)]
        passes.append(
            recur(node.target.graph, name, cell, x, backwards=backwards, initial=initial, fuse=not needs_cell)
        )

    def joined(tensors: list[Tensor | None], order: tuple[int, ...]) -> Value:
        """The directions lie side by side on the last axis, which is how the next layer takes them."""
        parts = [View.of(tensor) for tensor in tensors if tensor]
        *leading, units = parts[0].shape
        both = concatenated(node, parts, len(leading)).reshaped((*leading, len(parts), units))
        return both if batch_first else node.transposed(both, order)

    outputs = [
        ([one.sequence for one in passes], (1, 2, 0, 3)),
        ([one.last for one in passes], (1, 0, 2)),
        ([one.last_cell for one in passes], (1, 0, 2)),
    ]
    return [joined(*output) if used else None for output, used in zip(outputs, node.used, strict=False)]  # type: ignore[arg-type]


def _check_plain(node: Node, x: Tensor) -> None:
    require(x.dtype == "float32", f"it computes on {x.dtype}, and only float is supported")
    for name in ("clip", "input_forget"):
        require(not node.attributes.get(name), f"its attribute {name} is not supported")
    require(not np.any(node.setting("peepholes", _PEEPHOLES, 0)), "peepholes are not supported")
    lengths = node.setting("sequence lengths", _LENGTHS, [])
    require(all(length == x.shape[1] for length in lengths), "each sequence must have the input's full length")


def _cell(node: Node, direction: int) -> Cell:
    gates = _GATES[node.kind]

    def in_order(values: np.ndarray) -> np.ndarray:
        blocks = np.split(values.astype(np.float32), len(gates))
        return np.concatenate([blocks[gate] for gate in gates])

    weights, recurrent = (in_order(node.constant(position, "weights").array[direction]) for position in (1, 2))
    rows, units = recurrent.shape
    biases = node.constant(_BIASES, "biases").array[direction] if node.optional(_BIASES) else np.zeros(2 * rows)
    fits = (
        rows == len(gates) * units and weights.shape == (rows, node.input(0).shape[2]) and biases.shape == (2 * rows,)
    )
    require(fits and units > 0, "its weights do not match its input")
    activation, slope = _activations(node, direction)
    return Cell(
        kind=node.kind,  # type: ignore[arg-type]
        weights=weights,
        recurrent_weights=recurrent,
        bias=in_order(biases[:rows]),
        recurrent_bias=in_order(biases[rows:]),
        activation=activation,
        hard_sigmoid_slope=slope,
        reset_after=bool(node.attributes.get("linear_before_reset")),
    )


def _activations(node: Node, direction: int) -> tuple[str, float | None]:
    """Return the operator on the candidate, and the slope of the gates if they are hard sigmoids."""
    usual = _USUAL_ACTIVATIONS[node.kind]
    stated = node.attributes.get("activations", usual * 2)[direction * len(usual) :][: len(usual)]
    gate, *others = ["Sigmoid", *stated] if node.kind == "RNN" else stated
    slopes = set(node.attributes.get("activation_alpha", [0.2]))
    offsets = set(node.attributes.get("activation_beta", [0.5]))
    known_gate = gate == "Sigmoid" or (gate == "HardSigmoid" and len(slopes) == 1 and offsets == {0.5})
    known = known_gate and len(set(others)) == 1 and others[0] in _ACTIVATIONS
    require(known, f"the activations {', '.join(stated)} are not supported")
    return _ACTIVATIONS[others[0]], None if gate == "Sigmoid" else slopes.pop()


def _initial(node: Node, position: int, direction: int, shape: tuple[int, int]) -> Tensor:
    states, axis = node.optional(position), 1 if node.attributes.get("layout") else 0
    if states is None:
        return node.stored(Constant(np.zeros(shape)))
    if isinstance(states, Constant):
        return node.stored(Constant(states.array.take(direction, axis)), shape)
    return node.stored(sliced(node, states, {axis: range(direction, direction + 1)}), shape)


IMPORTERS: dict[str, Importer] = dict.fromkeys(_GATES, _recurrent)
