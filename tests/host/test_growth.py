"""The compiler's work grows in step with the layers. It is counted in lines of Python run, which load cannot change."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from nnbake.compiler import Compiler, Options, compile_model
from nnbake.compiler.lowering import lower
from nnbake.compiler.schedule import choice
from nnbake.ir import Graph, Quantization
from nnbake.reference import run_reference, sample_inputs
from nnbake.report.analysis import analyze
from nnbake.report.trade import trade
from nnbake.tflite import read_model, write_model
from synthetic import Builder, large, random_network

# What each layer costs by itself would hide a small quadratic part, so only the code that relates layers is counted.
COUNTED = tuple(
    f"nnbake/compiler/{part}" for part in ("memory", "passes", "sharing", "summary", "schedule/order", "schedule/time")
)


def lines_run(work):
    count = 0

    def in_function(frame, event, argument):
        nonlocal count
        count += 1
        return in_function

    def on_call(frame, event, argument):
        return in_function if any(part in frame.f_code.co_filename.replace("\\", "/") for part in COUNTED) else None

    earlier = sys.gettrace()
    sys.settrace(on_call)
    try:
        work()
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize("shape", [large.growing_join, large.stacked_steps, large.many_outputs])
def test_four_times_the_layers_take_four_times_the_work(shape):
    few, many = (read_model(write_model(shape(layers))) for layers in (24, 96))
    assert lines_run(lambda: compile_model(many)) < 4.5 * lines_run(lambda: compile_model(few))


def test_the_plans_of_a_trade_come_from_one_search_and_equal_those_of_their_own(monkeypatch):
    model, searches, search = read_model(write_model(random_network(2))), [], choice.plans
    monkeypatch.setattr(choice, "plans", lambda *arguments: searches.append(1) or search(*arguments))
    points = trade(analyze(model))
    assert len(points) > 2 and len(searches) == 1
    compiler = Compiler(model)
    for point in points:
        assert compiler.compile(Options(ram=point.ram)).files == compile_model(model, Options(ram=point.ram)).files


def steps_with_one_matrix(count):
    """The last step has another output scale than the others."""
    b = Builder(0)
    x = b.input((1, 8))
    b.dense(x, 8)
    (first,) = b.graph().ops
    ops = []
    for _ in range(count):
        ops.append(replace(first, inputs=[x, *first.inputs[1:]], outputs=[x := replace(x)]))
    x.quantization = Quantization.of(2 * x.scale, x.zero_point)
    return Graph(ops, ops[0].inputs[:1], [x])


def test_only_equal_steps_share_their_lowering():
    graph = steps_with_one_matrix(4)
    *equal, last = problems = lower(graph)
    assert [[p.source, p.output] for p in problems] == [[op.inputs[0], op.outputs[0]] for op in graph.ops]
    assert all(problem.rescale is equal[0].rescale for problem in equal)
    assert np.allclose(2 * last.rescale.scales, equal[0].rescale.scales)


def test_a_file_that_is_only_to_run_shares_its_tables_and_computes_the_same():
    graph = steps_with_one_matrix(20)
    whole, shared = write_model(graph), write_model(graph, only_to_run=True)
    expected, found = (
        [run.outputs for run in run_reference(file, sample_inputs(graph, 3))] for file in (whole, shared)
    )
    assert len(shared) < 0.6 * len(whole) and np.array_equal(found, expected)
