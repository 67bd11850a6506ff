"""Weights with few distinct values are stored as indices when flash is short, and stay exact."""

import numpy as np
import pytest

from nnbake.compiler import Options, Target, compile_model
from nnbake.tflite import write_model
from support.harness import check
from synthetic import Builder

LAYERS = {
    "dense": lambda b: b.dense(b.input((1, 503)), 38, per_channel=False),
    "dense_rows": lambda b: b.dense(b.input((1, 3, 250)), 47, keep_dims=True),
    "conv": lambda b: b.conv(b.input((1, 4, 5, 35)), 33),
    "lstm": lambda b: b.lstm(b.input((1, 5, 61)), 43),
    "svdf": lambda b: b.svdf(b.input((1, 301)), 26, memory=2, rank=2),
}
SMALLEST = Options(optimize="flash")
UNPACKING_BYTES = 1500  # tables and code


def with_few_values(kind, count):
    """The model, with unevenly spaced weights that leave out 0, and the bytes of those weights."""
    b = Builder(count)
    LAYERS[kind](b)
    matrices = [t for t in b.ops[0].inputs if t.constant and t.dtype == "int8"]
    values = b.rng.choice(np.r_[-100:0, 1:101], count, replace=False)
    for matrix in matrices:
        matrix.data = b.rng.choice(values, matrix.shape).astype(np.int8)
    return b.graph(), sum(matrix.size for matrix in matrices)


@pytest.mark.parametrize(("count", "share"), [(16, 0.5), (3, 0.25)])
def test_flash_mode_packs_each_kind_of_layer(count, share):
    graphs, sizes = zip(*(with_few_values(kind, count) for kind in LAYERS), strict=True)
    for kind, packed, size in zip(LAYERS, check(list(graphs), SMALLEST, runs=4), sizes, strict=True):
        plain = compile_model(write_model(with_few_values(kind, 17)[0]), SMALLEST)
        assert plain.flash > size
        assert plain.flash - packed.flash > (1 - share) * size - UNPACKING_BYTES, kind


def test_a_board_that_is_short_of_flash_gets_packed_weights():
    graph, size = with_few_values("dense", 4)
    model = write_model(graph)
    roomy, short = compile_model(model), compile_model(model, Options(target=Target(flash=size // 2, name="small")))
    assert short.flash <= size // 2 < size < roomy.flash
    assert "fastest that fits" in short.notes[0]
