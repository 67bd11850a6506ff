"""The fused LSTM on both code paths."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.compiler import Options, Target, compile_model
from nnbake.ir import ABSENT, Quantization
from nnbake.tflite import write_model
from support.any_plan import choose_at_random
from support.harness import check
from support.m7_estimate import m7_cycles_a_mac
from support.platforms import DSP
from synthetic import Builder

SIZES = [(1, 1, 1), (2, 2, 3), (5, 3, 2), (7, 4, 9), (9, 13, 6), (4, 70, 5), (3, 6, 67)]  # steps, features, units
FOR_M7 = Options(target=Target("cortex-m7"))


def stack(seed, shape, units, last_only=False, saturate=False, **options):
    b = Builder(seed, saturate)
    x = b.input(shape)
    for count in units:
        x = b.lstm(x, count, **options)
    return b.graph(b.last_step(x) if last_only else x)


def test_any_variant_at_any_size_and_cell_scale(monkeypatch):
    choose_at_random(monkeypatch, 0)
    models = []
    for n, (steps, features, units) in enumerate(SIZES):
        cell = {"cell_power": n - 15, "cell_clip": [10, 0, 0.7][n % 3]}
        graph = stack(n, (1, steps, features), [units], saturate=n % 3 == 2, **cell)
        models.append((graph, FOR_M7 if n % 2 else Options()))
    check(models)


@pytest.mark.parametrize("options", [Options(), FOR_M7], ids=["in_turn", "pipelined"])
def test_the_table_over_many_values(options):
    """Long runs with strong gates take the cell through its whole range, at each scale that has its own code."""
    graphs = [stack(n, (1, 400, 4), [12], saturate=n % 2, cell_power=n - 15, cell_clip=n // 3 * 20) for n in range(7)]
    for graph in graphs:
        graph.ops[0].inputs[13].data[:8] += abs(graph.ops[0].inputs[13].data).max() * 4  # forget less
    for compiled in check(graphs, options, platforms=[DSP]):
        assert ": table" in compiled.files[f"{compiled.name}_weights.h"]


def test_batches_time_major_and_kept_state():
    check(
        [
            stack(0, (3, 5, 7), [6], last_only=True),
            stack(1, (2, 3, 5), [9]),
            stack(2, (6, 2, 5), [7, 4], time_major=True),
            (stack(3, (1, 4, 3), [8], last_only=True), Options(state="keep")),
        ]
    )


def test_large_scales_sums_and_weights():
    """Scales above 0.5 round once, and sums or weights too large for paired rows take the plainer loop."""
    graphs = [stack(n, (1, 6, 9), [6], cell_power=-13) for n in range(3)] + [stack(3, (1, 6, 13), [12])]
    for graph, (position, factor) in product(graphs[::3], ((1, 40), (3, 200), (6, 30), (8, 90))):
        weights = graph.ops[0].inputs[position]
        weights.quantization = Quantization.of(factor * weights.scale)
    graphs[1].ops[0].inputs[13].data[2] = 1 << 24
    for position in (2, 8):
        graphs[2].ops[0].inputs[position].data[0] = -128
    check(graphs)


def test_stacked_layers_stream_and_keep_only_the_last_step():
    graph = stack(0, (1, 200, 3), [16, 16, 16], last_only=True)
    compiled = check(graph, Options(optimize="ram"), platforms=[DSP], runs=2)
    assert [step.layers for step in compiled.steps] == [(0,), (1,), (2, 3)]
    assert compiled.arena_size < 200 * 3 + 600


@pytest.mark.parametrize("powers", [(-14, -11), (-15, -14), (-14, -15, -12)])
def test_layers_with_different_cell_scales_share_a_table(powers):
    b = Builder(0, saturate=True)
    x = b.input((1, 100, 8))
    for power in powers:
        x = b.lstm(x, 24, cell_power=power)
    assert check(b.graph(), runs=3).files["net0_weights.h"].count(": table") == 1


@pytest.mark.parametrize(("position", "extra"), [(9, "peephole"), (16, "projection"), (20, "norm"), (1, None)])
def test_other_kinds_of_lstm_are_refused(position, extra):
    graph = stack(0, (1, 2, 4), [4])
    inputs = graph.ops[0].inputs
    inputs[position] = replace(inputs[5], name=extra) if extra else ABSENT
    with pytest.raises(BadInput, match="four gates with biases, and no peepholes, projection or layer norm"):
        compile_model(write_model(graph))


def test_weights_of_the_wrong_shape_are_refused():
    graph = stack(0, (1, 2, 4), [4])
    inputs = graph.ops[0].inputs
    inputs[6] = replace(inputs[6], shape=(4, 3), data=np.zeros((4, 3), np.int8))
    with pytest.raises(BadInput, match="the two variable states must match"):
        compile_model(write_model(graph))


def test_the_input_loop_dual_issues_on_a_cortex_m7():
    source = compile_model(write_model(stack(0, (1, 20, 96), [32])), FOR_M7).files["net.c"]
    routine = source[source.index("pairs of vectors") :].partition("#else")[0]
    assert m7_cycles_a_mac(routine, macs_each=8 / 3) <= 0.65
