"""The one table between the schema's options and the attributes of `ir`, for reading and for writing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nnbake.common.errors import BadInput
from nnbake.ir import Activation, Attributes, Op
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.padding import Mirror
from nnbake.ir.ops.windows import Padding, Windowed, margins_for
from nnbake.tflite.names import TYPE_CODES, TYPE_NAMES, members


@dataclass(frozen=True)
class Field:
    """One attribute is stored in these options. `read` takes their values, and `write` gives them back."""

    options: tuple[str, ...]
    read: Callable[..., Any] = lambda value: value
    write: Callable[[Any], tuple[Any, ...]] = lambda value: (value,)


@dataclass(frozen=True)
class Implied:
    """An option repeats what the operator's tensors say, so it needs no attribute."""

    value: Callable[[Op], int]
    checked: bool = True  # LiteRT reads it, so a file in which it differs is damaged


@dataclass(frozen=True)
class Layout:
    table: str  # the schema's name for the operator's options
    fields: Mapping[str, Field] = field(default_factory=dict)  # by attribute
    implied: Mapping[str, Implied] = field(default_factory=dict)  # by option

    @property
    def code(self) -> int:
        return int(getattr(schema.BuiltinOptions, self.table))

    @property
    def options_class(self) -> Any:
        return getattr(schema, self.table + "T")


def _plain(option: str) -> Field:
    return Field((option,))


def _pair(height: str, width: str) -> Field:
    return Field((height, width), lambda *pair: pair, tuple)


def _choice(option: str, what: str, meanings: Mapping[int, Any]) -> Field:
    codes = {meaning: code for code, meaning in meanings.items()}

    def read(code: int) -> Any:
        if code not in meanings:
            raise BadInput(f"it is damaged, or from a newer converter: there is no {what} with the number {code}")
        return meanings[code]

    return Field((option,), read, lambda meaning: (codes[meaning],))


def _enum(option: str, what: str, theirs: type, ours: Any) -> Field:
    return _choice(option, what, {code: ours[name] for name, code in members(theirs).items()})


def _vector(option: str, collect: Callable[[list[int]], Any] = tuple) -> Field:
    def read(values: np.ndarray | None) -> Any:
        return collect([] if values is None else np.asarray(values).tolist())

    return Field((option,), read, lambda values: (list(values) or None,))


def _text(option: str) -> Field:
    return Field((option,), lambda text: text or b"")


def _depth_multiplier(op: Op) -> int:
    source, weights = (tensor.shape[-1] if tensor.shape else 1 for tensor in op.inputs[:2])
    return weights // max(source, 1)


_PADDING = _enum("padding", "padding", schema.Padding, Padding)
_FUSED = {"activation": _enum("fusedActivationFunction", "activation", schema.ActivationFunctionType, Activation)}
_STRIDED = _FUSED | {"strides": _pair("strideH", "strideW")}
_DILATED = _STRIDED | {"dilations": _pair("dilationHFactor", "dilationWFactor")}
_BIAS_TYPE = {"bias_type": _choice("quantizedBiasType", "type", {**TYPE_NAMES, 0: None})}  # 0 is the default
_HYBRID = {"asymmetric_inputs": _plain("asymmetricQuantizeInputs")}
_TRANSPOSES = {"transpose_left": _plain("adjX"), "transpose_right": _plain("adjY")}
_AXIS = {"axis": _plain("axis")}
_ADDITION = _FUSED | {"power_of_two_int16": _plain("potScaleInt16")}
_RESIZE = {"align_corners": _plain("alignCorners"), "half_pixel_centers": _plain("halfPixelCenters")}
_POOL = Layout("Pool2DOptions", _STRIDED | {"size": _pair("filterHeight", "filterWidth")})
_REDUCER = Layout("ReducerOptions", {"keep_dims": _plain("keepDims")})
_OUTPUT_COUNT = Implied(lambda op: len(op.outputs))
_OUTPUT_TYPE = Implied(lambda op: TYPE_CODES.get(op.outputs[0].dtype, -1))
_DENSE = {
    "keep_dims": _plain("keepNumDims"),
    "shuffled_weights": _choice("weightsFormat", "format of weights", {0: False, 1: True}),
    "weight_encoding": _vector("quantSpec", bytes),
}
_LSTM = {
    "time_major": _plain("timeMajor"),
    "cell_clip": _plain("cellClip"),
    "projection_clip": _plain("projClip"),
    "diagonal": _plain("diagonalRecurrentTensors"),
}
_STRIDED_SLICE = {
    "begin_mask": _plain("beginMask"),
    "end_mask": _plain("endMask"),
    "ellipsis_mask": _plain("ellipsisMask"),
    "new_axis_mask": _plain("newAxisMask"),
    "shrink_axis_mask": _plain("shrinkAxisMask"),
    "relative_end": _plain("offset"),
}
_CAST_TYPES = {
    "inDataType": Implied(lambda op: TYPE_CODES[op.inputs[0].dtype], checked=False),
    "outDataType": replace(_OUTPUT_TYPE, checked=False),
}

