"""Float32, float16, hybrid and mixed models are close to the interpreter in every plan and every build."""

from itertools import product

import numpy as np
import pytest

from nnbake.common import paths
from nnbake.compiler import Options, Target, compile_model
from nnbake.ir import Activation
from nnbake.ir.ops import activations
from nnbake.ir.ops.windows import Padding
from nnbake.reference import sample_inputs
from nnbake.report.analysis import analyze
from nnbake.tflite import read_model, write_model
from support.any_plan import choose_at_random
from support.branching import random_graph
from support.harness import check, outputs_on
from support.platforms import CLANG, CORTEX_M0, DSP, HOST, M4_FLAGS
from support.sweeps import side_by_side, sweep
from support.windowed import ACTIVATIONS, conv, depthwise, network, pool
from synthetic import FAMILIES, Builder, between, in_float, pick, random_network

FOR_M7 = Options(target=Target("cortex-m7"))
GCC = "arm-none-eabi-gcc -mthumb"


def on_both_cores(graphs):
    return [(graph, FOR_M7 if number % 2 else Options()) for number, graph in enumerate(graphs)]


def floats_of(models, weights="float32"):
    return [(in_float(graph, weights), options) for graph, options in models]


def real(b, *shape):
    return b.input(shape, "float32")


def test_windows_in_any_variant_and_grouping(monkeypatch):
    choose_at_random(monkeypatch, 0)
    graphs = [network(seed, [conv, conv, depthwise, pool], 1 + seed % 3) for seed in range(18)]
    assert not any(compiled.exact for compiled in check(on_both_cores(map(in_float, graphs)), runs=2))


def test_branching_graphs(monkeypatch):
    choose_at_random(monkeypatch, 1)
    check(floats_of(sweep(range(8), random_graph, seed=2)), runs=2)


@pytest.mark.parametrize("weights", ["float32", "float16", "int8"])
def test_every_family(weights):
    graphs = [in_float(random_network(seed), weights) for seed in range(len(FAMILIES))]
    check(on_both_cores(graphs), platforms=[DSP], runs=2)


@pytest.mark.parametrize("weights", ["float32", "float16", "int8"])
def test_dense_and_recurrent_layers_of_each_size(weights, monkeypatch):
    def build(b, units):
        steps, features = b.input((pick(b, 1, 1, 2), 5, between(b, 1, 9))), b.input((1, between(b, 1, 40)))
        cell = {"time_major": pick(b, False, False, True), "cell_clip": pick(b, 0, 0.7, 10)}
        return [
            b.dense(features, units, activation=pick(b, "none", "relu", "relu6"), bias=pick(b, True, False)),
            b.dense(steps, units, keep_dims=True),
            b.lstm(steps, units, **cell),
            b.last_step(b.lstm(steps, units)),
            b.svdf(features, units, between(b, 1, 6), pick(b, 1, 2)),
        ]

    choose_at_random(monkeypatch, 2)
    graphs = [in_float(graph, weights) for graph, _ in sweep((1, 3, 8, 13), build)]
    check([*on_both_cores(graphs), (graphs[1], Options(state="keep"))], runs=3)


@pytest.mark.parametrize(("weights", "bytes_each"), [("float16", 2), ("int8", 1)])
def test_narrow_weights_stay_narrow_in_flash(weights, bytes_each):
    b = Builder(0)
    x = b.conv(b.input((1, 6, 6, 64)), 64)
    b.dense(b.lstm(b.reshape(x, (1, 36, 64)), 64), 20)
    count = sum(tensor.size for tensor in b.graph().tensors() if tensor.constant and tensor.shape[1:])
    assert compile_model(write_model(in_float(b.graph(), weights))).flash < bytes_each * count + 12_000


@pytest.mark.parametrize(("name", "fits"), [("har_tiny", True), ("har_rnn", False)])
def test_only_the_tiny_lstm_fits_the_f401_in_float(name, fits):
    graph = in_float(read_model(paths.MODELS / f"{name}.tflite").graph)
    assert analyze(write_model(graph), "cloudjam_f401").as_dict()["fits"] == fits


def test_functions_over_their_whole_range():
    """Each run has magnitudes of its own, so that large values cannot hide errors."""
    b, halves = Builder(0), np.arange(-3.5, 4, 0.5)
    runs = [np.r_[b.rng.uniform(-reach, reach, 200), halves * min(reach, 1)] for reach in (1e-3, 1, 8, 80)]
    x = real(b, runs[0].size)
    positive, options = b.op("ABS", x), {"LEAKY_RELU": {"alpha": 0.3}}
    outputs = [
        b.op(kind, positive if kind in ("LOG", "SQRT", "RSQRT") else x, **options.get(kind, {}))
        for kind in activations.OPERATORS
    ]
    check(b.graph(*outputs, b.op("GELU", x, approximate=True)), inputs=[[run.astype(np.float32)] for run in runs])


