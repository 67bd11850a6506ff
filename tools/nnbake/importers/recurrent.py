"""Float recurrent layers from plain weights, in the forms that compile to fast code.

An ordinary LSTM is TFLite's one fused operator. Anything else has its time steps written out. Every step has the same
operators, reads the same constants and gives its tensors the same names. A quantizer that gives tensors of one name
one scale keeps the steps alike, which lets the compiler turn them back into a loop.

Sequences are (batch, steps, features) and states (batch, units). To stack layers, give one's sequence to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nnbake.importers.builder import append, append_many, floats, integers
from nnbake.ir import ABSENT, Graph, Op, Tensor
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.lstm import LSTM
from nnbake.ir.ops.slices import StridedSliceAttributes, UnpackAttributes
from nnbake.ir.ops.variables import CallOnceAttributes, VariableAttributes

_LSTM_GATES = ("input", "forget", "cell", "output")
_TIME_AXIS = 1


@dataclass(frozen=True, kw_only=True)
class Cell:
    """The weights have a block of `units` rows for each gate, in this order, and each bias has an entry for each row.

    An LSTM has input, forget, candidate and output. A GRU has the share of the state to keep, reset and candidate.
    """

    kind: Literal["LSTM", "GRU", "RNN"]
    weights: np.ndarray  # (gates * units, features)
    recurrent_weights: np.ndarray  # (gates * units, units)
    bias: np.ndarray | None = None
    recurrent_bias: np.ndarray | None = None
    activation: str | None = "TANH"  # the operator on the candidate and on an LSTM's cell, as "RELU"; None is linear
    hard_sigmoid_slope: float | None = None  # the gates are clip(slope * x + 0.5, 0, 1), in place of the sigmoid
    reset_after: bool = True  # a GRU's reset gate acts after the recurrent product; ONNX says linear_before_reset

    @property
    def units(self) -> int:
        return int(self.recurrent_weights.shape[1])

    @property
    def states(self) -> tuple[str, ...]:
        return ("hidden", "cell") if self.kind == "LSTM" else ("hidden",)

    @property
    def biases(self) -> tuple[np.ndarray, np.ndarray]:
        zeros = np.zeros(len(self.weights), np.float32)
        return zeros if self.bias is None else self.bias, zeros if self.recurrent_bias is None else self.recurrent_bias


@dataclass(frozen=True)
class Recurrence:
    """Operators are added for all of these, so drop the ones that nothing reads with `without_unread`."""

    sequence: Tensor  # the hidden state after each step, in the input's order of time
    last: Tensor  # the hidden state after the step that ran last
    last_cell: Tensor | None = None  # an LSTM's cell then, unless the LSTM is fused


def recur(
    graph: Graph,
    name: str,
    cell: Cell,
    x: Tensor,
    *,
    backwards: bool = False,
    initial: Sequence[Tensor] = (),
    stateful: bool = False,
    fuse: bool = True,
) -> Recurrence:
    """Add one pass over the sequence x to the end of the graph. A bidirectional layer is two of these, joined.

    `initial` has the hidden state and an LSTM's cell, where they do not start as zeros. A `stateful` layer starts where
    its last run ended. Turn `fuse` off if the last cell is needed, or for a stateless LSTM in a stateful model: a
    file's fused LSTMs all keep their state, or none does. The caller says which in the STATE_KEY entry.
    """
    ordinary = cell.kind == "LSTM" and cell.activation == "TANH" and cell.hard_sigmoid_slope is None
    from_zeros = all(state.constant and not state.values.any() for state in initial)
    if not (fuse and ordinary and from_zeros):
        return _Steps(graph, name, cell).run(x, backwards, initial, stateful)
    sequence = _fused_lstm(graph, name, cell, reverse_time(graph, name, x) if backwards else x)
    last = _last_step(graph, name, sequence)
    return Recurrence(reverse_time(graph, name, sequence) if backwards else sequence, last)


def reverse_time(graph: Graph, name: str, sequence: Tensor) -> Tensor:
    return append(graph, "REVERSE_V2", f"{name}/reversed", sequence, integers(f"{name}/axis", [_TIME_AXIS]))


def without_unread(ops: list[Op], outputs: Sequence[Tensor]) -> list[Op]:
    """Return the operators that the outputs depend on, and those without outputs, which set state."""
    needed, kept = set(outputs), []
    for op in reversed(ops):
        if not op.outputs or needed.intersection(op.outputs):
            kept.append(op)
            needed.update(op.inputs)
    return kept[::-1]


def _fused_lstm(graph: Graph, name: str, cell: Cell, x: Tensor) -> Tensor:
    def by_gate(part: str, values: np.ndarray) -> list[Tensor]:
        blocks = zip(_LSTM_GATES, np.split(values, 4), strict=True)
        return [floats(f"{name}/{gate}_{part}", block) for gate, block in blocks]

    weights = by_gate("kernel", cell.weights) + by_gate("recurrent", cell.recurrent_weights)
    biases = by_gate("bias", np.add(*cell.biases))
    states = [Tensor(f"{name}/{state}", (x.shape[0], cell.units), "float32", variable=True) for state in cell.states]
    peepholes, projection, layer_norms = [ABSENT] * 3, [ABSENT] * 2, [ABSENT] * 4
    return append(graph, LSTM, name, x, *weights, *peepholes, *biases, *projection, *states, *layer_norms)


def _last_step(graph: Graph, name: str, sequence: Tensor) -> Tensor:
    bounds = {"begin": [0, sequence.shape[_TIME_AXIS] - 1, 0], "end": sequence.shape, "strides": [1, 1, 1]}
    settings = [integers(f"{name}/{bound}", values) for bound, values in bounds.items()]
    dropping_time = StridedSliceAttributes(shrink_axis_mask=1 << _TIME_AXIS)
    return append(graph, "STRIDED_SLICE", name, sequence, *settings, attributes=dropping_time)


class _Steps:
    """Writes out one layer's time steps."""

    def __init__(self, graph: Graph, name: str, cell: Cell) -> None:
        self.graph, self.name, self.cell = graph, name, cell
        self.last_axis = integers(f"{name}/axis", 1)
        self.constants = {
            part: (floats(f"{name}/{part}", matrix), floats(f"{name}/{part}_bias", bias))
            for part, (matrix, bias) in _products(cell).items()
        }

    def run(self, x: Tensor, backwards: bool, initial: Sequence[Tensor], stateful: bool) -> Recurrence:
        graph, name = self.graph, self.name
        step = {"LSTM": self._lstm, "GRU": self._gru, "RNN": self._rnn}[self.cell.kind]
        batch, length, _ = x.shape
        inputs = append_many(graph, "UNPACK", f"{name}/input", [x], length, UnpackAttributes(axis=_TIME_AXIS))
        zeros = [floats(f"{name}/{part}", np.zeros((batch, self.cell.units))) for part in self.cell.states]
        variables = [_Variable(graph, start) for start in zeros] if stateful else []
        state = list(initial) or [variable.read() for variable in variables] or zeros
        hidden = {}
        for time in reversed(range(length)) if backwards else range(length):
            state = step(inputs[time], *state)
            hidden[time] = state[0]
        in_order = [hidden[time] for time in range(length)]
        sequence = append(graph, "PACK", name, *in_order, attributes=JoinAttributes(axis=_TIME_AXIS))
        last = append(graph, "RESHAPE", name, state[0], integers(f"{name}/shape", state[0].shape))
        for variable, value in zip(variables, state, strict=False):
            variable.assign(value)
        return Recurrence(sequence, last, *state[1:])

    def _rnn(self, x: Tensor, *state: Tensor) -> list[Tensor]:
        return [self._candidate("hidden", x, self._dense("state_candidate", state[0]))]

    def _gru(self, x: Tensor, *state: Tensor) -> list[Tensor]:
        (hidden,) = state
        update, reset = self._gates(x, hidden, count=2)
        if self.cell.reset_after:
            recalled = self._apply("MUL", "recalled", reset, self._dense("state_candidate", hidden))
        else:
            recalled = self._dense("state_candidate", self._apply("MUL", "recalled", reset, hidden))
        # As h + u(n - h), a closed gate leaves the state exactly as it is, so rounding does not wear memories away.
        gap = self._apply("SUB", "gap", self._candidate("candidate", x, recalled), hidden)
        return [self._apply("ADD", "hidden", hidden, self._apply("MUL", "change", update, gap))]

    def _lstm(self, x: Tensor, *state: Tensor) -> list[Tensor]:
        hidden, cell = state
        admit, forget, emit = self._gates(x, hidden, count=3)
        candidate = self._candidate("candidate", x, self._dense("state_candidate", hidden))
        kept, admitted = self._apply("MUL", "kept", forget, cell), self._apply("MUL", "admitted", admit, candidate)
        cell = self._apply("ADD", "cell", kept, admitted)
        activated = self._apply(self.cell.activation, "activated_cell", cell) if self.cell.activation else cell
        return [self._apply("MUL", "hidden", emit, activated), cell]

    def _gates(self, x: Tensor, hidden: Tensor, count: int) -> list[Tensor]:
        total = self._apply("ADD", "gate_sum", self._dense("input_gates", x), self._dense("state_gates", hidden))
        gates = self._apply("LOGISTIC" if self.cell.hard_sigmoid_slope is None else "RELU_0_TO_1", "gates", total)
        return append_many(self.graph, "SPLIT", gates.name, [self.last_axis, gates], count)

    def _candidate(self, part: str, x: Tensor, recalled: Tensor) -> Tensor:
        activation = self.cell.activation
        total = self._apply("ADD", "candidate_sum" if activation else part, self._dense("input_candidate", x), recalled)
        return self._apply(activation, part, total) if activation else total

    def _dense(self, part: str, x: Tensor) -> Tensor:
        return self._apply("FULLY_CONNECTED", f"{part}_product", x, *self.constants[part])

    def _apply(self, kind: str, part: str, *operands: Tensor) -> Tensor:
        return append(self.graph, kind, f"{self.name}/{part}", *operands)


