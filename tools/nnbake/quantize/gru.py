"""A Keras GRU as standard int8 operators. TFLite has no fused one, so the time steps are written out.

Every step has the same operators, weights and scales, which lets the compiler turn them back into a loop.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from nnbake.ir import Attributes, Graph, Op, Quantization, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.slices import UnpackAttributes
from nnbake.ir.ops.variables import CallOnceAttributes, VariableAttributes
from nnbake.quantize.recurrence import Recurrence, sigmoid
from nnbake.quantize.tensors import Range, weights_and_bias

Affine = tuple[np.ndarray, np.ndarray]  # a matrix with one row an output, and the bias

_FUNCTIONS: dict[str, Any] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "LOGISTIC": sigmoid,
    "TANH": np.tanh,
}
_FIXED_OUTPUTS = {"LOGISTIC": Quantization.of(1 / 256, -128), "TANH": Quantization.of(1 / 128)}
_SATURATED_BEYOND = {"gate_sum": 6.5, "candidate_sum": 3.25}  # where the int8 sigmoid and tanh stop changing


class Gru(Recurrence):
    state_count = 1

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        self.reset_after: bool = layer.reset_after
        kernel, recurrent_kernel, *stored = layer.cell.get_weights()
        biases = np.zeros((2, 3 * self.units), np.float32)
        for row, bias in enumerate(np.atleast_2d(*stored) if stored else ()):
            biases[row] = bias
        # Keras's first gate is the share of the state to keep. Negated, it gives the share to replace.
        sign = np.repeat(np.array([-1, 1, 1], np.float32), self.units)
        gates, candidate = slice(2 * self.units), slice(2 * self.units, None)
        self.affines: dict[str, Affine] = {
            f"{source}_{part}": ((matrix * sign).T[rows], (bias * sign)[rows])
            for source, matrix, bias in (("input", kernel, biases[0]), ("state", recurrent_kernel, biases[1]))
            for part, rows in (("gates", gates), ("candidate", candidate))
        }
        self.ranges: defaultdict[str, Range] = defaultdict(Range)

    def _advance(self, x: np.ndarray, *state: np.ndarray) -> list[np.ndarray]:
        return [self._step(_Arithmetic(self), x, state[0])]

    def _step(self, do: Any, x: Any, hidden: Any) -> Any:
        """`do` is an _Arithmetic with arrays, or a _Writer with tensors."""
        gate_sum = do.apply("ADD", "gate_sum", do.dense("input_gates", x), do.dense("state_gates", hidden))
        update, reset = do.halves(do.apply("LOGISTIC", "gates", gate_sum))
        if self.reset_after:
            recalled = do.apply("MUL", "recalled", reset, do.dense("state_candidate", hidden))
        else:
            recalled = do.dense("state_candidate", do.apply("MUL", "recalled", reset, hidden))
        candidate_sum = do.apply("ADD", "candidate_sum", do.dense("input_candidate", x), recalled)
        # As h + u(n - h), a closed gate leaves the state exactly as it is, so rounding does not wear memories away.
        gap = do.apply("SUB", "gap", do.apply("TANH", "candidate", candidate_sum), hidden)
        return do.apply("ADD", "hidden", hidden, do.apply("MUL", "change", update, gap))

    def operators(self, x: Tensor, y: Tensor, graph: Graph) -> list[Op]:
        """Write every time step's operators. `y` is the whole sequence, or the last step alone."""
        _, length, features = x.shape
        writer = _Writer(self, y.quantization)
        steps = [Tensor(f"{self.name}/input", (1, features), "int8", x.quantization) for _ in range(length)]
        writer.emit("UNPACK", [x], steps, UnpackAttributes(axis=1))
        zeros = np.full((1, self.units), y.zero_point, np.int8)
        start = Tensor(f"{self.name}/start", zeros.shape, "int8", y.quantization, zeros)
        hidden = [writer.recall(start, graph) if self.stateful else start]
        for step in steps:
            hidden.append(self._step(writer, step, hidden[-1]))
        writer.emit("PACK", hidden[-y.shape[1] :], [y], JoinAttributes(axis=1))
        if self.stateful:
            writer.emit("ASSIGN_VARIABLE", [writer.variable, hidden[-1]], [])
        return writer.ops