def test_pairs_that_broadcast():
    def build(b, kind):
        x = real(b, 2, between(b, 1, 5), 3, pick(b, 1, 4, 9))
        shape = tuple(pick(b, 1, length, length) for length in x.shape)[between(b, 0, 3) :]
        sizes = b.rng.uniform(0.5, 2, shape)
        if kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "PRELU"):
            return b.op(kind, x, b.constant(sizes * b.rng.choice([-1, 1], shape), "float32"))
        if kind == "POW":
            return [b.op(kind, b.op("ABS", x), b.constant(sizes, "float32")), b.op(kind, x, b.constant(3, "float32"))]
        if kind == "ADD_N":
            return b.op(kind, x, real(b, *x.shape), x)
        fused = {"activation": Activation(pick(b, *ACTIVATIONS))} if kind in ("ADD", "SUB", "MUL") else {}
        return b.op(kind, *b.rng.permutation([x, real(b, *shape)]), **fused)

    kinds = [
        "ADD",
        "SUB",
        "MUL",
        "DIV",
        "MAXIMUM",
        "MINIMUM",
        "PRELU",
        "SQUARED_DIFFERENCE",
        "POW",
        "FLOOR_DIV",
        "FLOOR_MOD",
        "ADD_N",
    ]
    check(side_by_side(kinds * 2, build), runs=3)


def test_reductions_and_normalisations():
    def build(b, _):
        x = real(b, *(pick(b, 1, 2, 3, 7) for _ in range(between(b, 1, 4))))
        axes = b.rng.choice(len(x.shape), between(b, 1, len(x.shape)), replace=False)
        kinds, one = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), b.constant(axes[0])
        return [
            *(b.op(kind, x, b.constant(axes), keep_dims=pick(b, True, False)) for kind in kinds),
            b.op("REDUCE_PROD", x, one),
            b.op(pick(b, "ARG_MAX", "ARG_MIN"), x, one, dtype=pick(b, "int32", "int64")),
            b.op("CUMSUM", x, one, exclusive=pick(b, True, False), reverse=pick(b, True, False)),
            b.op("SOFTMAX", x, beta=pick(b, 1.0, 0.4)),
            b.op("LOG_SOFTMAX", x),
            b.op("L2_NORMALIZATION", x),
        ]

    check(side_by_side(range(8), build, group=2), runs=3)


def test_resizing_transposed_convolutions_and_l2_pools():
    def build(b, options):
        x = b.input((pick(b, 1, 2), between(b, 1, 6), between(b, 1, 6), pick(b, 1, 3, 8)))
        kernel, stride = ((between(b, 1, most), between(b, 1, most)) for most in (5, 3))
        return [
            b.op("RESIZE_BILINEAR", x, b.constant([between(b, 1, 12), between(b, 1, 12)]), **options),
            b.transpose_conv(x, pick(b, 1, 4, 5), kernel, stride, pick(b, "same", "valid"), activation="relu"),
        ]

    b = Builder(0)
    b.op("L2_POOL_2D", real(b, 1, 5, 6, 3), size=(3, 2), strides=(2, 1), padding=Padding.SAME)
    cases = [{}, {"align_corners": True}, {"half_pixel_centers": True}] * 2
    check([*floats_of(side_by_side(cases, build, group=2)), b.graph()], runs=2)


def test_products_of_computed_matrices():
    def build(b, flips):
        rows, inner, columns = (pick(b, 1, 2, 5, 9) for _ in range(3))
        left = real(b, *pick(b, (), (2,), (2, 1)), *((inner, rows) if flips[0] else (rows, inner)))
        shape = (*pick(b, (), (1,), (2,)), *((columns, inner) if flips[1] else (inner, columns)))
        right = pick(b, real(b, *shape), b.constant(b.rng.normal(size=shape), "float32"))
        return b.op("BATCH_MATMUL", left, right, transpose_left=flips[0], transpose_right=flips[1])

    check(side_by_side(list(product((False, True), repeat=2)) * 3, build, group=4), runs=2)


def test_float_layers_between_integer_ones():
    def build(b, dtype):
        x = b.dequantize(b.conv(b.input((1, 9, 9, 4), dtype), 8))
        y = b.quantize(b.op("SIN", b.op("SQUARE", x)), dtype)
        return b.op("SOFTMAX", b.dequantize(b.dense(b.pool(y), 6)), beta=1.0)

    assert not any(compiled.exact for compiled in check(sweep(["int8", "int16", "int8"], build)))


@pytest.mark.parametrize(
    "platform",
    [
        DSP.using(f"{GCC} {M4_FLAGS} -O3 -ffast-math"),
        DSP.using(f"{CLANG} {M4_FLAGS} -O2 -ffast-math -munaligned-access"),
        *(
            DSP.using(f"{gcc} -O2").linked_with(f"{gcc} -nostartfiles -T mps2.ld")
            for gcc in (f"{GCC} -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=softfp", f"{GCC} -mcpu=cortex-m4")
        ),
        CORTEX_M0,
    ],
    ids=["gcc-fast-math", "clang-fast-math", "softfp", "soft", "cortex-m0"],
)
def test_the_bits_do_not_depend_on_the_build(platform):
    b = Builder(0)
    x = b.tanh(b.depthwise(b.conv(b.input((1, 6, 6, 3)), 8, activation="relu6")))
    b.softmax(b.dense(b.logistic(b.lstm(b.reshape(x, (1, 6, 48)), 7)), 5))
    graph = in_float(b.graph())
    assert outputs_on(platform, graph) == outputs_on(DSP, graph)


def test_nan_and_infinity_reach_only_their_own_outputs():
    """The sanitizers and the arena's guards watch the poisoned runs, and the clean runs after them must be close."""
    for seed in range(len(FAMILIES)):
        graph = in_float(random_network(seed))
        clean = sample_inputs(graph, 1)[0]
        patterns = [np.nan, 1], [np.inf, -np.inf, 3e38]
        spoilt = [[np.resize(np.float32(pattern), x.shape) for x in clean] for pattern in patterns]
        *_, after = outputs_on(HOST, graph, [*spoilt, clean])
        assert [after] == outputs_on(HOST, graph, [clean])
