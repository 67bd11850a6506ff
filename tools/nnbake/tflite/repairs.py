"""Faults of real converters that LiteRT rejects or miscomputes, mended in the file that it will be given."""

import math
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nnbake.common.errors import BadInput
from nnbake.ir import Op, Tensor
from nnbake.ir.checker import explaining_misfits
from nnbake.ir.ops.dense import overflows_int32
from nnbake.ir.ops.floats import FLOAT_CHECKS, is_float
from nnbake.ir.ops.lstm import CELL, LSTM
from nnbake.ir.scales import NEGLIGIBLE_SCALE
from nnbake.tflite.editor import Editor
from nnbake.tflite.names import TYPE_CODES
from nnbake.tflite.parser import Parsed

_CELL_SCALES = 2.0**-15, 2.0**-9  # outside these, LiteRT skips the cell's tanh


def repair(parsed: Parsed, file: Editor) -> list[str]:
    """Mend the file, and return a phrase for each repair. What was parsed is left as it was."""
    phrases = [_mend_quantized_dimensions(parsed, file), _widen_hybrid_weights(parsed, file)]
    for op in parsed.graph.ops:
        if op.kind == LSTM:
            phrases.append(_mend_cell_scale(op, file))
        elif op.kind == "DEPTHWISE_CONV_2D":
            phrases.append(_widen_int4_weights(op, file))
        elif op.kind == "FULLY_CONNECTED":
            phrases.append(_widen_sums(op, file))
        elif op.kind in ("ADD", "SUB"):
            phrases += [_mend_zero_scale(op, operand, file) for operand in op.inputs]
    return [phrase for phrase in phrases if phrase]


def _mend_quantized_dimensions(parsed: Parsed, file: Editor) -> str | None:
    """LiteRT checks every tensor of every subgraph, used or not."""
    count = 0
    for number, tensors in enumerate(parsed.tensors):
        for index, tensor in enumerate(tensors):
            if len(tensor.shape) == 1 and tensor.quantization and tensor.quantization.axis:
                file.model.subgraphs[number].tensors[index].quantization.quantizedDimension = 0
                count += 1
    return f"set quantized_dimension to 0 on {count} one-dimensional tensors" if count else None


def _widen_hybrid_weights(parsed: Parsed, file: Editor) -> str | None:
    """LiteRT would round each input of such a layer to int8. The floats keep their scales, to be stored small."""
    layers = set()
    for op in (op for op in parsed.graph.ops if op.kind in FLOAT_CHECKS):
        for position, weights in enumerate(op.inputs):
            is_compact = weights.constant and weights.quantization and weights.dtype in ("int4", "int8", "uint8")
            with explaining_misfits(op):
                if is_compact and is_float(op):
                    _retype_input(op, position, replace(weights, data=weights.real_values()), "float32", file)
                    layers.add(op)
    return (
        f"read the integer weights of {len(layers)} float layers as the floats that they stand for" if layers else None
    )


def _mend_cell_scale(op: Op, file: Editor) -> str | None:
    cell = op.optional(CELL)
    if not cell or cell.dtype != "int16" or not 0 < cell.scale < math.inf:
        return None
    clamped = min(max(cell.scale, _CELL_SCALES[0]), _CELL_SCALES[1])
    if clamped == cell.scale:
        return None
    stored = file.main.tensors[cell.index].quantization
    stored.scale = [clamped, *stored.scale[1:]]
    powers = f"from 2^{math.log2(cell.scale):.0f} to 2^{math.log2(clamped):.0f}"
    return f"changed the LSTM cell scale of layer {op.layers[0]} {powers}"


def _mend_zero_scale(op: Op, operand: Tensor, file: Editor) -> str | None:
    """Most of LiteRT's kernels take an all-zero constant with the scale 0, but those that add abort on it."""
    has_zero_scale = operand.quantization is not None and operand.quantization.scales == (0,)
    if not (has_zero_scale and operand.constant and (operand.values == operand.zero_point).all()):
        return None
    file.main.tensors[operand.index].quantization.scale = [NEGLIGIBLE_SCALE]
    return f"gave the all-zero constant of layer {op.layers[0]} a scale above 0"


def _widen_int4_weights(op: Op, file: Editor) -> str | None:
    """With int16 input, LiteRT's depthwise kernel reads packed int4 weights as if they were int8."""
    weights = op.optional(1)
    if not (weights and weights.constant and weights.dtype == "int4" and op.inputs[0].dtype == "int16"):
        return None
    _retype_input(op, 1, weights, "int8", file)
    return f"widened the int4 weights of layer {op.layers[0]} to int8"


def _widen_sums(op: Op, file: Editor) -> str | None:
    """LiteRT sums in the type of the bias. With int16 input, a long row of weights can overflow int32."""
    bias = op.optional(2)
    if not (bias and bias.dtype == "int32" and op.inputs[0].dtype == "int16" and _can_overflow(op)):
        return None
    _retype_input(op, 2, bias, "int64", file)
    options = file.main.operators[op.layers[0]].builtinOptions
    if isinstance(options, schema.FullyConnectedOptionsT):
        options.quantizedBiasType = TYPE_CODES["int64"]
    return f"widened the bias and sums of layer {op.layers[0]} to int64, as they can overflow int32"


def _can_overflow(op: Op) -> bool:
    """The graph has not been checked yet. A layer that makes no sense is left as it is, to be refused."""
    try:
        with explaining_misfits(op):
            return overflows_int32(op)
    except BadInput:
        return False


def _retype_input(op: Op, position: int, constant: Tensor, dtype: str, file: Editor) -> None:
    """The operator gets a tensor of its own, because others may share the old one."""
    assert constant.index is not None
    operator = file.main.operators[op.layers[0]]
    operator.inputs = np.array(operator.inputs)
    operator.inputs[position] = file.retyped(constant.index, constant.values.astype(dtype))