# The other operators of `ir` have no options.
LAYOUTS = {
    "ADD": Layout("AddOptions", _ADDITION),
    "ARG_MAX": Layout("ArgMaxOptions", implied={"outputType": _OUTPUT_TYPE}),
    "ARG_MIN": Layout("ArgMinOptions", implied={"outputType": _OUTPUT_TYPE}),
    "AVERAGE_POOL_2D": _POOL,
    "BATCH_MATMUL": Layout("BatchMatMulOptions", _HYBRID | _TRANSPOSES),
    "CALL_ONCE": Layout("CallOnceOptions", {"subgraph": _plain("initSubgraphIndex")}),
    "CAST": Layout("CastOptions", implied=_CAST_TYPES),
    "CONCATENATION": Layout("ConcatenationOptions", _FUSED | _AXIS),
    "CONV_2D": Layout("Conv2DOptions", _DILATED | _BIAS_TYPE),
    "CUMSUM": Layout("CumsumOptions", {"exclusive": _plain("exclusive"), "reverse": _plain("reverse")}),
    "DEPTHWISE_CONV_2D": Layout(
        "DepthwiseConv2DOptions", _DILATED, {"depthMultiplier": Implied(_depth_multiplier, checked=False)}
    ),
    "DEPTH_TO_SPACE": Layout("DepthToSpaceOptions", {"block_size": _plain("blockSize")}),
    "DIV": Layout("DivOptions", _FUSED),
    "FULLY_CONNECTED": Layout("FullyConnectedOptions", _FUSED | _BIAS_TYPE | _HYBRID | _DENSE),
    "GATHER": Layout("GatherOptions", _AXIS | {"batch_dims": _plain("batchDims")}),
    "GELU": Layout("GeluOptions", {"approximate": _plain("approximate")}),
    "L2_NORMALIZATION": Layout("L2NormOptions", _FUSED),
    "L2_POOL_2D": _POOL,
    "LEAKY_RELU": Layout("LeakyReluOptions", {"alpha": _plain("alpha")}),
    "MAX_POOL_2D": _POOL,
    "MEAN": _REDUCER,
    "MIRROR_PAD": Layout("MirrorPadOptions", {"mode": _enum("mode", "mirror mode", schema.MirrorPadMode, Mirror)}),
    "MUL": Layout("MulOptions", _FUSED),
    "PACK": Layout("PackOptions", _AXIS, {"valuesCount": Implied(lambda op: len(op.inputs))}),
    "REDUCE_ALL": _REDUCER,
    "REDUCE_ANY": _REDUCER,
    "REDUCE_MAX": _REDUCER,
    "REDUCE_MIN": _REDUCER,
    "REDUCE_PROD": _REDUCER,
    # Older files write a scalar's shape as [0].
    "RESHAPE": Layout("ReshapeOptions", {"shape": _vector("newShape", lambda new: () if new == [0] else tuple(new))}),
    "RESIZE_BILINEAR": Layout("ResizeBilinearOptions", _RESIZE),
    "RESIZE_NEAREST_NEIGHBOR": Layout("ResizeNearestNeighborOptions", _RESIZE),
    "SHAPE": Layout("ShapeOptions", implied={"outType": replace(_OUTPUT_TYPE, checked=False)}),
    "SOFTMAX": Layout("SoftmaxOptions", {"beta": _plain("beta")}),
    "SPACE_TO_DEPTH": Layout("SpaceToDepthOptions", {"block_size": _plain("blockSize")}),
    "SPLIT": Layout("SplitOptions", implied={"numSplits": _OUTPUT_COUNT}),
    "SPLIT_V": Layout("SplitVOptions", implied={"numSplits": _OUTPUT_COUNT}),
    "SQUEEZE": Layout("SqueezeOptions", {"axes": _vector("squeezeDims")}),
    "STRIDED_SLICE": Layout("StridedSliceOptions", _STRIDED_SLICE),
    "SUB": Layout("SubOptions", _ADDITION),
    "SUM": _REDUCER,
    "SVDF": Layout("SVDFOptions", _FUSED | _HYBRID | {"rank": _plain("rank")}),
    "TRANSPOSE_CONV": Layout("TransposeConvOptions", _STRIDED | _BIAS_TYPE),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Layout("UnidirectionalSequenceLSTMOptions", _FUSED | _HYBRID | _LSTM),
    "UNPACK": Layout("UnpackOptions", _AXIS, {"num": _OUTPUT_COUNT}),
    "VAR_HANDLE": Layout("VarHandleOptions", {"name": _text("sharedName"), "container": _text("container")}),
    "WHILE": Layout("WhileOptions", {"condition": _plain("condSubgraphIndex"), "body": _plain("bodySubgraphIndex")}),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Foreign(Attributes):
    """An operator that `ir` does not define keeps the file's own records, so that it can be written back whole."""

    code: schema.OperatorCodeT
    operator: schema.OperatorT


def read_options(op: Op, options: Any) -> Padding | None:
    """Give the operator its attributes, and return any rule from which its margins follow once shapes are known."""
    for option, implied in LAYOUTS[op.kind].implied.items():
        if implied.checked and op.outputs and getattr(options, option) != implied.value(op):
            raise BadInput(f"it is damaged: the options of {op.description} do not match its inputs and outputs")
    op.attributes = _attributes(op.kind, options)
    return _PADDING.read(options.padding) if isinstance(op.attributes, Windowed) else None


def written_options(op: Op) -> tuple[int, Any]:
    """Return the schema's number for the operator's options, and the options. Raises BadInput if they lose anything."""
    if op.kind not in LAYOUTS:
        return schema.BuiltinOptions.NONE, None
    layout, attributes = LAYOUTS[op.kind], OPERATORS[op.kind].attributes.of(op)
    values = {option: implied.value(op) for option, implied in layout.implied.items()}
    for attribute, stored in layout.fields.items():
        values |= zip(stored.options, stored.write(getattr(attributes, attribute)), strict=True)
    options = layout.options_class(**values)
    kept = _attributes(op.kind, options)
    if isinstance(kept, Windowed):
        padding = Padding.SAME if np.any(Windowed.of(op).margins) else Padding.VALID
        (options.padding,) = _PADDING.write(padding)
        kept = replace(kept, margins=margins_for(op, padding))
    if kept != attributes:
        lost = [name for name, value in vars(attributes).items() if value != getattr(kept, name)]
        raise BadInput(f"a .tflite file has no way to state the {' and '.join(lost)} of {op.description}")
    return layout.code, options


def _attributes(kind: str, options: Any) -> Attributes:
    values = {
        attribute: stored.read(*(getattr(options, option) for option in stored.options))
        for attribute, stored in LAYOUTS[kind].fields.items()
    }
    return OPERATORS[kind].attributes(**values)
