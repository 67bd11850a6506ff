"""UNIDIRECTIONAL_SEQUENCE_LSTM, in LiteRT's form with int8 weights and outputs and an int16 cell."""

import numpy as np

from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.arithmetic.lstm_curves import GATE_BITS
from nnbake.ir.ops.lstm import BIASES, CELL, HIDDEN, LSTM, RECURRENT_WEIGHTS, WEIGHTS, LstmAttributes
from nnbake.kernels import Lowered
from nnbake.kernels.lstm import Lstm, LstmOptions, cell_power
from nnbake.kernels.projection import Projection

_GATE_SCALE = 2.0**-12


def lower_lstm(op: Op, graph: Graph) -> Lowered:
    source, hidden = op.inputs[0], op.inputs[HIDDEN]
    weights, recurrent = op.inputs[WEIGHTS], op.inputs[RECURRENT_WEIGHTS]
    bias = _by_unit(op.inputs[BIASES]).ravel()
    inputs = Projection(_by_unit(weights), _scales(weights, source), source.zero_point, bias)
    feedback = Projection(_by_unit(recurrent), _scales(recurrent, hidden), hidden.zero_point, adds=True)
    lstm = Lstm(
        source, op.outputs[0], hidden, op.inputs[CELL], op.intermediates[4], inputs, feedback, _options(op, graph)
    )
    return [lstm.kernel()]


def _options(op: Op, graph: Graph) -> LstmOptions:
    """A table's flash is shared out by use, so that it is worth having to all of its layers or to none."""
    bits = {lstm: min(cell_power(lstm.inputs[CELL]) + 16, GATE_BITS) for lstm in graph.ops if lstm.kind == LSTM}
    tables = {lstm: own if own < GATE_BITS else min(bits.values()) for lstm, own in bits.items()}
    uses = {lstm: lstm.inputs[0].size // lstm.inputs[0].shape[2] * lstm.outputs[0].shape[-1] for lstm in tables}
    share = uses[op] / sum(uses[other] for other in tables if tables[other] == tables[op])
    attributes = LstmAttributes.of(op)
    return LstmOptions(attributes.time_major, attributes.cell_clip, tables[op], share, attributes.last_only)


def _by_unit(gates: list[Tensor]) -> np.ndarray:
    return np.stack([gate.values for gate in gates], 1).reshape(4 * gates[0].shape[0], -1)


def _scales(gates: list[Tensor], source: Tensor) -> np.ndarray:
    """LiteRT works these out in float32."""
    return np.array([gate.scale for gate in gates], np.float32) * np.float32(source.scale) / np.float32(_GATE_SCALE)
