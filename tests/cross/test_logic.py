"""Comparisons, logic, casts, and gathers whose indices are computed."""

from itertools import product

import numpy as np
import pytest

from nnbake.ir import Graph, Op, Quantization, Tensor
from nnbake.ir.ops.gathers import GatherAttributes
from nnbake.ir.ops.logic import COMPARISONS
from nnbake.reference import run_reference, sample_inputs
from support import harness
from support.harness import check
from support.platforms import HOST
from support.sweeps import side_by_side
from synthetic import Builder, pick

TYPES = ("int8", "uint8", "int16", "int32", "int64", "float32")


def computed(b, shape, dtype):
    """Wide integers come from bytes, so that some are equal."""
    if dtype == "bool":
        return b.op("GREATER", b.input(shape, "float32"), b.constant(0.1, "float32"), dtype="bool")
    return b.op("CAST", b.input(shape), dtype=dtype) if dtype in ("int32", "int64") else b.input(shape, dtype)


def test_comparisons():
    def build(b, case):
        kind, dtype = case
        x = computed(b, (3, 4, 20), dtype)
        y = pick(b, x, *[computed(b, pick(b, (3, 4, 20), (20,), (3, 1, 1), ()), dtype)] * 4)
        return b.op(kind, x, y, dtype="bool")

    check(side_by_side(product(COMPARISONS, TYPES), build, group=12))


def test_logic():
    def build(b, shape):
        x, y = computed(b, (3, 4, 2), "bool"), computed(b, shape, "bool")
        both = [b.op(kind, x, y) for kind in ("LOGICAL_AND", "LOGICAL_OR", "NOT_EQUAL")]
        reduced = [b.op(kind, x, b.constant([pick(b, 0, 2)])) for kind in ("REDUCE_ANY", "REDUCE_ALL")]
        return [*both, *reduced, b.op("LOGICAL_NOT", b.op("TRANSPOSE", x, b.constant([2, 0, 1])))]

    check(side_by_side([(3, 4, 2), (4, 1), (1,)], build))


def test_selecting():
    def build(b, dtype):
        x, y = computed(b, (3, 4, 3), dtype), computed(b, (3, 4, 3), dtype)
        like = {"dtype": dtype, "quantization": x.quantization}
        chosen = [b.op("SELECT", computed(b, shape, "bool"), x, y, **like) for shape in ((3,), (3, 4, 3))]
        return [*chosen, b.op("SELECT_V2", computed(b, (4, 1), "bool"), computed(b, (3,), dtype), y, **like)]

    check(side_by_side([*TYPES, "bool"], build))


def test_casts():
    def build(b, dtype):
        x = b.input((2, 30), dtype) if dtype == "int32" else computed(b, (2, 30), dtype)
        return [b.op("CAST", x, dtype=target) for target in (*TYPES, "bool")]

    check(side_by_side([*TYPES, "bool"], build))


def test_floats_beyond_an_integer_type_saturate():
    b = Builder(0)
    magnitudes = [0, 0.99, 127.5, 128, 255.9, 256, 32768, 2.0**31, 2.0**63, 1e30, np.inf, np.nan]
    values = np.array([magnitudes, np.negative(magnitudes)], np.float32)
    x = b.input(values.shape, "float32")
    check(b.graph(*(b.op("CAST", x, dtype=dtype) for dtype in (*TYPES[:-1], "bool"))), inputs=[[values]])


def test_zeros_like():
    b = Builder(0)
    x = b.input((2, 9), "float32")
    check(b.graph(b.op("LESS", x, b.op("ZEROS_LIKE", x), dtype="bool")))


def gathering(kind, table, indices, attributes=None, dtype=None):
    output = Tensor("rows", (), dtype or table.dtype, None if dtype else table.quantization)
    inputs = [indices, table] if kind == "EMBEDDING_LOOKUP" else [table, indices]
    op = Op(kind, inputs, [output], *([attributes] if attributes else []))
    return Graph([op], [tensor for tensor in (indices, table) if not tensor.constant], [output])


