"""Computing now what depends on constants alone, such as an unrolled layer's first step from its zero state."""

from contextlib import suppress

from nnbake.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op
from nnbake.reference import run_reference
from nnbake.tflite import write_model
from nnbake.tflite.movement import MOVEMENTS
from nnbake.tflite.shapes import BINARY, UNARY

_KINDS = {*UNARY, *BINARY, *MOVEMENTS, "FULLY_CONNECTED"}
_TYPES = ("int8", "uint8", "int16", "int32", "float32")
_LARGEST_GROWTH = 4096  # elements: beyond it, flash would cost more than the cycles that it saves


def fold_constants(graph: Graph) -> None:
    """LiteRT does the arithmetic. What it rejects is left for the checks to explain."""
    for op in filter(_is_foldable, graph.ops):
        with suppress(BadInput):
            (run,) = run_reference(write_model(Graph([op], [], op.outputs)), [[]])
            if [(array.dtype.name, array.shape) for array in run.outputs] == [(t.dtype, t.shape) for t in op.outputs]:
                for tensor, array in zip(op.outputs, run.outputs, strict=True):
                    tensor.data = array
    graph.ops = [op for op in graph.ops if not (op.outputs and op.outputs[0].constant)]


def _is_foldable(op: Op) -> bool:
    inputs = [tensor for tensor in op.inputs if tensor is not ABSENT]
    if op.kind not in _KINDS or not all(tensor.constant and tensor.dtype in _TYPES for tensor in inputs):
        return False
    growth = sum(tensor.size for tensor in op.outputs) - sum(tensor.size for tensor in inputs[:1])
    return growth <= _LARGEST_GROWTH and all(tensor.dtype in _TYPES for tensor in op.outputs)
