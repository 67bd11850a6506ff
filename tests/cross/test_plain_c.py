"""The portable kernels that put several products in one multiply, at the limits of what half a word can hold."""

import random
from dataclasses import replace
from itertools import cycle, product

import numpy as np
import pytest

from nnbake.backends.portable import quads
from nnbake.compiler import Options, Target
from nnbake.compiler.schedule.groups import Grouper
from nnbake.ir import Quantization
from nnbake.reference import sample_inputs
from support.any_plan import choose_at_random
from support.harness import check
from support.platforms import CORTEX_M0, HOST
from support.windowed import conv, depthwise, network
from synthetic import Builder

CORES = ("generic", "cortex-m0", "riscv32")
PLAIN = Options(target=Target("generic"), ram=1 << 20)
SANITIZED = HOST.using(f"{HOST.compile} -g0")  # `check` would run HOST itself twice
# Neighbouring weights just fit a pair or a quad, or just fail to.
PATTERNS = [(127,), (-127,), (-128, -127), (-128,), (-64, -64, -64, -63), (-64,), (64, 64, 64, 63), (127, -128, 0, 1)]


def with_pattern(builder, output, pattern):
    """The last layer's weights repeat the pattern, and its outputs are scaled so that no sum saturates."""
    source, weights, bias = builder.ops[-1].inputs
    weights.data = np.resize(np.array(pattern, np.int8), weights.shape)
    weights.quantization, bias.quantization = Quantization.of(1), Quantization.of(source.scale)
    bias.data[:] = 0
    output.quantization = Quantization.of(source.scale * 2.1 * np.abs(weights.values[0].astype(int)).sum())
    return output


def uses(compiled, template):
    return f"{template}.c.j2" in compiled.templates


@pytest.fixture
def most_scratch(monkeypatch):
    """Each kernel then takes the variant with the most scratch, which packs its products if any does."""
    every_group = Grouper.ending_at

    def whole(grouper, last):
        groups = [group for group in every_group(grouper, last) if len(group.members) == 1]
        return [max(groups, key=lambda group: group.work)]

    monkeypatch.setattr(Grouper, "ending_at", whole)


def test_pairs_are_taken_only_where_no_input_overflows_them(most_scratch):
    graphs = []
    for seed, pattern in enumerate(PATTERNS):
        b = Builder(seed)
        graphs.append(b.graph(with_pattern(b, b.conv(b.input((1, 4, 5, 12)), 5, 2), pattern)))
    compiled = check(graphs, PLAIN, platforms=[SANITIZED])
    assert [uses(model, "unpack_pairs") for model in compiled] == [pattern != (-128,) for pattern in PATTERNS]


def test_quads_that_could_overflow_are_corrected(most_scratch):
    graphs = []
    for seed, pattern in enumerate(PATTERNS):
        b = Builder(seed)
        graphs.append(b.graph(with_pattern(b, b.dense(b.input((1, 24)), 6, per_channel=False), pattern)))
    compiled = check(graphs, PLAIN, platforms=[SANITIZED])
    assert all(uses(model, "quad_sums") for model in compiled)
    corrected = ["const int32_t entry" in model.files[f"{model.name}.c"] for model in compiled]
    assert corrected == [np.abs(np.resize(pattern, 4)).sum() > 255 for pattern in PATTERNS]


def test_dense_layers_in_several_panels_and_chunks(monkeypatch):
    choose_at_random(monkeypatch, 0)
    graphs = []
    for seed in range(10):
        rng, b = random.Random(seed), Builder(seed)
        x = b.input((1, rng.choice((1, 3, 63, 65, 130, 257, 515))), rng.choice(("int8", "int8", "uint8")))
        graphs.append(b.graph(*(b.dense(x, rng.choice((1, 3, 5, 33, 130)), per_channel=False) for _ in range(3))))
    compiled = check(graphs, PLAIN, platforms=[SANITIZED], runs=3)
    assert sum(uses(model, "quad_sums") for model in compiled) > 4


def test_links_hold_the_largest_sums_of_each_chunk(monkeypatch):
    """The stored bytes are 255 or 0, and the inputs are all at one end of their range."""
    monkeypatch.setattr(quads, "suits", lambda matrix: False)
    shapes = [(8, 256, "int8"), (7, 257, "int8"), (13, 777, "int8"), (4, 128, "uint8"), (9, 391, "uint8")]
    b = Builder(0)
    outputs = []
    for rows, columns, dtype in shapes:
        outputs.append(b.dense(b.input((1, columns), dtype), rows, per_channel=False))
        source, weights, _ = b.ops[-1].inputs
        ends = np.iinfo(dtype)
        weights.data = np.full(weights.shape, ends.max, dtype)
        weights.data[2::3] = ends.min
        outputs[-1].quantization = Quantization.of(
            source.scale * weights.scale * columns * 520, (ends.max + ends.min) // 2
        )
    graph = b.graph(*outputs)
    inputs = [
        [np.full(x.shape, getattr(np.iinfo(x.dtype), end), x.dtype) for x in graph.inputs] for end in ("min", "max")
    ]
    compiled = check(graph, PLAIN, platforms=[SANITIZED], inputs=[*inputs, *sample_inputs(graph, 2)])
    assert uses(compiled, "matrix_vector_links") and not uses(compiled, "matrix_vector")


