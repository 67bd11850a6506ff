"""Preparing LSTM layers: sharing one activation table, and keeping only the last step where no other is read."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op
from nnbake.ir.arithmetic.lstm_curves import GATE_BITS
from nnbake.kernels.lstm import LstmOptions, cell_power
from nnbake.tflite.movement import origins
from nnbake.tflite.names import LSTM_CELL

_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"


def resolve_lstms(graph: Graph) -> None:
    """A table's flash is shared out by use, so that it is worth having to all of its layers or to none."""
    bits = {op: min(cell_power(op.inputs[LSTM_CELL]) + 16, GATE_BITS) for op in graph.ops if op.kind == _LSTM}
    tables = {op: own if own < GATE_BITS else min(bits.values()) for op, own in bits.items()}
    for op, table in tables.items():
        uses = sum(other.outputs[0].size for other in tables if tables[other] == table)
        op.options = LstmOptions(bool(op.options.timeMajor), op.options.cellClip, table, op.outputs[0].size / uses)


def fuse_last_steps(graph: Graph) -> None:
    consumers = graph.consumers()
    for op in [op for op in graph.ops if op.kind == _LSTM and op.outputs[0] not in graph.outputs]:
        readers = consumers[op.outputs[0]]
        if len(readers) == 1 and _takes_last_step(readers[0], op):
            op.outputs, op.layers = readers[0].outputs, op.layers + readers[0].layers
            op.options = replace(op.options, last_only=True)
            graph.ops.remove(readers[0])


def _takes_last_step(reader: Op, lstm: Op) -> bool:
    if reader.kind not in ("STRIDED_SLICE", "SLICE", "GATHER"):
        return False
    sequence = lstm.outputs[0]
    last = np.arange(sequence.size).reshape(sequence.shape).take(-1, axis=0 if lstm.options.time_major else 1)
    return np.array_equal(origins(reader)[0].ravel(), last.ravel())
