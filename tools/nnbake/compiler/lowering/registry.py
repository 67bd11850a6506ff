"""The table that says how each operator becomes problems."""

from collections.abc import Callable

from nnbake.ir import Op
from nnbake.ir.ops.floats import is_float
from nnbake.ir.ops.plain_integers import is_plain_integer
from nnbake.ir.problems import Lowered

Lowering = Callable[[Op], Lowered]

PLAIN_INTEGERS = "plain_integers"  # stands for the kind of any arithmetic on int32

_LOWERINGS: dict[tuple[str, bool], Lowering] = {}  # by the operator's kind, and whether it computes in float


def lowers(*kinds: str, floats: bool = False) -> Callable[[Lowering], Lowering]:
    """Register a lowering. It sees operators that have passed their checks, as the passes have left them."""

    def register(lowering: Lowering) -> Lowering:
        _LOWERINGS.update({(kind, floats): lowering for kind in kinds})
        return lowering

    return register


def lower_op(op: Op) -> Lowered:
    return _LOWERINGS[PLAIN_INTEGERS if is_plain_integer(op) else op.kind, is_float(op)](op)
