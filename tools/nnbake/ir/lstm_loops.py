"""Recognising a WHILE loop whose body is one step of a float LSTM, so that the fused operator can take its place."""

from dataclasses import dataclass, replace

import numpy as np

from nnbake.ir import ABSENT, Activation, Fused, Graph, Op, Quantization, Tensor
from nnbake.ir.ops.dense import plain_matrix
from nnbake.ir.ops.gathers import GatherAttributes
from nnbake.ir.ops.lstm import LSTM, LstmAttributes

LOST_CELL = (
    "lost_cell"  # an operator of this kind stands for the cell's state, which the fused operator keeps to itself
)

_GATES = 4  # input, forget, candidate and output, in that order


@dataclass(frozen=True)
class LstmLoop:
    lstm: Op  # over all the steps
    body: Graph  # what is left of the loop's: it looks the hidden state up in one more input, that operator's result
    time: int  # which of the loop's values is the number of the step


class _NoMatch(Exception):
    pass


def lstm_loop(body: Graph, values: list[Tensor]) -> LstmLoop | None:
    """`values` are those that the loop starts with. Whoever runs the loop must see that it takes the steps in order."""
    try:
        return _Matcher(body, values).match()
    except (_NoMatch, IndexError, ValueError):  # the last two: an operator has other operands than it should
        return None


def _expect(condition: object) -> None:
    if not condition:
        raise _NoMatch


