"""What must hold of any graph: as it is imported, and after each pass."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op, Shape, Tensor, limits
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.operator import NotConstant, require


def check_graph(graph: Graph) -> None:
    """Raise BadInput unless the structure is sound, and each operator has the attributes and shapes that it defines.

    Importers establish all this, so the compiler need not call it. The tests do, after every pass.
    """
    check_structure(graph)
    for tensor in graph.tensors():
        if tensor.data is not None and tensor.dtype == tensor.data.dtype.name and tensor.data.size != tensor.size:
            raise BadInput(f"tensor '{tensor.name}' is {list(tensor.shape)} and holds {tensor.data.size} values")
    unsure: set[Tensor] = set()  # downstream of an operator that will be refused
    for op in graph.ops:
        with explaining_misfits(op):
            _check_attributes(op)
            shapes = None if unsure.intersection(op.inputs) else output_shapes(op)
            found = [tensor.shape for tensor in op.outputs]
            require(shapes in (None, found), f"its outputs are {found}, and should be {shapes}")
        if shapes is None:
            unsure.update(op.outputs)


def check_structure(graph: Graph) -> None:
    """Raise BadInput unless each tensor has a possible shape, and is written once before it is read."""
    for tensor in graph.tensors():
        check_shape(tensor)
    _check_order(graph)


def check_shape(tensor: Tensor) -> None:
    if min(tensor.shape, default=0) < 0:
        raise BadInput(f"tensor '{tensor.name}' has the impossible shape {list(tensor.shape)}")
    limits.within(len(tensor.shape), limits.RANK, f"dimensions in tensor '{tensor.name}'")
    elements = math.prod(max(1, length) for length in tensor.shape)
    limits.within(elements, limits.TENSOR_ELEMENTS, f"elements in tensor '{tensor.name}'")


def output_shapes(op: Op) -> list[Shape] | None:
    """Apply the operator's shape rule. Return None if it has none, or if the shapes are not known when compiling."""
    if op.kind not in OPERATORS:
        return None
    operator = OPERATORS[op.kind]
    if operator.inputs is not None and len(op.inputs) not in operator.inputs:
        raise ValueError(f"its number of inputs must be {' or '.join(map(str, operator.inputs))}")
    try:
        shapes = operator.shapes(op)
    except NotConstant:
        return None
    require(len(shapes) == len(op.outputs), f"its number of outputs must be {len(shapes)}")
    return shapes


@contextmanager
def explaining_misfits(op: Op) -> Iterator[None]:
    """Turn whatever NumPy or a shape rule raises on inputs that do not fit into a message that names the layer."""
    try:
        with np.errstate(all="raise"):
            yield
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        inputs = ", ".join(f"{t.dtype}{list(t.shape)}" for t in op.inputs[:5] if t is not ABSENT) or "no inputs"
        reason = f": {error}" if isinstance(error, ValueError) else ""
        named = f' (the layer is in "{op.layer_name}")' if op.layer_name else ""
        raise BadInput(f"{op.description} cannot work on {inputs}{reason}{named}") from error


def _check_attributes(op: Op) -> None:
    if op.kind in OPERATORS:
        found, wanted = type(op.attributes), OPERATORS[op.kind].attributes
        require(found is wanted, f"its attributes are {found.__name__}, and should be {wanted.__name__}")


def _check_order(graph: Graph) -> None:
    ready = {ABSENT}

    def has_value(tensor: Tensor) -> bool:
        return tensor in ready or tensor.data is not None or tensor.variable

    def write(tensor: Tensor) -> None:
        if has_value(tensor):
            raise BadInput(f"tensor '{tensor.name}' gets its value in two places")
        ready.add(tensor)

    for tensor in graph.inputs:
        write(tensor)
    for op in graph.ops:
        for tensor in op.inputs:
            # An accelerator's operator takes scratch memory as an input. It is refused later, for what it is.
            if tensor.size and not has_value(tensor) and op.kind in OPERATORS:
                raise BadInput(
                    f"{op.description} reads tensor '{tensor.name}' before anything writes it: "
                    "the graph has a cycle or a missing part"
                )
        writes_state = op.kind in OPERATORS and OPERATORS[op.kind].writes_state
        for tensor in op.outputs:
            if not (writes_state and tensor.variable):
                write(tensor)
    for tensor in graph.outputs:
        if tensor.size and not has_value(tensor):
            raise BadInput(f"nothing writes the output '{tensor.name}'")
