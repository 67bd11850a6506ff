"""WHILE, which converters write for recurrent layers. Reading a file unrolls it; see ir/unroll.py."""

from dataclasses import dataclass

from nnbake.ir import Attributes, Op, Shape
from nnbake.ir.ops.operator import NotConstant, Operator


@dataclass(frozen=True, kw_only=True)
class LoopAttributes(Attributes):
    """These are the numbers of two subgraphs, which both take the loop's values. The body gives the next ones."""

    condition: int
    body: int


def _unknown_shapes(op: Op) -> list[Shape]:
    raise NotConstant


OPERATORS = {
    "WHILE": Operator(
        _unknown_shapes,
        LoopAttributes,
        inputs=None,
        folded_if="the number of turns, and the shapes in each, must be known when compiling",
    )
}