def _products(cell: Cell) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the matrix and bias of each product in a step: input or state, for all the gates or for the candidate."""
    rows = np.arange(len(cell.weights)).reshape(-1, cell.units)
    candidate = 0 if cell.kind == "RNN" else 2
    gates = np.delete(rows, candidate, 0).ravel()
    # A hard sigmoid's slope and offset go into the weights, which leaves only its clipping.
    gain = np.full(len(gates), cell.hard_sigmoid_slope or 1.0)
    offsets = {"input": 0.0 if cell.hard_sigmoid_slope is None else 0.5, "state": 0.0}
    if cell.kind == "GRU":  # Negated, the share of the state to keep becomes the share to replace.
        gain[: cell.units] *= -1
    products = {}
    for source, matrix, bias in zip(offsets, (cell.weights, cell.recurrent_weights), cell.biases, strict=True):
        products[f"{source}_gates"] = matrix[gates] * gain[:, None], bias[gates] * gain + offsets[source]
        products[f"{source}_candidate"] = matrix[rows[candidate]], bias[rows[candidate]]
    return products


class _Variable:
    """A resource variable, which the graph's second subgraph sets to `start` before the first run."""

    def __init__(self, graph: Graph, start: Tensor) -> None:
        if not graph.subgraphs:
            graph.subgraphs.append(Graph([], [], []))
            graph.ops.insert(0, Op("CALL_ONCE", [], [], CallOnceAttributes(subgraph=1)))
        setup = graph.subgraphs[0].ops
        self.graph, self.start, self.handle = graph, start, Tensor(f"{start.name}_variable", (), "resource")
        opening = Op("VAR_HANDLE", [], [self.handle], VariableAttributes(name=f"{start.name}/{len(setup)}".encode()))
        graph.ops.append(opening)
        setup += [opening, Op("ASSIGN_VARIABLE", [self.handle, start], [])]

    def read(self) -> Tensor:
        value = Tensor(self.start.name, self.start.shape, "float32")
        self.graph.ops.append(Op("READ_VARIABLE", [self.handle], [value]))
        return value

    def assign(self, value: Tensor) -> None:
        self.graph.ops.append(Op("ASSIGN_VARIABLE", [self.handle, value], []))
