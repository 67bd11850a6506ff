"""L2_NORMALIZATION, which scales each vector along the last axis to length 1."""

from nnbake.ir import Fused
from nnbake.ir.ops.checks import no_integer_form
from nnbake.ir.ops.operator import Operator, same_shape
from nnbake.ir.ops.quantization import SIGNED_FRACTIONS, QuantizationRule

OPERATORS = {
    "L2_NORMALIZATION": Operator(
        same_shape, Fused, checks=(no_integer_form,), quantization=QuantizationRule(SIGNED_FRACTIONS)
    )
}
