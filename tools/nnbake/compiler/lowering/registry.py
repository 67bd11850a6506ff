"""The table that says how each operator becomes problems."""

from collections.abc import Callable

from nnbake.ir import Op
from nnbake.ir.problems import Lowered

Lowering = Callable[[Op], Lowered]

LOWERINGS: dict[str, Lowering] = {}


def lowers(*kinds: str) -> Callable[[Lowering], Lowering]:
    """Register a lowering. It sees operators that have passed their checks, as the passes have left them."""

    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(kinds, lowering))
        return lowering

    return register
