"""FULLY_CONNECTED on both code paths, at sizes around each tile, loop and piece."""

import numpy as np

from nnbake.backends.dsp import matrix_vector
from nnbake.compiler import Options, Target
from nnbake.ir import Quantization
from support.any_plan import choose_at_random
from support.harness import check
from synthetic import Builder

SHAPES = [(1, 1), (2, 3), (3, 2), (4, 4), (7, 5), (8, 6), (9, 7), (18, 8), (33, 9), (67, 13), (130, 24), (259, 3)]


def layers(seed, shapes, dtype="int8", rows=1, saturate=False):
    """One model with an input and a layer for each (inputs, outputs), with its other options at random."""
    b = Builder(seed, saturate)
    outputs = [
        b.dense(
            b.input((1, rows, inputs), dtype),
            units,
            keep_dims=True,
            activation=b.rng.choice(["none", "none", "relu", "relu6", "relu_n1_to_1"]),
            per_channel=b.rng.random() < 0.5,
            bias=b.rng.random() < 0.8,
            weight_type=b.rng.choice(["int8", "int8", "int4"]),
        )
        for inputs, units in shapes
    ]
    return b.graph(*outputs)


def test_any_variant_at_any_size(monkeypatch):
    choose_at_random(monkeypatch, 0)
    on_m7 = layers(1, SHAPES[::-2], saturate=True), Options(target=Target("cortex-m7"))
    check([layers(0, SHAPES), on_m7, layers(2, SHAPES[::2], "int16")])


def test_several_rows():
    check([layers(0, [(5, 3), (16, 9)], rows=3), layers(1, [(6, 4)], "int16", rows=2)])


def test_sums_too_long_for_one_accumulator(monkeypatch):
    choose_at_random(monkeypatch, 0)
    shapes = [(12672, 2), (961, 5), (960, 4)]
    graphs = [layers(3, shapes, saturate=True), layers(4, shapes, "int16", saturate=True)]
    for graph in graphs:
        for op in graph.ops:
            op.inputs[1].data[:2] = abs(op.inputs[1].data[:2])  # so that the extreme inputs reach the largest sums
    check(graphs)


def test_chained_rows_at_the_largest_sums_that_they_hold(monkeypatch):
    """Each row's weights have one sign, so the extreme inputs take its sum, or each piece's, close to 2^23."""
    sources = {253: "int8", 254: "widened", 255: "widened", 256: "int8", 960: "int8", 1003: "int8"}

    def only_chains(layer, every=matrix_vector._Layer.variants):
        tiles = {variant: variant.code().values["plan"].tile for variant in every(layer)}
        source = sources[layer.problem.matrix.shape[1]]
        return [variant for variant, tile in tiles.items() if tile.chained and tile.source == source]

    monkeypatch.setattr(matrix_vector._Layer, "variants", only_chains)
    b = Builder(0, saturate=True)
    outputs = [b.dense(b.input((1, inputs)), 16, bias=False) for inputs in sources]
    for op in b.ops:
        source, weights = op.inputs[:2]
        source.quantization = Quantization.of(source.scale, -128)
        weights.data[:] = 127 * np.array([[1 - 2 * (row >> bit & 1)] for row in range(4) for bit in range(4)])
    check(b.graph(*outputs))


def test_weights_of_minus_128_and_scales_above_one():
    graphs = [layers(5, [(21, 6)]), layers(6, [(2, 5)])]
    graphs[0].ops[0].inputs[1].dtype = "int8"
    graphs[0].ops[0].inputs[1].data[:, :5] = -128
    output = graphs[1].outputs[0]
    output.quantization = Quantization.of(output.scale / 300, 3)
    check(graphs)


def test_steps_that_share_weights_store_them_once():
    b = Builder(0)
    x = b.dense(b.input((1, 64)), 64, bias=False)
    weights = b.ops[0].inputs[1]
    for _ in range(9):
        x = b.op("FULLY_CONNECTED", x, weights, quantization=b.fit([-5, 5]))
    compiled = check(b.graph())
    assert compiled.files["net0_weights.h"].count(": weights") == 1
