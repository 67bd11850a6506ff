"""A Keras LSTM as TFLite's one fused operator: int8 weights and hidden state, int16 cell."""

import math
from typing import Any

import numpy as np

from nnbake.ir import ABSENT, Graph, Op, Quantization, Tensor
from nnbake.ir.ops.lstm import LSTM, LstmAttributes
from nnbake.quantize.recurrence import Recurrence, sigmoid
from nnbake.quantize.tensors import Range, weights_and_bias

_GATES = ("input", "forget", "cell", "output")  # Keras and TFLite agree on this order
# LiteRT is wrong outside 2^-15..2^-9, and the two finest scales would each need a tanh table of their own.
_FINEST_CELL, _COARSEST_CELL = -13, -9
_CELL_HEADROOM = 1.25


class Lstm(Recurrence):
    state_count = 2

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        self.kernel, self.recurrent_kernel, *bias = layer.cell.get_weights()
        self.bias = bias[0] if bias else np.zeros(4 * self.units, np.float32)
        self.cell = Range()

    def _advance(self, x: np.ndarray, *state: np.ndarray) -> list[np.ndarray]:
        hidden, cell = state
        sums = x @ self.kernel + hidden @ self.recurrent_kernel + self.bias
        input_gate, forget_gate, candidate, output_gate = np.hsplit(sums, 4)
        cell = sigmoid(forget_gate) * cell + sigmoid(input_gate) * np.tanh(candidate)
        self.cell.include(cell)
        return [sigmoid(output_gate) * np.tanh(cell), cell]

    def operators(self, x: Tensor, y: Tensor, graph: Graph) -> list[Op]:
        weights, biases = self._gates("kernel", self.kernel, self.bias, x.scale)
        recurrent, _ = self._gates("recurrent", self.recurrent_kernel, np.zeros_like(self.bias), y.scale)
        state = [
            Tensor(f"{self.name}/hidden", (1, self.units), "int8", y.quantization, variable=True),
            Tensor(f"{self.name}/cell", (1, self.units), "int16", self._cell_quantization(), variable=True),
        ]
        peepholes, projection, layer_norms = [ABSENT] * 3, [ABSENT] * 2, [ABSENT] * 4
        inputs = [x, *weights, *recurrent, *peepholes, *biases, *projection, *state, *layer_norms]
        intermediates = [Tensor(f"{self.name}/{gate}_gate", (0,), "float32") for gate in _GATES]
        intermediates.append(Tensor(f"{self.name}/unprojected", (0,), "int8", y.quantization))
        return [Op(LSTM, inputs, [y], LstmAttributes(), intermediates)]

    def _gates(self, part: str, kernel: np.ndarray, bias: np.ndarray, scale: float) -> list[tuple[Tensor, ...]]:
        pairs = [
            weights_and_bias(f"{self.name}/{gate}_{part}", matrix, offsets, scale, per_row=False)
            for gate, matrix, offsets in zip(_GATES, np.split(kernel.T, 4), np.split(bias, 4), strict=True)
        ]
        return list(zip(*pairs, strict=True))

    def _cell_quantization(self) -> Quantization:
        largest = max(-self.cell.low, self.cell.high, 1) * _CELL_HEADROOM
        exponent = math.ceil(math.log2(largest)) - 15  # an int16 has 15 bits besides its sign
        return Quantization.of(2.0 ** min(max(exponent, _FINEST_CELL), _COARSEST_CELL))
