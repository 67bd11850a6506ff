"""With a hop, the outputs after each push that returns 1 are the interpreter's on the latest rows."""

import os
from dataclasses import replace

import pytest

from nnbake.common.errors import BadInput, CheckFailed
from nnbake.compiler import Options, Target, compile_model
from nnbake.ir.ops import OPERATORS
from nnbake.ir.stream import rows_in
from nnbake.tflite import write_model
from support.any_plan import choose_at_random
from support.branching import random_graph
from support.harness import check
from support.platforms import DSP, HOST
from support.sweeps import MODES, sweep
from synthetic import Builder
from synthetic.floats import in_float
from synthetic.networks import between, pick, random_network
from synthetic.variables import streaming

SEED = int(os.environ.get("NNBAKE_SEED", "0"))  # for trying more networks than a usual run has time for


def sequence_network(b, _=None):
    """Most of its layers can reuse rows, and they have every kind of window, with branches between them."""
    steps, width = between(b, 30, 70), pick(b, 1, 1, 3, 4)
    along_width = width == 1 and pick(b, True, False)

    def along(rows, columns=1):
        return (1, rows) if along_width else (rows, min(columns, width))

    def sliding(x):
        padding, stride = pick(b, "same", "valid") if rows_in(x) > 24 else "same", pick(b, 1, 1, 2)
        dilation = along(pick(b, 1, 2) if stride == 1 else 1)
        size = along(between(b, 1, 5), 3 if padding == "same" else 1)
        if (kind := pick(b, "conv", "depthwise", "max", "average")) == "conv":
            return b.conv(x, between(b, 1, 9), size, along(stride), padding, dilation)
        if kind == "depthwise":
            return b.depthwise(x, size, along(stride), padding, dilation)
        return b.pool(x, kind, size, along(stride), padding)

    def residual(x):
        return b.add(x, b.conv(x, x.shape[3], along(pick(b, 2, 3), 3)))

    def branches(x):
        return b.concatenate([b.pool(x, "max", along(3), 1, "same"), x])

    def dense(x):
        vectors = b.dense(b.reshape(x, (1, x.size // x.shape[3], x.shape[3])), 5, keep_dims=True)
        return b.reshape(vectors, (*x.shape[:3], 5))

    depth = between(b, 1, 4)
    x = b.reshape(b.input((1, steps, width * depth)), (1, *along(steps, width), depth))
    made = [x := pick(b, sliding, sliding, sliding, residual, branches, dense, b.tanh)(x) for _ in range(4)]
    return [made[-1], b.mean(pick(b, *made))]


def with_hops(models, hops):
    return [
        (graph, replace(options, hop=hops(n, rows_in(graph.inputs[0])))) for n, (graph, options) in enumerate(models)
    ]


def small_hop(number, _):
    return (4, 1, 8, 2, 3)[number % 5]


def any_hop(number, rows):
    return (rows, 2, rows, 4, rows + 3, max(rows - 1, 1))[number % 6]


def test_windows_that_overlap():
    models = with_hops(sweep(range(6), sequence_network, SEED), small_hop)
    compiled = check(models, platforms=[DSP], runs=20)
    check(models[:1], platforms=[HOST], runs=8)
    whole = [sum(OPERATORS[op.kind].macs(op) for op in graph.ops) for graph, _ in models]
    assert any(each.macs < macs / 2 for each, macs in zip(compiled, whole, strict=True))


def test_frames_and_windows_of_the_usual_networks():
    models = [(random_network(7 * SEED + number), Options(optimize=MODES[number % 2])) for number in (0, 4, 5)]
    check(with_hops(models, lambda number, rows: any_hop(number + SEED, rows)), platforms=[DSP], runs=4)


def test_frames_in_the_least_ram():
    families = ("separable", "residual")
    models = [
        (random_network(SEED, family), Options(optimize="ram", target=Target("cortex-m7"))) for family in families
    ]
    compiled = check(with_hops(models, lambda _, rows: rows), platforms=[DSP], runs=3)
    assert any(block.label == "rows and scratch" for each in compiled for block in each.blocks)


def test_any_graph_in_any_grouping(monkeypatch):
    choose_at_random(monkeypatch, SEED)
    models = sweep(range(6), random_graph, SEED) + sweep(range(3), sequence_network, SEED + 1000)
    check(with_hops([model for model in models if len(model[0].inputs) == 1], any_hop), platforms=[DSP], runs=4)


def test_floats_and_state():
    b = Builder(SEED)
    floats = in_float(b.graph(*sequence_network(b)))
    recurrent = random_network(SEED, "recurrent")
    models = [
        (floats, Options(hop=4)),
        (floats, Options(hop=rows_in(floats.inputs[0]), optimize="ram")),
        (recurrent, Options(hop=3)),
        (recurrent, Options(hop=3, state="keep")),
        (streaming(SEED, fresh=2), Options(hop=1)),
    ]
    compiled = check(models, platforms=[DSP], runs=8)
    assert [each.stateful for each in compiled] == [False, False, False, True, True]


def test_a_flat_input_is_reused_by_whole_runs():
    b = Builder(SEED)
    graph = b.graph(b.conv(b.tanh(b.reshape(b.input((1, 120)), (1, 30, 4, 1))), 3))
    by_runs, by_values = check([(graph, Options(hop=8)), (graph, Options(hop=7))], platforms=[DSP], runs=18)
    assert by_runs.macs < by_values.macs / 4


def padded_stack():
    b = Builder(0)
    x = b.input((1, 48, 4, 1))
    for _ in range(4):
        x = b.conv(x, 16)
    return write_model(b.graph(b.mean(x)))


def test_less_ram_keeps_fewer_rows():
    model = padded_stack()
    fastest = compile_model(model, Options(hop=1))
    smaller = check(model, Options(hop=1, ram=fastest.arena_size * 2 // 3), platforms=[DSP])
    assert smaller.arena_size < fastest.arena_size * 2 // 3
    assert fastest.cycles < smaller.cycles < compile_model(model).cycles / 2
    assert compile_model(model, Options(hop=8, optimize="ram")).arena_size < fastest.arena_size * 2 // 3
    with pytest.raises(CheckFailed, match="bytes of RAM"):
        compile_model(model, Options(hop=1, ram=1000))


def test_where_nothing_can_be_reused_a_hop_costs_little_more_than_a_run():
    model = write_model(random_network(0, "recurrent"))
    assert compile_model(model, Options(hop=3)).cycles < 1.05 * compile_model(model).cycles


@pytest.mark.parametrize("hop", [0, -1, 1.5, True, 1 << 20])
def test_a_hop_must_be_a_count_of_rows(hop):
    with pytest.raises(BadInput, match="whole number of rows"):
        compile_model(padded_stack(), Options(hop=hop))


def test_a_stream_has_one_input():
    b = Builder(0)
    with pytest.raises(BadInput, match="one input"):
        compile_model(write_model(b.graph(b.add(b.input((1, 8)), b.input((1, 8))))), Options(hop=1))
