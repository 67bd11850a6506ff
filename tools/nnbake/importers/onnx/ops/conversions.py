"""Operators that change a type: casts, and the QuantizeLinear and DequantizeLinear of a QDQ model."""

import numpy as np

from nnbake.importers.onnx.library import onnx
from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.values import Constant, Value, View
from nnbake.ir import Quantization
from nnbake.ir.ops.operator import INDEX_TYPES, require

_FLOATS = ("float16", "float32", "float64")  # all are computed as float32
_QUANTIZED = ("int8", "uint8", "int16")


def _converted(node: Node, kind: str, x: Value, dtype: str, grid: Quantization | None = None) -> View:
    result = node.elementwise(kind, x)
    result.tensor.dtype, result.tensor.quantization = dtype, grid
    return result


def _cast(node: Node) -> Value:
    x = node.input(0)
    if node.kind == "CastLike":
        dtype = np.dtype(node.input(1).dtype)
    else:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(node.attributes["to"])
    if isinstance(x, Constant):
        return Constant(x.array.astype(dtype))
    wanted = "float32" if dtype.name in _FLOATS else dtype.name
    if wanted == x.dtype:
        return x
    if wanted == "float32" and x.dtype in _QUANTIZED:
        return _dequantized(node, x, Quantization.of(1))
    known = {wanted, x.dtype} <= {"float32", "bool", *INDEX_TYPES}
    require(known, f"a cast from {x.dtype} to {wanted} is not supported")
    return _converted(node, "CAST", x, wanted)


def _scale_and_zero_point(node: Node) -> tuple[np.ndarray, np.ndarray]:
    """Return both in a shape that broadcasts against the input."""
    require(not node.attributes.get("block_size"), "quantization in blocks is not supported")
    scale = node.constant(1, "scale").array.astype(np.float32)
    require(bool((np.isfinite(scale) & (scale > 0)).all()), "its scale must be positive")
    zero_point = node.constant(2, "zero point").array if node.optional(2) else np.zeros(scale.shape)
    shape = () if scale.size == 1 else (-1, *[1] * (len(node.input(0).shape) - node.axis(1) - 1))
    return scale.reshape(shape), zero_point.astype(np.int64).reshape(shape)


def _tensor_grid(dtype: str, scale: np.ndarray, zero_point: np.ndarray) -> Quantization:
    require(dtype != "int16" or not zero_point.any(), "int16 must be symmetric, with a zero point of 0")
    require(scale.size == 1, "only constants may have a scale for each channel")
    return Quantization.of(scale.item(), zero_point.item())


def _quantize(node: Node) -> Value:
    x, (scale, zero_point) = node.input(0), _scale_and_zero_point(node)
    stated = onnx.helper.tensor_dtype_to_np_dtype(node.attributes.get("output_dtype") or onnx.TensorProto.UINT8).name
    dtype = node.input(2).dtype if node.optional(2) else stated
    if isinstance(x, Constant) and dtype in (*_QUANTIZED, "uint16", "int32"):
        bounds = np.iinfo(dtype)
        return Constant(np.asarray(np.clip(np.rint(x.array / scale) + zero_point, bounds.min, bounds.max), dtype))
    require(dtype in _QUANTIZED and x.dtype == "float32", f"quantizing {x.dtype} to {dtype} is not supported")
    return _converted(node, "QUANTIZE", x, dtype, _tensor_grid(dtype, scale, zero_point))


def _dequantize(node: Node) -> Value:
    x, (scale, zero_point) = node.input(0), _scale_and_zero_point(node)
    require("int" in x.dtype, f"{x.dtype} is not supported")
    if isinstance(x, View):
        return _dequantized(node, x, _tensor_grid(x.dtype, scale, zero_point))
    signed = zero_point - 128 if x.dtype == "uint8" else zero_point
    grid = Quantization(tuple(scale.ravel().tolist()), tuple(signed.ravel().tolist()))
    return Constant(np.asarray((x.array.astype(np.int64) - zero_point).astype(np.float32) * scale), grid)


def _dequantized(node: Node, x: View, grid: Quantization) -> Value:
    require(x.dtype in _QUANTIZED, f"{x.dtype} is not supported")
    if x.tensor.quantization is None:  # An integer input gets its scale here, as does all that was moved from it.
        graph = node.target.graph
        family = {x.tensor}
        for op in [*reversed(graph.ops), *graph.ops]:
            unscaled = {t for t in op.inputs + op.outputs if t.dtype == x.dtype and not t.quantization}
            if unscaled & family:
                family |= unscaled
        for tensor in family:
            tensor.quantization = grid
    require(x.tensor.quantization == grid, "its scale and zero point differ from those that its input already has")
    return _converted(node, "DEQUANTIZE", x, "float32")


IMPORTERS: dict[str, Importer] = {
    "Cast": _cast,
    "CastLike": _cast,
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
}
