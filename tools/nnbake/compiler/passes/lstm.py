"""Keeping only an LSTM's last step, where no other is read."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op
from nnbake.ir.ops.lstm import LSTM, LstmAttributes, lstm_shape
from nnbake.ir.ops.movement import constant_settings
from nnbake.ir.ops.reshapes import reshaping
from nnbake.ir.origins import origins


def fuse_last_steps(graph: Graph) -> None:
    consumers = graph.consumers()
    for lstm in [op for op in graph.ops if op.kind == LSTM and op.outputs[0] not in graph.outputs]:
        readers = consumers[lstm.outputs[0]]
        if len(readers) == 1 and _takes_last_step(readers[0], lstm):
            graph.ops.remove(readers[0])
            _end_at_last_step(graph, lstm, readers[0])


def _takes_last_step(reader: Op, lstm: Op) -> bool:
    if reader.kind not in ("STRIDED_SLICE", "SLICE", "GATHER") or not constant_settings(reader):
        return False
    sequence = lstm.outputs[0]
    last = np.arange(sequence.size).reshape(sequence.shape).take(-1, LstmAttributes.of(lstm).time_axis)
    return np.array_equal(origins(reader)[0].ravel(), last.ravel())


def _end_at_last_step(graph: Graph, lstm: Op, reader: Op) -> None:
    lstm.attributes = replace(LstmAttributes.of(lstm), last_only=True)
    lstm.outputs, lstm.layers = reader.outputs, lstm.layers + reader.layers
    (shape,), (wanted,) = lstm_shape(lstm), reader.outputs
    if shape != wanted.shape:  # the slice kept the time axis
        lstm.outputs = [replace(wanted, shape=shape)]
        graph.ops.insert(graph.ops.index(lstm) + 1, reshaping(lstm.outputs[0], wanted, reader.layers))
