"""The table that says how each operator becomes kernels."""

from collections.abc import Callable

from nnbake.ir import Op
from nnbake.kernels import Lowered

Lowering = Callable[[Op], Lowered]

LOWERINGS: dict[str, Lowering] = {}


def operator(*kinds: str) -> Callable[[Lowering], Lowering]:
    """Register a lowering. It sees operators that have passed their checks, as the passes have left them."""

    def register(lower: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(kinds, lower))
        return lower

    return register
