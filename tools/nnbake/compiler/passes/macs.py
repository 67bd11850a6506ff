"""Counting each layer's multiply-accumulates, before other passes remove the needless ones."""

from nnbake.ir import Graph
from nnbake.ir.sliding import CONVOLUTIONS


def count_macs(graph: Graph) -> None:
    for op in graph.ops:
        if op.kind in (*CONVOLUTIONS, "FULLY_CONNECTED"):
            output = op.outputs[0]
            op.macs = output.size // output.shape[-1] * op.inputs[1].size
        elif op.kind == "TRANSPOSE_CONV":
            op.macs = op.inputs[2].size // op.inputs[2].shape[-1] * op.inputs[1].size
