"""BATCH_MATMUL."""

from itertools import product

from nnbake.compiler import Options, compile_model
from nnbake.ir import Quantization
from nnbake.tflite import write_model
from support.harness import check
from support.sweeps import side_by_side
from synthetic import Builder, between, pick

BATCHES = [((), ()), ((1, 3), (1, 3)), ((2, 2), (2, 2)), ((2, 1), (3,)), ((3,), ()), ((1,), (2, 1, 2))]


def shapes(sizes, batches, transposes):
    rows, depth, columns = sizes
    matrices = (rows, depth), (depth, columns)
    return [
        (*batch, *matrix[:: -1 if flag else 1])
        for batch, matrix, flag in zip(batches, matrices, transposes, strict=True)
    ]


def test_two_computed_operands():
    def build(b, case):
        depth, transposes = case
        sizes = between(b, 1, 5), depth, between(b, 1, 9)
        return b.matmul(*map(b.input, shapes(sizes, pick(b, *BATCHES), transposes)), *transposes)

    check(side_by_side(product((1, 2, 3, 4, 7, 13, 70), product((False, True), repeat=2)), build, group=7))


def test_int16_and_constant_operands():
    def build(b, case):
        (left_type, right_type), constant = case
        transposes = pick(b, False, False, True), pick(b, False, True)
        sizes = between(b, 1, 5), pick(b, 1, 6, 33), between(b, 1, 9)
        batches = pick(b, *BATCHES) if constant != "weights" else (pick(b, (), (2,)), ())
        left_shape, right_shape = shapes(sizes, batches, transposes)
        symmetric = Quantization.of(0.01) if left_type != right_type else None
        left, right = b.input(left_shape, left_type), b.input(right_shape, right_type, symmetric)
        if constant == "left":
            left = b.random_constant(left_shape, left)
        elif constant:
            right = b.random_constant(right_shape, right)
        return b.matmul(left, right, *transposes)

    types = [("int8", "int8")] * 2 + [("int16", "int16"), ("int16", "int8")]
    check(side_by_side(product(types, ("", "left", "right", "weights", "weights")), build, group=10))


def test_gains_from_small_to_large():
    b = Builder(0)
    x, y = (b.input((2, 6, 6), quantization=Quantization.of(0.1, zero_point)) for zero_point in (-128, 5))
    scales = product((0.003, 0.015, 0.4, 900), (-128, 9))
    check(b.graph(*(b.op("BATCH_MATMUL", x, y, quantization=Quantization.of(*each)) for each in scales)))


def test_constant_weights_take_the_dense_path():
    b = Builder(0)
    b.matmul(b.input((1, 20, 16)), b.random_constant((16, 24)))
    assert "conv_tiles.s.j2" in compile_model(write_model(b.graph())).templates


def test_attention_runs_a_head_at_a_time():
    b = Builder(0)
    queries, keys, values = (b.input((1, 4, 48, 4)) for _ in range(3))
    b.matmul(b.softmax(b.matmul(queries, keys, transpose_right=True)), values)
    assert check(b.graph(), Options(optimize="ram")).arena_size < 4 * 48 * 48
