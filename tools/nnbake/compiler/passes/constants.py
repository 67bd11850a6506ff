"""Computing now what depends on constants alone, such as an unrolled layer's first step from its zero state."""

from contextlib import suppress

from nnbake.common.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op
from nnbake.ir.ops import BINARY, MOVEMENTS, UNARY
from nnbake.reference import run_reference
from nnbake.tflite import write_model

_KINDS = {*UNARY, *BINARY, *MOVEMENTS, "CAST", "FULLY_CONNECTED"}
# No int32 is computed here: it could be a size or an axis, and shapes were settled when the model was read.
_OUTPUT_TYPES = ("int8", "uint8", "int16", "float32")
_INPUT_TYPES = (*_OUTPUT_TYPES, "int32")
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
    if op.kind not in _KINDS or not all(tensor.constant and tensor.dtype in _INPUT_TYPES for tensor in inputs):
        return False
    growth = sum(tensor.size for tensor in op.outputs) - sum(tensor.size for tensor in inputs[:1])
    return growth <= _LARGEST_GROWTH and all(tensor.dtype in _OUTPUT_TYPES for tensor in op.outputs)
