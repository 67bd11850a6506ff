"""The fused LSTM in integers: int8 weights and hidden state, and an int16 cell."""

import math
from dataclasses import replace

import numpy as np

from nnbake.ir import Op, Quantization, Tensor
from nnbake.ir.ops.lstm import (
    BIASES,
    CELL,
    HIDDEN,
    RECURRENT_WEIGHTS,
    WEIGHTS,
    LstmAttributes,
    plain_gates,
    tanh_activation,
)
from nnbake.quantize.rounding import Rounder
from nnbake.quantize.weights import symmetric, weight_scales

# LiteRT is wrong outside 2^-15..2^-9, and the two finest scales would each need a tanh table of their own.
_FINEST_CELL, _COARSEST_CELL = -13, -9
_CELL_HEADROOM = 1.25


def has_integer_form(op: Op) -> bool:
    return plain_gates(op) and tanh_activation(op)


def largest_cell(op: Op, inputs: np.ndarray, outputs: np.ndarray, stateful: bool) -> float:
    """LiteRT shows only the last step's cell, so the others are worked out from each sample's inputs and outputs."""
    if not has_integer_form(op):
        return 0.0
    lstm = LstmAttributes.of(op)

    def by_time(values: np.ndarray) -> np.ndarray:
        """Return (steps, sequences, features). A stateful layer's samples follow each other in time."""
        values = values if lstm.time_major else values.swapaxes(1, 2)
        if stateful:
            return values.reshape(-1, *values.shape[2:])
        return values.swapaxes(0, 1).reshape(values.shape[1], -1, values.shape[3])

    weights, recurrent, bias = (
        np.concatenate([gate.values for gate in op.inputs[part][:3]])  # The output gate does not affect the cell.
        for part in (WEIGHTS, RECURRENT_WEIGHTS, BIASES)
    )
    hiddens = by_time(outputs)
    previous, cell, largest = np.zeros_like(hiddens[0]), np.zeros_like(hiddens[0]), 0.0
    limit = lstm.cell_clip or np.inf
    for x, hidden in zip(by_time(inputs), hiddens, strict=True):
        admit, forget, candidate = np.hsplit(x @ weights.T + previous @ recurrent.T + bias, 3)
        cell = (_sigmoid(forget) * cell + _sigmoid(admit) * np.tanh(candidate)).clip(-limit, limit)
        previous, largest = hidden, max(largest, float(np.abs(cell).max()))
    return largest


def integer_lstm(op: Op, source: Tensor, output: Tensor, cell_reach: float, rounder: Rounder) -> Op:
    """Return the operator between these int8 tensors."""
    weights, recurrent, biases = [], [], []
    for matrix, feedback, bias in zip(*(op.inputs[part] for part in (WEIGHTS, RECURRENT_WEIGHTS, BIASES)), strict=True):
        scales = weight_scales(matrix, None, bias.values, source.scale)
        weights.append(rounder.int8(matrix, scales))
        biases.append(symmetric(bias.name, bias.values, "int32", scales * np.float32(source.scale)))
        scales = weight_scales(feedback, None, np.zeros(bias.size), output.scale)
        recurrent.append(rounder.int8(feedback, scales))
    inputs = [source, *op.inputs[1:]]
    inputs[WEIGHTS], inputs[RECURRENT_WEIGHTS], inputs[BIASES] = weights, recurrent, biases
    inputs[HIDDEN] = replace(inputs[HIDDEN], dtype="int8", quantization=output.quantization)
    inputs[CELL] = replace(inputs[CELL], dtype="int16", quantization=_cell_quantization(cell_reach))
    intermediates = [Tensor(f"{output.name}/gate", (0,), "float32") for _ in weights]
    intermediates.append(Tensor(f"{output.name}/unprojected", (0,), "int8", output.quantization))
    return replace(op, inputs=inputs, outputs=[output], intermediates=intermediates)


def _cell_quantization(reach: float) -> Quantization:
    exponent = math.ceil(math.log2(max(reach, 1) * _CELL_HEADROOM)) - 15
    return Quantization.of(2.0 ** min(max(exponent, _FINEST_CELL), _COARSEST_CELL))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)
