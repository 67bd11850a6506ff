"""Reading float16 and int8 constants as the floats that they stand for. The kernels store them small again."""

from nnbake.ir import Graph, Tensor


def widen_constants(graph: Graph) -> None:
    """Each DEQUANTIZE of a constant goes. Its result keeps any scales, which let it be stored as int8."""
    widened = [op for op in graph.ops if op.kind == "DEQUANTIZE" and _can_widen(op.inputs[0], op.outputs[0])]
    for op in widened:
        stored, output = op.inputs[0], op.outputs[0]
        output.data, output.quantization = stored.real_values(), stored.quantization
    graph.ops = [op for op in graph.ops if not (op.kind == "DEQUANTIZE" and op.outputs[0].constant)]


def _can_widen(stored: Tensor, output: Tensor) -> bool:
    is_scaled = stored.dtype in ("int4", "int8", "uint8", "int16") and stored.quantization is not None
    return stored.constant and (is_scaled or stored.dtype == "float16") and output.dtype == "float32"