class _Arithmetic:
    """A way to do a time step that computes in float, and notes the range of each value."""

    def __init__(self, gru: Gru) -> None:
        self.gru = gru

    def dense(self, name: str, x: np.ndarray) -> np.ndarray:
        matrix, bias = self.gru.affines[name]
        return self._noted(name, x @ matrix.T + bias)

    def apply(self, kind: str, name: str, *operands: np.ndarray) -> np.ndarray:
        return self._noted(name, _FUNCTIONS[kind](*operands))

    def halves(self, x: np.ndarray) -> list[np.ndarray]:
        return np.hsplit(x, 2)

    def _noted(self, name: str, values: np.ndarray) -> np.ndarray:
        self.gru.ranges[name].include(values)
        return values


class _Writer:
    """A way to do a time step that writes its operators."""

    def __init__(self, gru: Gru, hidden: Quantization | None) -> None:
        self.gru = gru
        self.hidden = hidden
        self.ops: list[Op] = []
        self.constants: dict[str, tuple[Tensor, Tensor]] = {}
        self.last_axis = Tensor(f"{gru.name}/axis", (), "int32", data=np.array(1, np.int32))
        self.variable = Tensor(f"{gru.name}/state", (), "resource")

    def emit(
        self, kind: str, inputs: list[Tensor], outputs: list[Tensor], attributes: Attributes | None = None
    ) -> list[Tensor]:
        self.ops.append(Op(kind, inputs, outputs, attributes or OPERATORS[kind].attributes()))
        return outputs

    def dense(self, name: str, x: Tensor) -> Tensor:
        if name not in self.constants:
            affine = self.gru.affines[name]
            self.constants[name] = weights_and_bias(f"{self.gru.name}/{name}", *affine, x.scale, per_row=True)
        weights, bias = self.constants[name]
        return self._computed("FULLY_CONNECTED", name, [x, weights, bias], bias.size)

    def apply(self, kind: str, name: str, *operands: Tensor) -> Tensor:
        return self._computed(kind, name, list(operands), operands[0].size)

    def halves(self, x: Tensor) -> list[Tensor]:
        parts = [Tensor(x.name, (1, x.size // 2), "int8", x.quantization) for _ in range(2)]
        return self.emit("SPLIT", [self.last_axis, x], parts)

    def recall(self, start: Tensor, graph: Graph) -> Tensor:
        """The state that the last run left in a resource variable. The graph's second subgraph sets `start` once."""
        if not graph.subgraphs:
            graph.subgraphs.append(Graph([], [], []))
            graph.ops.insert(0, Op("CALL_ONCE", [], [], CallOnceAttributes(subgraph=1)))
        setup = graph.subgraphs[0].ops
        shared_name = f"{self.gru.name}/{len(setup)}"
        self.emit("VAR_HANDLE", [], [self.variable], VariableAttributes(name=shared_name.encode()))
        setup += [self.ops[-1], Op("ASSIGN_VARIABLE", [self.variable, start], [])]
        state = Tensor(f"{self.gru.name}/hidden", start.shape, "int8", start.quantization)
        return self.emit("READ_VARIABLE", [self.variable], [state])[0]

    def _computed(self, kind: str, name: str, inputs: list[Tensor], size: int) -> Tensor:
        calibrated = self.gru.ranges[name].quantization(_SATURATED_BEYOND.get(name, np.inf))
        quantization = self.hidden if name == "hidden" else _FIXED_OUTPUTS.get(kind, calibrated)
        return self.emit(kind, inputs, [Tensor(f"{self.gru.name}/{name}", (1, size), "int8", quantization)])[0]
