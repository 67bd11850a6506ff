"""The fused LSTM, in LiteRT's form with int8 weights and an int16 cell, and SVDF."""

from dataclasses import replace

import numpy as np

from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Op, Tensor
from nnbake.ir.ops.lstm import BIASES, CELL, HIDDEN, LSTM, RECURRENT_WEIGHTS, WEIGHTS, LstmAttributes
from nnbake.ir.ops.svdf import SvdfAttributes
from nnbake.ir.problems import Lowered, Lstm, Projection, Svdf

_GATE_SCALE = 2.0**-12


@lowers(LSTM)
def lstm(op: Op) -> Lowered:
    source, hidden, attributes = op.inputs[0], op.inputs[HIDDEN], LstmAttributes.of(op)
    weights, recurrent, bias = op.inputs[WEIGHTS], op.inputs[RECURRENT_WEIGHTS], _by_unit(op.inputs[BIASES]).ravel()
    from_input = Projection(_by_unit(weights), _scales(weights, source), source.zero_point, bias)
    from_hidden = Projection(_by_unit(recurrent), _scales(recurrent, hidden), hidden.zero_point)
    problem = Lstm(
        source,
        op.outputs[0],
        hidden,
        cell=op.inputs[CELL],
        gated=op.intermediates[4],
        from_input=from_input,
        from_hidden=replace(from_hidden, largest_addends=from_input.largest_results),
        time_major=attributes.time_major,
        cell_clip=attributes.cell_clip,
        last_only=attributes.last_only,
    )
    return [problem]


def share_activation_table(items: Lowered) -> Lowered:
    """One table's flash is shared out by use, so that it is worth having to all of a model's LSTMs or to none."""
    uses = {item: item.source.size // item.source.shape[2] * item.cell.size for item in items if isinstance(item, Lstm)}
    finest, total = min((layer.cell.scale for layer in uses), default=1.0), sum(uses.values())
    return [
        replace(item, finest_cell_scale=finest, table_share=uses[item] / total) if isinstance(item, Lstm) else item
        for item in items
    ]


def _by_unit(gates: list[Tensor]) -> np.ndarray:
    return np.stack([gate.values for gate in gates], 1).reshape(4 * gates[0].shape[0], -1)


def _scales(gates: list[Tensor], source: Tensor) -> np.ndarray:
    """LiteRT works these out in float32."""
    return np.array([gate.scale for gate in gates], np.float32) * np.float32(source.scale) / np.float32(_GATE_SCALE)


@lowers("SVDF")
def svdf(op: Op) -> Lowered:
    """LiteRT leaves the ReLU to the output's zero point."""
    (source, features, time, _, state), output, bias = op.inputs, op.outputs[0], op.optional(3)
    in_fours = np.pad(features.values, ((0, -len(features.values) % 4), (0, 0)), "edge")
    problem = Svdf(
        source,
        output,
        state,
        features=Projection(in_fours, np.full(4, source.scale * features.scale / state.scale), source.zero_point),
        time_weights=time.values,
        bias=bias.values.ravel() if bias else np.zeros(output.shape[-1], np.int32),
        rank=SvdfAttributes.of(op).rank,
        scale=state.scale * time.scale / output.scale,
    )
    return [problem]
