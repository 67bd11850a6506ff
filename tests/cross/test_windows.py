"""Convolutions and pools of random geometry, through every variant and grouping that the scheduler can choose."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from nnbake.backends.dsp.convolution_direct import Direct
from nnbake.backends.dsp.depthwise_planes import Planes
from nnbake.backends.dsp.depthwise_sliding import sliding_methods
from nnbake.compiler import Options, Target, compile_model
from nnbake.tflite import write_model
from support.any_plan import choose_at_random
from support.harness import check
from support.m7_estimate import m7_cycles_a_mac
from support.windowed import conv, depthwise, network, pool, pooled_spread, weighted
from synthetic import Builder

CORES = ("cortex-m4", "cortex-m7")


@pytest.mark.parametrize("layer", [conv, depthwise, pool, pooled_spread])
def test_one_layer(layer, monkeypatch):
    choose_at_random(monkeypatch, 0)
    check([(network(seed, [layer], 1), Options(target=Target(CORES[seed % 2]))) for seed in range(30)], runs=3)


def test_chains_in_any_grouping(monkeypatch):
    choose_at_random(monkeypatch, 1)
    compiled = check([network(seed, [conv, depthwise, pool], 4) for seed in range(20)], runs=3)
    assert sum(len({step.group for step in model.steps}) < len(model.steps) for model in compiled) > 5


def test_winograd_at_odd_sizes_and_in_bands(monkeypatch):
    choose_at_random(monkeypatch, 2)
    monkeypatch.setattr(Direct, "methods", [])
    graphs = []
    for seed in range(12):
        rng, b = random.Random(seed), Builder(seed, saturate=seed % 4 == 3)
        x = b.input((1, rng.randint(6, 13), rng.randint(6, 13), (4, 5, 8, 18, 35, 150)[seed % 6]))
        for _ in range(2):
            x = b.conv(x, rng.choice((4, 6, 7, 16)), 3, padding=rng.choice(("same", "valid")), **weighted(rng))
        graphs.append((b.graph(x), Options(target=Target(CORES[seed % 4 // 2]))))
    check(graphs, runs=3)


def test_chained_tiles_with_any_loops(monkeypatch):
    choose_at_random(monkeypatch, 6)
    methods = Direct.methods.func
    monkeypatch.setattr(
        Direct, "methods", property(lambda self: [m for m in methods(self) if m.split[0].chained] or methods(self))
    )
    graphs = []
    for seed in range(10):
        rng, b = random.Random(seed), Builder(seed, saturate=seed % 4 == 3)
        x = b.input((1, rng.randint(3, 6), rng.randint(3, 7), (1, 2, 5, 16, 90)[seed % 5]))
        x = b.conv(x, rng.choice((3, 4, 6, 9, 15)), rng.choice((1, 2, 3)), rng.randint(1, 2), **weighted(rng))
        graphs.append((b.graph(x), Options(target=Target(CORES[seed % 2]))))
    assert sum("ssub16 r4, r4, lr" in "".join(model.files.values()) for model in check(graphs, runs=3)) > 6


def test_a_strided_pointwise_layer_stages_only_the_pixels_that_it_reads(monkeypatch):
    choose_at_random(monkeypatch, 7)
    methods = Direct.methods.func
    monkeypatch.setattr(Direct, "methods", property(lambda self: methods(self) if self.strided else []))
    graphs = []
    for seed, stride in enumerate([(2, 2), (1, 2), (2, 1), (2, 3), (3, 2), (2, 2)]):
        rng, b = random.Random(seed), Builder(seed)
        shape = rng.randint(1, 2), rng.randint(4, 7), rng.randint(4, 7), rng.choice((2, 3, 6, 16, 20))
        graphs.append(b.graph(b.conv(b.input(shape, "int16" if seed == 5 else "int8"), 8, 1, stride, "valid")))
    assert sum("stage_pixels.s.j2" in model.templates for model in check(graphs, runs=3)) == 4


def test_a_sequence_of_odd_depth_reads_its_odd_steps_from_a_copy(monkeypatch):
    choose_at_random(monkeypatch, 8)
    monkeypatch.setattr("nnbake.backends.dsp.convolution._LEAST_DOUBLED_BAND", 1)
    methods = Direct.methods.func
    monkeypatch.setattr(Direct, "methods", property(lambda self: methods(self) if self.doubled_rows else []))
    graphs = []
    for seed, (steps, depth, taps, stride) in enumerate([(20, 3, 3, 1), (31, 1, 6, 1), (64, 9, 2, 3), (15, 5, 5, 1)]):
        b = Builder(seed)
        x = b.input((1 + seed % 2, steps, 1, depth), "int16" if seed == 3 else "int8")
        graphs.append(b.graph(b.conv(x, 4 + seed, (taps, 1), (stride, 1), "same" if seed % 3 else "valid")))
    assert all("move(staged + " in "".join(model.files.values()) for model in check(graphs, runs=3))


def test_sliding_depthwise_filters_with_any_padding_and_line(monkeypatch):
    choose_at_random(monkeypatch, 4)
    planes = Planes.variants
    monkeypatch.setattr(
        Planes,
        "variants",
        lambda self, band: [] if sliding_methods(self.problem, self.machine, self.form) else planes(self, band),
    )
    graphs = []
    for seed in range(16):
        rng, b = random.Random(seed), Builder(seed, saturate=seed % 4 == 3)
        height, width = rng.randint(2, 8) + seed % 2, rng.choice((2, 3, 5, 9, 14, 23, 40)) + seed % 2
        x = b.input((rng.choice((1, 1, 2)), height, width, rng.choice((1, 3, 8))))
        margins = [(rng.randint(0, most), rng.randint(0, most)) for most in (1, 2)]
        x = b.pad(x, [(0, 0), *margins, (0, 0)]) if seed % 2 else x
        stride, multiplier = (rng.randint(1, 3), rng.randint(1, 2)), rng.randint(1, 3) if x.shape[3] == 1 else 1
        x = b.depthwise(x, 3, stride, "valid" if seed % 2 else "same", 1, multiplier, **weighted(rng))
        graphs.append(b.graph(x))
    compiled = check(graphs, Options(), runs=3)
    assert sum("depthwise_slide" in "".join(model.files.values()) for model in compiled) > 10


def test_depthwise_results_stay_widened_for_a_pointwise_layer(monkeypatch):
    choose_at_random(monkeypatch, 5)
    graphs = []
    for seed in range(12):
        rng, b = random.Random(seed), Builder(seed, saturate=seed % 4 == 3)
        x = b.input((rng.choice((1, 1, 2)), rng.randint(3, 7), rng.randint(4, 9), rng.choice((2, 6, 16, 70, 130))))
        x = b.depthwise(x, rng.choice((3, 3, 5)), rng.randint(1, 2), "same", **weighted(rng))
        graphs.append(b.graph(b.conv(x, rng.choice((1, 3, 6, 8, 17)), 1, **weighted(rng))))
    assert all(model.steps[0].probe.dtype == "int16" for model in check(graphs, runs=3))


def test_rows_and_columns_that_no_window_reads_are_not_computed():
    graphs = []
    for seed, padding in enumerate(("valid", "same", "valid")):
        b = Builder(seed)
        x = b.conv(b.input((1, 13, 15, 2)), 8, 3, padding="valid", activation="relu", dead=0.5 * seed / 2)
        graphs.append(b.graph(b.pool(b.conv(b.depthwise(x, 3, padding=padding), 4, 1), "max", 2, 2)))
    shapes = [[step.shape[1:3] for step in model.steps] for model in check(graphs, runs=3)]
    assert shapes[0] == shapes[2] == [(10, 12), (8, 10), (8, 10), (4, 5)]
    assert shapes[1] == [(11, 13), (10, 12), (10, 12), (5, 6)]


def test_idle_channels_are_not_computed():
    graphs = []
    for seed, padding in enumerate(("same", "valid", "same", "valid")):
        b = Builder(seed)
        x = b.conv(b.input((1, 8, 8, 3)), 24, 1, activation="relu", dead=0.7)
        x = b.conv(b.pool(b.depthwise(x, padding=padding, activation="relu")), 24, 1, activation="relu", dead=0.7)
        averaged = b.mean(x, keep_dims=seed < 2)
        graphs += [b.graph(b.dense(b.reshape(each, (1, each.size)), 5)) for each in (x, averaged)]
    for compiled in check(graphs, runs=3):
        assert compiled.steps[-2].shape[-1] < 24
        assert compiled.macs == compile_model(compiled.model, Options(fuse=False)).macs


def test_padding_is_folded_into_the_convolution(monkeypatch):
    choose_at_random(monkeypatch, 3)
    graphs = []
    for seed in range(12):
        rng, b = random.Random(seed), Builder(seed)
        amounts = [(rng.randint(0, 4), rng.randint(0, 4)) for _ in range(2)]
        x = b.pad(b.input((1, rng.randint(1, 7), rng.randint(1, 7), rng.choice((1, 3, 8)))), [(0, 0), *amounts, (0, 0)])
        graphs.append(b.graph(rng.choice((conv, depthwise))(b, rng, x)))
    assert all(len(compiled.steps) == 1 for compiled in check(graphs, runs=3))


def test_vast_sums_and_depths_take_the_c_path():
    b = Builder(0)
    long_sums = b.conv(b.input((1, 3, 3, 300), "int16"), 3, padding="same")
    deep = b.conv(b.input((1, 2, 3, 2100)), 2, 1), b.depthwise(b.input((1, 2, 3, 1100)), 2)
    source = check(b.graph(long_sums, *deep), runs=3).files["net0.c"]
    assert not re.search(r"ASSEMBLY void (conv|depthwise)", source)


@pytest.mark.parametrize(("depth", "kernel", "stride"), [(64, 1, 1), (16, 3, 2), (32, 3, 1)])
def test_inner_loops_dual_issue_on_a_cortex_m7(depth, kernel, stride):
    b = Builder(0)
    b.conv(b.input((1, 16, 16, depth)), 32, kernel, stride, activation="relu")
    source = compile_model(write_model(b.graph()), Options(target=Target("cortex-m7"))).files["net.c"]
    assert m7_cycles_a_mac(source) <= 0.8


def with_awkward_numbers(graph, rng):
    """Scales far from the usual, vast biases, weights of -128, and 32-bit biases for 16-bit sums."""
    for op in (op for op in graph.ops if op.kind.endswith("CONV_2D")):
        (source, weights, bias), output = op.inputs, op.outputs[0]
        gains = 2.0 ** rng.choice([0, 0, 0, -3, -10, -22, 4, 9][: rng.integers(3, 9)], len(weights.quantization.scales))
        scales = np.minimum(weights.quantization.scales * gains, 100 * output.scale / source.scale).astype(np.float32)
        weights.quantization = replace(weights.quantization, scales=tuple(scales.tolist()))
        bias.quantization = replace(bias.quantization, scales=tuple((scales * np.float32(source.scale)).tolist()))
        bias.data = np.clip(bias.data / gains, -(2**31) + 1, 2**31 - 1).astype(bias.dtype)
        if rng.random() < 0.3:
            weights.data = rng.choice([-128, 127], weights.shape).astype(np.int8)
        if op.kind == "CONV_2D" and rng.random() < 0.5:
            bias.dtype, bias.data = "int32", bias.data.astype(np.int32)
            op.attributes = replace(op.attributes, bias_type="int32")
    return graph


def test_awkward_numbers(monkeypatch):
    choose_at_random(monkeypatch, 5)
    rng = np.random.default_rng(5)
    assert check([with_awkward_numbers(network(seed, [conv, conv, depthwise], 1), rng) for seed in range(30)], runs=5)


def test_a_grouped_convolution():
    b = Builder(0)
    x = b.input((1, 5, 5, 4))
    y = b.conv(x, 6)
    x.shape = (1, 5, 5, 12)
    assert check(b.graph(y)).macs == 5 * 5 * 6 * 9 * 4
