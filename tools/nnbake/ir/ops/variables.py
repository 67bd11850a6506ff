"""Resource variables as files have them, and the operators on state tensors that the passes turn them into."""

from dataclasses import dataclass

from nnbake.ir import Attributes, Op, Shape
from nnbake.ir.ops.movement import MOVABLE_TYPES
from nnbake.ir.ops.operator import Operator, require, same_shape
from nnbake.ir.ops.quantization import KEEPS_SCALE


@dataclass(frozen=True, kw_only=True)
class VariableAttributes(Attributes):
    """Handles with equal attributes stand for the same variable, in any subgraph."""

    name: bytes
    container: bytes = b""


@dataclass(frozen=True, kw_only=True)
class CallOnceAttributes(Attributes):
    subgraph: int  # the number of the subgraph that runs before the first run


@dataclass(frozen=True, kw_only=True)
class CopyAttributes(Attributes):
    label: str  # the file's operator that it stands for: READ_VARIABLE or ASSIGN_VARIABLE


@dataclass(frozen=True, kw_only=True)
class ShiftInAttributes(Attributes):
    """The output is state. Its first elements drop out, and the input's come in at its end."""

    window: Shape


def stated_shapes(op: Op) -> list[Shape]:
    """A variable's shape is that of whatever was assigned to it, so the file has to be believed."""
    return [tensor.shape for tensor in op.outputs]


def window_shape(op: Op) -> list[Shape]:
    require(op.inputs[0].size <= op.outputs[0].size, "its window is smaller than its input")
    return [ShiftInAttributes.of(op).window]


def movable_type(op: Op) -> bool:
    """a variable must be int8, uint8, int16, int32, int64 or float32"""
    return op.inputs[0].dtype in MOVABLE_TYPES


_PLAIN_USE = "a variable must keep one type and shape, and be assigned before it is first read"
_PLAIN_START = "it must come first, and its subgraph must do nothing but assign constants to variables"

OPERATORS = {
    "VAR_HANDLE": Operator(stated_shapes, VariableAttributes, inputs=(0,), folded_if=_PLAIN_USE),
    "READ_VARIABLE": Operator(stated_shapes, folded_if=_PLAIN_USE, quantization=KEEPS_SCALE),
    "ASSIGN_VARIABLE": Operator(stated_shapes, inputs=(2,), folded_if=_PLAIN_USE, quantization=KEEPS_SCALE),
    "CALL_ONCE": Operator(stated_shapes, CallOnceAttributes, inputs=(0,), folded_if=_PLAIN_START),
    "copy": Operator(same_shape, CopyAttributes, checks=(movable_type,), writes_state=True),
    "view": Operator(same_shape, checks=(movable_type,)),
    "shift_in": Operator(window_shape, ShiftInAttributes, writes_state=True),
}
