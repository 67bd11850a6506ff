"""The float32 forms of the operators. They ask far less than the integer forms, so a few checks serve them all."""

from nnbake.ir import ABSENT, Op
from nnbake.ir.ops import activations, lstm, svdf
from nnbake.ir.ops.binary import slopes_broadcast
from nnbake.ir.ops.checks import data_input, known_activation
from nnbake.ir.ops.convolution import constant_shape, small_strides
from nnbake.ir.ops.dense import plain_matrix
from nnbake.ir.ops.operator import INDEX_TYPES, Check
from nnbake.ir.ops.reductions import constant_axes
from nnbake.ir.ops.resize import constant_size, one_alignment
from nnbake.ir.ops.weighted import bias_of
from nnbake.ir.ops.windows import short_window


def all_float32(op: Op) -> bool:
    """inputs and output must all be float32, apart from axes and sizes"""
    operands = [tensor for tensor in op.inputs if tensor is not ABSENT and tensor.dtype not in INDEX_TYPES]
    has_settings = op.kind in _WITH_SETTINGS or len(operands) == sum(tensor is not ABSENT for tensor in op.inputs)
    return has_settings and all(tensor.dtype == "float32" for tensor in operands + op.outputs)


def constant_weights(op: Op) -> bool:
    """the weights and biases must be constant"""
    return all(
        tensor is ABSENT or tensor is data_input(op) or tensor.constant or tensor.variable for tensor in op.inputs
    )


def bias_for_each_channel(op: Op) -> bool:
    """the bias, if any, must have one value for each channel"""
    bias = bias_of(op)
    return not bias or (bias.size,) == op.outputs[0].shape[-1:]


def variable_state(op: Op) -> bool:
    """the state must be a variable"""
    return op.inputs[4].variable


def one_position(op: Op) -> bool:
    """the output must be int32 or int64, for one axis"""
    return op.outputs[0].dtype in INDEX_TYPES and op.inputs[1].size == 1


def one_axis(op: Op) -> bool:
    """it must run along one of the input's axes"""
    rank = len(op.inputs[0].shape)
    return -rank <= op.inputs[1].values.item() < rank


_REDUCTIONS = ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN")
_WITH_SETTINGS = (*_REDUCTIONS, "CUMSUM", "RESIZE_BILINEAR", "TRANSPOSE_CONV")
_PLAIN = (
    *activations.OPERATORS,
    *("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "POW", "FLOOR_DIV", "FLOOR_MOD", "ADD_N"),
    *("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "BATCH_MATMUL"),
)
_FUSED = (all_float32, known_activation)
_WEIGHTED = (*_FUSED, constant_weights, bias_for_each_channel)

FLOAT_CHECKS: dict[str, tuple[Check, ...]] = {
    **dict.fromkeys(_PLAIN, (all_float32,)),
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV", "MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"), _FUSED),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), (*_WEIGHTED, short_window)),
    **dict.fromkeys(_REDUCTIONS, (all_float32, constant_axes)),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN"), (one_position, constant_axes)),
    "CUMSUM": (all_float32, constant_axes, one_axis),
    "FULLY_CONNECTED": (*_FUSED, bias_for_each_channel, plain_matrix),
    "PRELU": (all_float32, slopes_broadcast),
    "RESIZE_BILINEAR": (all_float32, constant_size, one_alignment),
    "SVDF": (*_FUSED, constant_weights, variable_state, svdf.filters_agree),
    "TRANSPOSE_CONV": (*_WEIGHTED, constant_shape, small_strides),
    lstm.LSTM: (all_float32, constant_weights, lstm.plain_gates, lstm.tanh_activation, lstm.shapes_agree),
}


def is_float(op: Op) -> bool:
    """Say whether the operator does arithmetic in float32. Moving floats or converting them does not count."""
    return op.kind in FLOAT_CHECKS and data_input(op).dtype == "float32"