@pytest.mark.parametrize("core", CORES[:2])
def test_computed_matrices_in_pairs_at_the_ends_of_their_range(core, most_scratch):
    """Two products of -128 and -128 are the one case that does not fit in half a word."""
    b = Builder(0)
    outputs = []
    for (rows, depth, columns), zero_point in zip([(7, 33, 5), (2, 2, 1), (4, 70, 6)], (0, -128, 127), strict=True):
        left, right = (
            b.input(shape, quantization=Quantization.of(1, zero_point)) for shape in ((rows, depth), (depth, columns))
        )
        outputs.append(b.op("BATCH_MATMUL", left, right, quantization=Quantization.of(300 * depth, -100)))
    graph = b.graph(*outputs)
    ends = [
        [np.full(x.shape, value, np.int8) for x, value in zip(graph.inputs, cycle(pair))]
        for pair in product((-128, 127), repeat=2)
    ]
    compiled = check(
        graph, replace(PLAIN, target=Target(core)), platforms=[SANITIZED], inputs=[*ends, *sample_inputs(graph, 2)]
    )
    assert uses(compiled, "matrix_product_pairs") and not uses(compiled, "matrix_product")


def test_thin_convolutions_with_any_stride_and_padding(most_scratch):
    graphs = []
    for seed in range(8):
        rng, b = random.Random(seed), Builder(seed)
        outputs = []
        for _ in range(3):
            x = b.input((1, rng.randint(4, 6), rng.randint(5, 9), rng.choice((1, 3, 5, 9))))
            taps, stride = (rng.randint(1, 3), rng.randint(2, 5)), rng.randint(1, 3)
            outputs.append(b.conv(x, rng.randint(3, 7), taps, stride, rng.choice(("same", "valid"))))
        graphs.append(b.graph(*outputs))
    assert all(uses(model, "pair_up") for model in check(graphs, PLAIN, platforms=[SANITIZED], runs=3))


def test_winograd_at_odd_sizes_with_the_largest_weights(most_scratch):
    models = []
    for seed, pattern in enumerate([(127,), (-128,), (127, -128, 0, 1), (-128, 127), (3, -1, 90), (-7, 50, 2, 9, 0)]):
        rng, b = random.Random(seed), Builder(seed)
        x = b.input((1, rng.randint(5, 8), rng.randint(5, 8), rng.choice((4, 9, 17))))
        with_pattern(b, b.conv(x, rng.choice((4, 5)), 3, padding=("same", "valid")[seed % 2]), pattern)
        models.append((b.graph(), replace(PLAIN, target=Target(CORES[seed % 3]))))
    assert all(uses(model, "convolution_winograd") for model in check(models, platforms=[SANITIZED]))


@pytest.mark.parametrize("core", CORES[1:])
def test_the_tiles_for_other_cores_without_a_long_multiply(core, monkeypatch):
    choose_at_random(monkeypatch, 1)
    graphs = [network(seed, [conv, depthwise], 3) for seed in range(5)]
    assert check(graphs, Options(target=Target(core)), platforms=[CORTEX_M0], runs=3)


def test_lstms_with_light_and_heavy_weights_on_a_cortex_m0():
    graphs = []
    for seed, (features, units) in enumerate([(2, 9), (60, 35), (33, 5), (16, 12)]):
        b = Builder(seed, saturate=seed == 3)
        b.lstm(b.input((1, 9, features)), units)
        for weights in b.ops[0].inputs[1:9] if seed < 2 else ():
            weights.data = np.where(b.rng.random(weights.shape) < 0.3, weights.data, weights.data // 3)
        graphs.append(b.graph())
    compiled = check(graphs, PLAIN, platforms=[CORTEX_M0], runs=4)
    projectors = "project", "project_links", "project_quads", "project_pairs"
    assert [name for name in projectors if not any(uses(model, name) for model in compiled)] == []


@pytest.mark.parametrize(
    ("dtype", "zero_point", "scale"), [("int8", -128, 2**-8), ("int8", 5, 0.0371), ("uint8", 255, 1023.9)]
)
def test_floats_are_quantized_by_table_as_by_division(dtype, zero_point, scale):
    scale = np.float32(scale)
    halves = ((np.arange(-520, 520) / 2) * scale).astype(np.float32)
    around = (halves[halves != 0].view(np.int32)[:, None] + np.arange(-2, 3, dtype=np.int32)).view(np.float32)
    values = np.append(around, np.float32([0, -0.0, 1e-42, -1e-42, 1e6, -1e6]))[None]
    b = Builder(0)
    b.op("QUANTIZE", b.input(values.shape, "float32"), dtype=dtype, quantization=Quantization.of(scale, zero_point))
    assert uses(check(b.graph(), PLAIN, platforms=[SANITIZED], inputs=[[values], [-values]]), "quantize_table")
