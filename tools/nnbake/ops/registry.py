"""The table of operators: what each must satisfy, and how it becomes kernels."""

from collections.abc import Callable
from dataclasses import dataclass

from nnbake.ir import Op
from nnbake.kernels import Lowered

Check = Callable[[Op], bool]  # its docstring states the rule, and is what the user reads when it fails
Lowering = Callable[[Op], Lowered]


@dataclass(frozen=True)
class Operator:
    lower: Lowering
    checks: tuple[Check, ...]


OPERATORS: dict[str, Operator] = {}


def operator(*kinds: str, checks: tuple[Check, ...] = ()) -> Callable[[Lowering], Lowering]:
    """Register a lowering. Checks see the operator as the file has it; the lowering sees it after the passes."""

    def register(lower: Lowering) -> Lowering:
        OPERATORS.update(dict.fromkeys(kinds, Operator(lower, checks)))
        return lower

    return register
