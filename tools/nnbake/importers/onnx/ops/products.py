"""Matrix products. One with a constant is a FULLY_CONNECTED, and one of two computed values a BATCH_MATMUL."""

import math
from collections.abc import Sequence

import numpy as np

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import number, plus, scaled
from nnbake.importers.onnx.values import Constant, Layout, Value, View, unfolded, with_rank
from nnbake.ir.ops.operator import require


def dense(node: Node, x: Value, weights: Constant, axis: int) -> Value:
    """Multiply each vector along the axis by weights that have a row for each output.

    The weights' columns are put in the order in which the vectors are stored, so flattening an image moves nothing.
    """
    units, depth = weights.shape
    require(depth == x.shape[axis], f"its weights take {depth} values, and its input has {x.shape[axis]}")
    factors = node.view(x).factors()
    source = node.view(unfolded(x, factors))
    first, count = sum(map(len, factors[:axis])), len(factors[axis])
    order = [part for part in source.layout() if part is not None]
    inner = [part for part in order if first <= part < first + count]
    outer = [part for part in order if part not in inner]
    columns = weights.reshaped((units, *factors[axis])).transposed([0, *(1 + part - first for part in inner)])

    stored = source.tensor.shape
    keep_dims = len(stored) > 2 and stored[-1] == depth
    vectors = node.stored(
        node.transposed(source, outer + inner), stored if keep_dims else (source.tensor.size // depth, depth)
    )
    operands = node.stored(columns, weights.shape), node.stored(number(np.zeros(units)))
    product = View.of(node.emit("FULLY_CONNECTED", vectors, *operands, keep_dims=keep_dims))
    product = product.reshaped([*(source.shape[part] for part in outer), units])
    product = product.transposed(np.argsort([*outer, first]).tolist())
    return product.reshaped((*x.shape[:axis], units, *x.shape[axis + 1 :]))


def matrix_product(node: Node, a: Value, b: Value) -> Value:
    """Both operands have at least two axes."""
    rank = max(len(a.shape), len(b.shape))
    a, b = with_rank(a, rank), with_rank(b, rank)
    require(a.shape[-1] == b.shape[-2], f"{list(a.shape)} and {list(b.shape)} cannot be multiplied")
    if isinstance(b, Constant) and math.prod(b.shape[:-2]) == 1:
        return dense(node, a, b.reshaped(b.shape[-2:]).transposed((1, 0)), rank - 1)
    if isinstance(a, Constant) and math.prod(a.shape[:-2]) == 1:
        return dense(node, b, a.reshaped(a.shape[-2:]), rank - 2)
    # The kernel reads both operands along the summed axis, so a right operand that has to be moved is laid out so.
    plain: Layout = tuple(range(rank))
    in_order = isinstance(b, View) and len(b.runs) <= 1
    right = node.tensor(b, plain if in_order else (*plain[:-2], rank - 1, rank - 2))
    return View.of(node.emit("BATCH_MATMUL", node.tensor(a, plain), right, transpose_right=not in_order))


def _matmul(node: Node, a: Value, b: Value) -> Value:
    """A vector counts as a row on the left and as a column on the right, and the product lacks that axis."""
    left_vector, right_vector = len(a.shape) == 1, len(b.shape) == 1
    product = matrix_product(node, with_rank(a, 2), b.reshaped((*b.shape, 1)) if right_vector else b)
    *batch, rows, columns = product.shape
    return product.reshaped(batch + ([] if left_vector else [rows]) + ([] if right_vector else [columns]))


def _gemm(node: Node) -> Value:
    a, b = (
        node.transposed(node.input(position), (1, 0)) if node.attributes.get(flag) else node.input(position)
        for position, flag in enumerate(("transA", "transB"))
    )
    product = scaled(node, _matmul(node, a, b), node.attributes.get("alpha", 1))
    addend = node.optional(2)
    return plus(node, product, scaled(node, addend, node.attributes.get("beta", 1))) if addend else product


def _einsum(node: Node) -> Value:
    """Each operand's axes are grouped into a batch, the summed ones and its own, which makes a matrix product."""
    operands = [node.input(position) for position in range(len(node.inputs))]
    *terms, result = _subscripts(node.attributes["equation"], operands)
    if len(terms) == 1 and sorted(terms[0]) == sorted(result):
        return node.transposed(operands[0], [terms[0].index(letter) for letter in result])
    require(len(terms) == 2, "only a transpose, or a product of two operands, is supported")
    left, right = terms
    lengths = dict(zip(left + right, operands[0].shape + operands[1].shape, strict=True))
    batch = [letter for letter in left if letter in right and letter in result]
    summed = [letter for letter in left if letter in right and letter not in result]
    rows, columns = [x for x in left if x not in right], [x for x in right if x not in left]
    letters = batch + rows + columns
    plain = sorted(letters) == sorted(result) and all(len(set(term)) == len(term) for term in terms)
    require(plain, "diagonals, and sums within one operand, are not supported")

    def grouped(operand: Value, term: str, *groups: list[str]) -> Value:
        require(operand.shape == tuple(map(lengths.get, term)), "its operands must not broadcast")
        ordered = node.transposed(operand, [term.index(letter) for group in groups for letter in group])
        return ordered.reshaped([math.prod(lengths[letter] for letter in group) for group in groups])

    a, b = grouped(operands[0], left, batch, rows, summed), grouped(operands[1], right, batch, summed, columns)
    product = matrix_product(node, a, b).reshaped([lengths[letter] for letter in letters])
    return node.transposed(product, [letters.index(letter) for letter in result])


def _subscripts(equation: str, operands: Sequence[Value]) -> list[str]:
    """Return a character for each axis of each operand, and of the result. Digits stand for the axes of an ellipsis."""
    given, arrow, result = equation.replace(" ", "").partition("->")
    terms, widest = [], ""
    for term, operand in zip(given.split(","), operands, strict=True):
        count = len(operand.shape) - len(term.replace("...", ""))
        digits = "".join(map(str, reversed(range(count))))
        terms.append(term.replace("...", digits))
        widest = max(widest, digits, key=len)
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1))
    return [*terms, result.replace("...", widest)]


IMPORTERS: dict[str, Importer] = {
    "MatMul": lambda node: _matmul(node, node.input(0), node.input(1)),
    "Gemm": _gemm,
    "Einsum": _einsum,
}