class _Matcher:
    def __init__(self, body: Graph, values: list[Tensor]) -> None:
        self.body, self.producers = body, body.producers()
        self.first = dict(zip(body.inputs, values, strict=True))
        self.next = dict(zip(body.inputs, body.outputs, strict=True))

    def match(self) -> LstmLoop:
        (split,) = (op for op in self.body.ops if op.kind == "SPLIT" and len(op.outputs) == _GATES)
        _expect(self._constant(split.inputs[0]).values.item() in (1, -1))
        terms = self._terms(split.inputs[1])
        products = [self._made_by("FULLY_CONNECTED", term) for term in terms if self._kind(term) == "FULLY_CONNECTED"]
        from_input, from_hidden = sorted(products, key=lambda op: op.inputs[0] in self.first)
        step, hidden = self._made_by("GATHER", from_input.inputs[0]), from_hidden.inputs[0]
        (sequence, time), new_hidden = step.inputs, self.next.get(hidden, ABSENT)
        _expect(step.attributes == GatherAttributes() and self.next.get(sequence) is sequence and time in self.first)
        cell = self._cell(split.outputs, new_hidden)

        offsets = [term for term in terms if self._kind(term) != "FULLY_CONNECTED"]
        offsets += [bias for op in products if (bias := op.optional(2))]
        _expect(all(map(plain_matrix, products)))
        lstm = self._fused(self.first[sequence], from_input.inputs[1], from_hidden.inputs[1], offsets)
        for state in (self.first[hidden], self.first[cell]):
            _expect(state.shape == lstm.outputs[0].shape[1:] and state.constant and not state.values.any())
        replaced = {
            self.producers[new_hidden]: replace(step, inputs=[lstm.outputs[0], time], outputs=[new_hidden]),
            self.producers[self.next[cell]]: Op(LOST_CELL, [], [self.next[cell]]),
        }
        body = Graph([replaced.get(op, op) for op in self.body.ops], self.body.inputs + lstm.outputs, self.body.outputs)
        body.drop_dead_ops()
        return LstmLoop(lstm, body, self.body.inputs.index(time))

    def _cell(self, gates: list[Tensor], new_hidden: Tensor) -> Tensor:
        """Return the cell, if the gates act on it and make the new hidden state as an LSTM's do."""
        taken_in, forgotten, candidate, given_out = gates
        (new_cell,) = self._made_by("TANH", self._gated(new_hidden, given_out)).inputs
        kept, added = sorted(self._made_by("ADD", new_cell).inputs, key=lambda term: not self._reads_state(term))
        cell = self._gated(kept, forgotten)
        _expect(self._made_by("TANH", self._gated(added, taken_in)).inputs == [candidate])
        _expect(self.next.get(cell) is new_cell)
        return cell

    def _fused(self, sequence: Tensor, weights: Tensor, recurrent: Tensor, offsets: list[Tensor]) -> Op:
        (steps, batch, features), matrices = sequence.shape, [self._constant(weights), self._constant(recurrent)]
        units = matrices[1].shape[1]
        _expect([matrix.shape for matrix in matrices] == [(_GATES * units, features), (_GATES * units, units)])
        _expect(sequence.dtype == "float32" and steps > 1 and units)
        bias = np.zeros(_GATES * units, np.float32)
        for offset in map(self._constant, offsets):
            _expect(offset.shape in (bias.shape, (1, *bias.shape)))
            bias += offset.real_values().ravel()
        whole = [*matrices, Tensor("bias", bias.shape, "float32", data=bias)]
        gates = [gate for tensor in whole for gate in _by_gate(tensor)]
        state = [Tensor(name, (batch, units), "float32", variable=True) for name in ("hidden", "cell")]
        inputs = [sequence, *gates[: 2 * _GATES], *[ABSENT] * 3, *gates[2 * _GATES :], *[ABSENT] * 2, *state]
        output = Tensor(weights.name, (steps, batch, units), "float32")
        return Op(LSTM, inputs + [ABSENT] * 4, [output], LstmAttributes(time_major=True))

    def _kind(self, tensor: Tensor) -> str:
        return self.producers[tensor].kind if tensor in self.producers else ""

    def _made_by(self, kind: str, tensor: Tensor) -> Op:
        _expect(self._kind(tensor) == kind)
        op = self.producers[tensor]
        _expect(not isinstance(op.attributes, Fused) or op.attributes.activation is Activation.NONE)
        _expect(tensor.dtype == "float32")
        return op

    def _terms(self, total: Tensor, depth: int = 4) -> list[Tensor]:
        if self._kind(total) != "ADD" or not depth:
            return [total]
        return [term for operand in self._made_by("ADD", total).inputs for term in self._terms(operand, depth - 1)]

    def _gated(self, product: Tensor, gate: Tensor) -> Tensor:
        """Return what the logistic function of this gate is multiplied by."""
        first, second = self._made_by("MUL", product).inputs
        for factor, other in ((first, second), (second, first)):
            if self._kind(factor) == "LOGISTIC" and self.producers[factor].inputs == [gate]:
                return other
        raise _NoMatch

    def _reads_state(self, product: Tensor) -> bool:
        return any(factor in self.first for factor in self._made_by("MUL", product).inputs)

    def _constant(self, tensor: Tensor) -> Tensor:
        """Weights may be stored small behind a DEQUANTIZE, or be passed along as one of the loop's values."""
        if self._kind(tensor) == "DEQUANTIZE":
            (tensor,) = self.producers[tensor].inputs
        if self.next.get(tensor) is tensor:
            tensor = self.first[tensor]
        _expect(tensor.constant and tensor.dtype in ("float32", "float16", "int8", "int32"))
        return tensor


def _by_gate(tensor: Tensor) -> list[Tensor]:
    """Weights of int8 stay so, with their own scales."""
    quantization, parts = tensor.quantization, []
    for rows in np.split(np.arange(tensor.shape[0]), _GATES):
        if tensor.dtype != "int8" or not quantization or quantization.axis:
            parts.append(
                Tensor(tensor.name, (len(rows), *tensor.shape[1:]), "float32", data=tensor.real_values()[rows])
            )
            continue
        own = quantization
        if len(quantization.scales) > 1:
            scales, zero_points = (tuple(each[row] for row in rows) for each in (own.scales, own.zero_points))
            own = Quantization(scales, zero_points)
        parts.append(Tensor(tensor.name, (len(rows), *tensor.shape[1:]), "int8", own, tensor.values[rows]))
    return parts
