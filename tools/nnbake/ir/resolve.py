"""Working out every shape from those of the inputs, and folding the arithmetic on shapes.

LiteRT ignores the shapes that a file states for computed tensors, and with a dynamic batch they are placeholders.
"""

from collections.abc import Mapping

import numpy as np

from nnbake.ir import Graph, Op, Tensor, limits
from nnbake.ir.checker import check_shape, explaining_misfits, output_shapes
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.joins import one_quantization
from nnbake.ir.ops.movement import JOINS, MOVABLE_TYPES, moved
from nnbake.ir.ops.operator import INDEX_TYPES
from nnbake.ir.ops.padding import padding_value
from nnbake.ir.ops.windows import Padding, apply_padding
from nnbake.ir.origins import origins

_LONGEST_SHAPE_VECTOR = 1000
_COUNTING_TYPES = (*INDEX_TYPES, "bool")  # of shapes, and of the counters and conditions of loops


def resolve(graph: Graph, paddings: Mapping[Op, Padding]) -> None:
    """Give each tensor its shape, and each operator in `paddings` the margins that its rule then implies.

    Operators that only compute or move constants are dropped, and their outputs become constants.
    """
    unsure: set[Tensor] = set()  # downstream of an operator that will be refused
    kept, elements = [], 0
    for op in graph.ops:
        with explaining_misfits(op):
            if op in paddings:
                apply_padding(op, paddings[op])
            if unsure.intersection(op.inputs) or not resolve_op(op):
                unsure.update(op.outputs)
        moves = op.kind in OPERATORS and OPERATORS[op.kind].move
        elements += sum(tensor.size for tensor in (op.inputs + op.outputs if moves else op.outputs))
        limits.within(elements, limits.COMPUTED_ELEMENTS, "elements to compute or move")
        if not op.outputs or op.outputs[0].data is None:
            kept.append(op)
    graph.ops = kept


def resolve_op(op: Op) -> bool:
    """Give the outputs their shapes, and any known values. Return whether the shapes could be worked out."""
    shapes = output_shapes(op)
    if shapes is None:
        return False
    for tensor, shape in zip(op.outputs, shapes, strict=True):
        tensor.shape = shape
        check_shape(tensor)
    for tensor, values in zip(op.outputs, _constant_outputs(op), strict=False):
        tensor.data = values
    return True


def _constant_outputs(op: Op) -> list[np.ndarray]:
    """Return the values of all the outputs, or of none."""
    operator = OPERATORS[op.kind]
    if op.kind == "ZEROS_LIKE" and op.outputs[0].dtype in MOVABLE_TYPES:
        return [np.zeros(op.outputs[0].shape, op.outputs[0].dtype)]
    all_constant = all(tensor.constant for tensor in op.inputs)
    if operator.on_indices and op.outputs[0].dtype in _COUNTING_TYPES and not op.outputs[0].quantization:
        short = all(tensor.size <= _LONGEST_SHAPE_VECTOR and tensor.dtype in _COUNTING_TYPES for tensor in op.inputs)
        if op.kind == "SHAPE" or (all_constant and short):
            return [np.asarray(operator.on_indices(op)).astype(op.outputs[0].dtype)]
    rescales = op.kind in JOINS and not one_quantization(op)
    if (
        operator.move
        and all_constant
        and not rescales
        and len({tensor.dtype for tensor in moved(op) + op.outputs}) == 1
    ):
        pool = np.concatenate([tensor.values.ravel() for tensor in moved(op)])
        pool = np.append(pool, np.array(padding_value(op), pool.dtype))  # last, where PADDING points
        return [np.asarray(pool[numbers]) for numbers in origins(op)]
    return []
