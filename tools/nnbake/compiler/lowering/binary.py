"""Operators on two tensors, element by element. With a constant scalar, each is a table."""

from dataclasses import replace

from nnbake.compiler.lowering.registry import lowers
from nnbake.compiler.tables import lookup, table_input
from nnbake.ir import Activation, Fused, Op
from nnbake.ir.arithmetic.fixed_point import activation_range
from nnbake.ir.ops.binary import adds_by_shifts, input_shifts
from nnbake.ir.problems import Binary, Lowered, Operation

_WITH_ACTIVATION: dict[str, Operation] = {"ADD": "add", "SUB": "subtract", "MUL": "multiply", "DIV": "divide"}
_OPERATIONS: dict[str, Operation] = {
    **_WITH_ACTIVATION,
    "PRELU": "prelu",
    "MAXIMUM": "maximum",
    "MINIMUM": "minimum",
    "SQUARED_DIFFERENCE": "squared_difference",
}


@lowers(*_OPERATIONS)
def binary(op: Op) -> Lowered:
    (a, b), output = op.inputs, op.outputs[0]
    if source := table_input(op):
        return lookup([op], source, output)
    activation = Fused.of(op).activation if op.kind in _WITH_ACTIVATION else Activation.NONE
    problem = Binary(a, output, b, _OPERATIONS[op.kind], activation_range(activation, output))
    if op.kind in ("ADD", "SUB") and adds_by_shifts(op):
        return [replace(problem, shifts=tuple(input_shifts(op)))]
    return [problem]
