"""Reading an operator's quantization rule, and the types that an operator can be given."""

from nnbake.ir import ABSENT, Op, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.checks import data_input
from nnbake.ir.ops.lstm import LSTM
from nnbake.ir.ops.quantization import QuantizationRule

FLOAT = "float32"
PRECISIONS = ("int8", "int16", FLOAT)  # from the cheapest to the most exact


def rule_of(op: Op) -> QuantizationRule:
    return OPERATORS[op.kind].quantization


def has_weights(op: Op) -> bool:
    return op.kind == LSTM or rule_of(op).weight_axis is not None


def operands(op: Op) -> list[Tensor]:
    """Return the inputs that hold real values, other than weights, biases and an LSTM's state."""
    return reals([data_input(op)] if has_weights(op) else op.inputs)


def reals(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.dtype == FLOAT and tensor is not ABSENT]
