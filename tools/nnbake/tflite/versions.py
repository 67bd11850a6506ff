"""The version that a file states for an operator: the first with a kernel for its types and options."""

from nnbake.ir import Activation, Fused, Op
from nnbake.ir.ops.binary import AdditionAttributes
from nnbake.ir.ops.dense import DenseAttributes
from nnbake.ir.ops.resize import ResizeAttributes
from nnbake.ir.ops.slices import StridedSliceAttributes

# For (int8, int16) activations. Other operators and types are at version 1.
_VERSIONS = {
    "ABS": (2, 3),
    "ADD": (2, 2),
    "ARG_MAX": (2, 1),
    "ARG_MIN": (2, 1),
    "AVERAGE_POOL_2D": (2, 3),
    "BATCH_MATMUL": (2, 3),
    "BATCH_TO_SPACE_ND": (2, 4),
    "BROADCAST_TO": (3, 3),
    "CONCATENATION": (2, 3),
    "CONV_2D": (3, 4),
    "DEPTHWISE_CONV_2D": (3, 5),
    "DEPTH_TO_SPACE": (2, 1),
    "DEQUANTIZE": (2, 3),
    "DIV": (2, 2),
    "EQUAL": (2, 4),
    "EXP": (2, 2),
    "FILL": (3, 3),
    "FULLY_CONNECTED": (4, 7),
    "GATHER": (2, 4),
    "GATHER_ND": (1, 3),
    "GELU": (2, 3),
    "GREATER": (2, 1),
    "GREATER_EQUAL": (2, 3),
    "L2_NORMALIZATION": (2, 1),
    "LEAKY_RELU": (1, 2),
    "LESS": (2, 3),
    "LESS_EQUAL": (2, 1),
    "LOG": (2, 2),
    "LOGISTIC": (2, 3),
    "LOG_SOFTMAX": (2, 1),
    "MAXIMUM": (2, 4),
    "MAX_POOL_2D": (2, 3),
    "MEAN": (2, 3),
    "MINIMUM": (2, 4),
    "MIRROR_PAD": (2, 3),
    "MUL": (2, 4),
    "NOT_EQUAL": (2, 1),
    "PACK": (2, 3),
    "PAD": (2, 3),
    "PADV2": (2, 3),
    "REDUCE_MAX": (2, 3),
    "REDUCE_MIN": (2, 3),
    "RELU": (2, 3),
    "RELU6": (2, 3),
    "RESIZE_BILINEAR": (2, 4),
    "RESIZE_NEAREST_NEIGHBOR": (2, 4),
    "REVERSE_V2": (3, 1),
    "RSQRT": (2, 3),
    "SELECT": (2, 2),
    "SLICE": (2, 4),
    "SOFTMAX": (2, 3),
    "SPACE_TO_BATCH_ND": (2, 4),
    "SPACE_TO_DEPTH": (2, 1),
    "SPLIT": (2, 4),
    "SPLIT_V": (2, 1),
    "SQRT": (2, 2),
    "SQUARED_DIFFERENCE": (2, 1),
    "STRIDED_SLICE": (2, 1),
    "SUB": (2, 2),
    "SUM": (2, 1),
    "SVDF": (3, 1),
    "TANH": (2, 3),
    "TILE": (3, 1),
    "TRANSPOSE": (2, 5),
    "TRANSPOSE_CONV": (2, 1),
    "UNPACK": (2, 4),
}


def version(op: Op) -> int:
    activation = next((tensor.dtype for tensor in op.inputs + op.outputs if tensor.dtype in ("int8", "int16")), "")
    int8, int16 = _VERSIONS.get(op.kind, (1, 1))
    return max({"int8": int8, "int16": int16}.get(activation, 1), _feature_version(op, activation))


def _feature_version(op: Op, activation: str) -> int:
    int4_weights = any(tensor.dtype == "int4" for tensor in op.inputs)
    match op.kind:
        case "CONV_2D" | "DEPTHWISE_CONV_2D" if int4_weights:
            return 7
        case "FULLY_CONNECTED" if int4_weights:
            return 10
        case "FULLY_CONNECTED" if len(op.inputs) == 2:
            return 6
        case "FULLY_CONNECTED" if DenseAttributes.of(op).keep_dims:
            return 5
        case "QUANTIZE" if op.outputs[0].dtype == "int16":
            return 2
        case "STRIDED_SLICE" if StridedSliceAttributes.of(op).relative_end:
            return 8
        case "STRIDED_SLICE" if (
            StridedSliceAttributes.of(op).ellipsis_mask or StridedSliceAttributes.of(op).new_axis_mask
        ):
            return 6
        case "ADD" | "SUB" if activation == "int16" and not AdditionAttributes.of(op).power_of_two_int16:
            return 3 if op.kind == "ADD" else 5
        case "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" if ResizeAttributes.of(op).half_pixel_centers:
            return 3
        case "RESIZE_NEAREST_NEIGHBOR" if ResizeAttributes.of(op).align_corners:
            return 3
        case "SPACE_TO_BATCH_ND" | "BATCH_TO_SPACE_ND" if len(op.inputs[0].shape) != 4:
            return 3
        case "TRANSPOSE_CONV" if Fused.of(op).activation is not Activation.NONE:
            return 4
        case "TRANSPOSE_CONV" if op.optional(3):
            return 3
    return 1
