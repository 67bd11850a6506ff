"""Faults of real converters that LiteRT rejects or miscomputes, mended in the file's own bytes."""

import math
import struct

from ai_edge_litert import schema_py_generated as schema

from nnbake.ir import Graph
from nnbake.ir.ops.lstm import CELL, LSTM

_CELL_SCALES = 2.0**-15, 2.0**-9  # outside these, LiteRT skips the cell's tanh
_QUANTIZED_DIMENSION = 16  # that field's slot in the vtable of QuantizationParameters


def repair(graph: Graph, data: bytes) -> tuple[bytes, list[str]]:
    """Return the mended file, and a phrase for each kind of repair. `graph` is left as it was."""
    mended, notes = bytearray(data), []
    stored = schema.Model.GetRootAs(mended, 0).Subgraphs(0)

    # LiteRT checks unused tensors too, and the graph does not hold those.
    vectors = (stored.Tensors(index) for index in range(stored.TensorsLength()))
    tables = (tensor.Quantization() for tensor in vectors if tensor.ShapeLength() == 1)
    misplaced = [table._tab for table in tables if table and table.ScaleLength() and table.QuantizedDimension()]
    for table in misplaced:
        struct.pack_into("<i", mended, table.Pos + table.Offset(_QUANTIZED_DIMENSION), 0)
    if misplaced:
        notes.append(f"set quantized_dimension to 0 on {len(misplaced)} one-dimensional tensors")

    for op in graph.ops:
        cell = op.optional(CELL) if op.kind == LSTM else None
        if cell and 0 < cell.scale < math.inf:
            clamped = min(max(cell.scale, _CELL_SCALES[0]), _CELL_SCALES[1])
            if clamped != cell.scale:
                stored.Tensors(cell.index).Quantization().ScaleAsNumpy()[0] = clamped
                powers = f"from 2^{math.log2(cell.scale):.0f} to 2^{math.log2(clamped):.0f}"
                notes.append(f"changed the LSTM cell scale of layer {op.layers[0]} {powers}")
    return bytes(mended), notes
