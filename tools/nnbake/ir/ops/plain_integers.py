"""Arithmetic on int32 that have no scale, such as the indices on their way into an embedding."""

from nnbake.ir import Activation, Fused, Op

PLAIN_INTEGER_KINDS = ("ABS", "ADD", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "MUL", "NEG", "SUB")


def is_plain_integer(op: Op) -> bool:
    """inputs and output must all be int32, with no fused activation; results wrap, and a divisor of 0 gives 0"""
    unfused = not isinstance(op.attributes, Fused) or op.attributes.activation is Activation.NONE
    return op.kind in PLAIN_INTEGER_KINDS and unfused and all(t.dtype == "int32" for t in op.inputs + op.outputs)
