"""UNIDIRECTIONAL_SEQUENCE_LSTM, in LiteRT's form with int8 weights and outputs and an int16 cell."""

from dataclasses import dataclass

from nnbake.ir import ABSENT, Activation, Fused, Op, Shape
from nnbake.ir.arithmetic.fixed_point import is_power_of_two
from nnbake.ir.ops.checks import is_quantized
from nnbake.ir.ops.operator import Operator, require

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"

# Positions among the inputs. Each slice holds the input, forget, candidate and output gates.
WEIGHTS, RECURRENT_WEIGHTS, BIASES = slice(1, 5), slice(5, 9), slice(12, 16)
HIDDEN, CELL = 18, 19


@dataclass(frozen=True, kw_only=True)
class LstmAttributes(Fused):
    """The activation is that of the candidate and of the cell."""

    activation: Activation = Activation.TANH
    time_major: bool = False  # the input is (steps, batch, features), not (batch, steps, features)
    cell_clip: float = 0.0  # 0 leaves the cell unclipped
    projection_clip: float = 0.0
    diagonal: bool = False  # each recurrent matrix is stored as its diagonal
    asymmetric_inputs: bool = False  # a hybrid model gives its float inputs a zero point when it quantizes them
    last_only: bool = False  # the output is the last step alone, as (batch, units); only a pass sets this

    @property
    def time_axis(self) -> int:
        return 0 if self.time_major else 1

    @property
    def batch_axis(self) -> int:
        return 1 if self.time_major else 0


def lstm_shape(op: Op) -> list[Shape]:
    source, lstm = op.inputs[0], LstmAttributes.of(op)
    require(len(source.shape) == 3, "its input must have 3 dimensions")
    units = op.inputs[RECURRENT_WEIGHTS][-1].shape[1]
    if lstm.last_only:
        return [(source.shape[lstm.batch_axis], units)]
    return [(*source.shape[:2], units)]


def lstm_macs(op: Op) -> int:
    source = op.inputs[0]
    vectors = source.size // source.shape[-1]
    return vectors * sum(matrix.size for matrix in op.inputs[WEIGHTS] + op.inputs[RECURRENT_WEIGHTS])


def plain_gates(op: Op) -> bool:
    """it must have four gates with biases, and no peepholes, projection or layer normalisation"""
    positions = list(range(len(op.inputs)))
    needed = [0, *positions[WEIGHTS], *positions[RECURRENT_WEIGHTS], *positions[BIASES], HIDDEN, CELL]
    return [position for position in positions if op.optional(position)] == needed


def tanh_activation(op: Op) -> bool:
    """the activation must be TANH"""
    return LstmAttributes.of(op).activation is Activation.TANH


def integer_lstm(op: Op) -> bool:
    """input, output and hidden state must be int8, the cell int16 with a power of two as its scale, and there must be
    five intermediate tensors"""
    if len(op.intermediates) != 5:
        return False
    cell, new_hidden = op.inputs[CELL], op.intermediates[4]
    narrow = all(is_quantized(t, "int8") for t in (op.inputs[0], op.outputs[0], op.inputs[HIDDEN], new_hidden))
    return narrow and is_quantized(cell, "int16") and is_power_of_two(cell.scale) and new_hidden.scale > 2.0**-28


def constant_gates(op: Op) -> bool:
    """the weights must be constant int8 with one scale and zero point 0, and the biases constant int32"""
    matrices = [tensor for tensor in op.inputs[WEIGHTS] + op.inputs[RECURRENT_WEIGHTS] if tensor is not ABSENT]
    biases = [tensor for tensor in op.inputs[BIASES] if tensor is not ABSENT]
    symmetric = all(t.constant and is_quantized(t, "int8") and not t.zero_point for t in matrices)
    return symmetric and all(t.constant and t.dtype == "int32" for t in biases)


def shapes_agree(op: Op) -> bool:
    """the weights, the biases and the two variable states must match the input and the output"""
    source, units = op.inputs[0], op.outputs[0].shape[-1]
    wanted = [(units, source.shape[-1])] * 4 + [(units, units)] * 4 + [(units,)] * 4
    found = op.inputs[WEIGHTS] + op.inputs[RECURRENT_WEIGHTS] + op.inputs[BIASES]
    gates = all(tensor is ABSENT or tensor.shape == shape for tensor, shape in zip(found, wanted, strict=True))
    state_size = source.shape[LstmAttributes.of(op).batch_axis] * units
    return gates and all(t.variable and t.size == state_size for t in (op.inputs[HIDDEN], op.inputs[CELL]))


_CHECKS = (plain_gates, tanh_activation, integer_lstm, constant_gates, shapes_agree)

OPERATORS = {LSTM: Operator(lstm_shape, LstmAttributes, inputs=(20, 24), checks=_CHECKS, macs=lstm_macs)}
