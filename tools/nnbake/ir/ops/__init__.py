"""Every operator that nnbake knows. A module for each operator or family holds all that defines it."""

from nnbake.ir.ops import (
    activations,
    binary,
    conversions,
    convolution,
    dense,
    fusions,
    gathers,
    joins,
    logic,
    loops,
    lstm,
    matmul,
    normalization,
    padding,
    pooling,
    reductions,
    reordering,
    reshapes,
    resize,
    slices,
    softmax,
    svdf,
    variables,
)
from nnbake.ir.ops.operator import Operator

OPERATORS: dict[str, Operator] = {
    **activations.OPERATORS,
    **binary.OPERATORS,
    **conversions.OPERATORS,
    **convolution.OPERATORS,
    **dense.OPERATORS,
    **fusions.OPERATORS,
    **gathers.OPERATORS,
    **joins.OPERATORS,
    **logic.OPERATORS,
    **loops.OPERATORS,
    **lstm.OPERATORS,
    **matmul.OPERATORS,
    **normalization.OPERATORS,
    **padding.OPERATORS,
    **pooling.OPERATORS,
    **reductions.OPERATORS,
    **reordering.OPERATORS,
    **reshapes.OPERATORS,
    **resize.OPERATORS,
    **slices.OPERATORS,
    **softmax.OPERATORS,
    **svdf.OPERATORS,
    **variables.OPERATORS,
}

# These only move data.
MOVEMENTS = tuple(kind for kind, operator in OPERATORS.items() if operator.move)
# In these, each output element depends on the input element in the same place, and on no other.
UNARY = (*activations.OPERATORS, "QUANTIZE", "DEQUANTIZE")
# These combine two tensors element by element.
BINARY = tuple(kind for kind, operator in binary.OPERATORS.items() if not operator.folded_if)
