"""UNIDIRECTIONAL_SEQUENCE_LSTM, in LiteRT's form with int8 weights and outputs and an int16 cell."""

import numpy as np

from nnbake.ir import ABSENT, Op, Tensor
from nnbake.ir.arithmetic.fixed_point import is_power_of_two
from nnbake.kernels import Lowered
from nnbake.kernels.lstm import Lstm
from nnbake.kernels.projection import Projection
from nnbake.ops.checks import is_quantized
from nnbake.ops.registry import operator
from nnbake.tflite import Activation
from nnbake.tflite.names import LSTM_CELL, LSTM_HIDDEN

# Positions among the inputs. Each slice holds the input, forget, candidate and output gates.
_WEIGHTS, _RECURRENT, _BIASES = slice(1, 5), slice(5, 9), slice(12, 16)
_GATE_SCALE = 2.0**-12


def plain_gates(op: Op) -> bool:
    """it must have four gates with biases, and no peepholes, projection or layer normalisation"""
    present = [position for position in range(len(op.inputs)) if op.optional(position)]
    return present == [*range(9), *range(12, 16), LSTM_HIDDEN, LSTM_CELL]


def tanh_activation(op: Op) -> bool:
    """the activation must be TANH"""
    return op.options.fusedActivationFunction == Activation.TANH


def integer_lstm(op: Op) -> bool:
    """input, output and hidden state must be int8, the cell int16 with a power of two as its scale, and there must be
    five intermediate tensors"""
    bytes_ = op.inputs[0], op.outputs[0], op.inputs[LSTM_HIDDEN], *op.intermediates[4:]
    cell = op.inputs[LSTM_CELL]
    if (
        len(op.intermediates) != 5
        or not all(is_quantized(t, "int8") for t in bytes_)
        or not is_quantized(cell, "int16")
    ):
        return False
    return is_power_of_two(cell.scale) and op.intermediates[4].scale > 2.0**-28


def constant_gates(op: Op) -> bool:
    """the weights must be constant int8 with one scale and zero point 0, and the biases constant int32"""
    matrices = filter(None, map(op.optional, range(1, 9)))
    biases = filter(None, map(op.optional, range(12, 16)))
    symmetric = all(t.constant and is_quantized(t, "int8") and not t.zero_point for t in matrices)
    return symmetric and all(t.constant and t.dtype == "int32" for t in biases)


def shapes_agree(op: Op) -> bool:
    """the input must have three axes, and the weights and the two variable states must match it"""
    *leading, features = op.inputs[0].shape
    units, states = op.outputs[0].shape[-1], (op.inputs[LSTM_HIDDEN], op.inputs[LSTM_CELL])
    if len(leading) != 2 or op.outputs[0].shape != (*leading, units) or not op.inputs[0].size * units:
        return False
    wanted = [(units, features)] * 4 + [(units, units)] * 4 + [(units,)] * 4
    found = [*op.inputs[_WEIGHTS], *op.inputs[_RECURRENT], *op.inputs[_BIASES]]
    matrices = all(tensor is ABSENT or tensor.shape == shape for tensor, shape in zip(found, wanted, strict=True))
    return matrices and all(t.variable and t.size == leading[op.options.timeMajor] * units for t in states)


@operator(
    "UNIDIRECTIONAL_SEQUENCE_LSTM", checks=(plain_gates, tanh_activation, integer_lstm, constant_gates, shapes_agree)
)
def lower_lstm(op: Op) -> Lowered:
    source, hidden = op.inputs[0], op.inputs[LSTM_HIDDEN]
    weights, recurrent = op.inputs[_WEIGHTS], op.inputs[_RECURRENT]
    bias = _by_unit(op.inputs[_BIASES]).ravel()
    inputs = Projection(_by_unit(weights), _scales(weights, source), source.zero_point, bias)
    feedback = Projection(_by_unit(recurrent), _scales(recurrent, hidden), hidden.zero_point, adds=True)
    lstm = Lstm(source, op.outputs[0], hidden, op.inputs[LSTM_CELL], op.intermediates[4], inputs, feedback, op.options)
    return [lstm.kernel()]


def _by_unit(gates: list[Tensor]) -> np.ndarray:
    return np.stack([gate.values for gate in gates], 1).reshape(4 * gates[0].shape[0], -1)


def _scales(gates: list[Tensor], source: Tensor) -> np.ndarray:
    """LiteRT works these out in float32."""
    return np.array([gate.scale for gate in gates], np.float32) * np.float32(source.scale) / np.float32(_GATE_SCALE)
