"""The problems that are the same for every type of element: logic, casts, and picking by computed indices."""

from dataclasses import dataclass

from nnbake.ir.graph import Tensor
from nnbake.ir.problems import Problem


@dataclass(frozen=True, eq=False)
class Pointwise(Problem):
    """Each output element is a function of the stored values in the same place, with broadcasting."""

    others: tuple[Tensor, ...]
    function: str  # the operator's name in lower case
    real: bool = False  # it compares the inputs after scaling them, with 8 fraction bits

    @property
    def inputs(self) -> list[Tensor]:
        return [self.source, *self.others]


@dataclass(frozen=True, eq=False)
class Pick(Problem):
    """The source is [batch, outer, *lengths, run], and the indices are [batch, pick, one for each of `lengths`].

    The output is [batch, outer, pick, run]. An index outside its axis takes the nearest end of it.
    """

    indices: Tensor
    batches: int
    outer: int
    lengths: tuple[int, ...]

    @property
    def inputs(self) -> list[Tensor]:
        return [self.source, self.indices]
