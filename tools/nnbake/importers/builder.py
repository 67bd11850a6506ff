"""Adding operators to a graph, with each output's shape worked out by the operator's own rule."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nnbake.common.errors import BadInput
from nnbake.ir import Attributes, Graph, Op, Tensor, limits
from nnbake.ir.checker import check_shape, explaining_misfits
from nnbake.ir.ops import OPERATORS


def floats(name: str, values: ArrayLike) -> Tensor:
    """Return a float32 constant."""
    data = np.array(values, np.float32, order="C")
    return Tensor(name, data.shape, "float32", data=data)


def integers(name: str, values: ArrayLike) -> Tensor:
    """Return an int32 constant, such as an axis or a shape."""
    data = np.array(values, np.int32, order="C")
    return Tensor(name, data.shape, "int32", data=data)


def append(graph: Graph, kind: str, name: str, *inputs: Tensor, attributes: Attributes | None = None) -> Tensor:
    """Add an operator to the end of the graph, and return its one float32 output, which gets the name."""
    return append_many(graph, kind, name, inputs, 1, attributes)[0]


def append_many(
    graph: Graph, kind: str, name: str, inputs: Sequence[Tensor], count: int, attributes: Attributes | None = None
) -> list[Tensor]:
    """Add an operator with `count` float32 outputs, and return them."""
    if len(graph.ops) >= limits.OPERATORS:
        raise BadInput(f"at {name} it passes the limit of {limits.OPERATORS:,} operators")
    outputs = [Tensor(name, (), "float32") for _ in range(count)]
    op = Op(kind, list(inputs), outputs, attributes or OPERATORS[kind].attributes())
    with explaining_misfits(op):
        for tensor, shape in zip(outputs, OPERATORS[kind].shapes(op), strict=True):
            tensor.shape = shape
            check_shape(tensor)
    graph.ops.append(op)
    return outputs