def test_gathers_with_computed_indices():
    b, graphs = Builder(0), []
    for dtype, index_type in zip(TYPES, ("int32", "int64", "int16") * 2, strict=True):
        for shape, axis, batch_dims in (((5,), 0, 0), ((), -1, 0), ((3, 2), 2, 1)):
            table, indices = b.input((3, 4, 7, 5), dtype), Tensor("indices", shape, index_type)
            graphs.append(gathering("GATHER", table, indices, GatherAttributes(axis=axis, batch_dims=batch_dims)))
    for depth in (1, 2, 3):
        graphs.append(gathering("GATHER_ND", b.input((4, 5, 6)), Tensor("indices", (2, 3, depth), "int32")))
    words = b.constant(b.rng.integers(-127, 128, (300, 24)), "int8", Quantization.of(0.02))
    graphs += [gathering("EMBEDDING_LOOKUP", words, Tensor("x", (9,), "int32"), dtype=t) for t in (None, "float32")]
    check(graphs)


def test_gathers_with_constant_indices_and_batches():
    b = Builder(0)
    x = b.input((3, 4, 5))
    batched = b.op("GATHER", x, b.constant([[4, 0], [1, 1], [2, 3]]), axis=2, batch_dims=1)
    check(b.graph(batched, b.op("GATHER_ND", x, b.constant([[2, 3], [0, 1]]))))


@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_an_index_out_of_range_takes_the_nearest_end(index_type, monkeypatch):
    """LiteRT stops at such an index, so it is given the one that the C should take."""
    graph = gathering("GATHER", Builder(0).random_constant((7, 40)), Tensor("x", (6,), index_type), GatherAttributes())
    bounds = np.iinfo(index_type)
    wild = np.array([bounds.min, -1, 7, bounds.max, bounds.max // 2 + 2, 3], index_type)

    def clamped(model, inputs, **options):
        return run_reference(model, [[np.clip(indices, 0, 6)] for (indices,) in inputs], **options)

    monkeypatch.setattr(harness.reference, "run_reference", clamped)
    check(graph, inputs=[[wild]])


def test_arithmetic_on_int32():
    b = Builder(0)
    x, small = b.input((5, 30), "int32"), computed(b, (30,), "int32")
    divisor = b.op("SUB", b.op("MUL", small, b.constant(2)), b.constant(1))  # odd, and so never 0
    halved = b.op("FLOOR_DIV", x, b.constant(512))
    results = [b.op(kind, halved, divisor) for kind in ("ADD", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MINIMUM")]
    check(b.graph(*results, b.op("ABS", halved), b.op("MAXIMUM", b.op("NEG", halved), small)))


def test_an_embedding_as_keras_writes_it_gets_indices_in_range():
    graph = gathering("GATHER", Builder(0).random_constant((50, 8)), Tensor("", (1, 10), "int32"), GatherAttributes())
    b = Builder(0)
    x = b.op("CAST", b.input((1, 10), "float32"), dtype="int32")
    wrapped = b.op(
        "SELECT_V2", b.op("LESS", x, b.constant(0), dtype="bool"), b.op("ADD", x, b.constant(50)), x, dtype="int32"
    )
    graph.ops[0].inputs[1] = wrapped
    graph = Graph(b.ops + graph.ops, b.inputs, graph.outputs)
    indices = np.concatenate(sample_inputs(graph, 6))
    assert (indices.min(), indices.max()) == (0, 49)
    check(graph)


def test_a_computed_step_of_an_lstm():
    b = Builder(0)
    step = b.op("ARG_MAX", b.input((5,)), b.constant(0), dtype="int32")
    check(b.graph(b.op("GATHER", b.lstm(b.input((1, 5, 3)), 4), step, axis=1)), platforms=[HOST])
