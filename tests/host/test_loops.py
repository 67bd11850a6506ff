"""Unrolling WHILE loops."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.compiler import compile_model
from nnbake.ir import Tensor
from nnbake.ir.ops.lstm import LSTM
from nnbake.reference import run_reference, sample_inputs
from nnbake.tflite import read_model, write_model
from support.harness import check
from support.loop_models import STYLES, recurrent_loop
from support.mutations import with_a_changed_field, with_changed_bytes
from support.platforms import HOST


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("turns", [5, 3])
def test_an_unrolled_loop_gives_what_litert_gives_for_the_loop(style, turns):
    """LiteRT runs only one of these styles as they are written here. Rows that no turn sets are 0."""
    model = read_model(write_model(recurrent_loop(style, limit=turns)))
    assert model.repairs == ["unrolled 1 WHILE loop"]
    inputs = sample_inputs(model.graph, 3)
    expected = run_reference(write_model(recurrent_loop("DYNAMIC_UPDATE_SLICE", limit=turns)), inputs)
    np.testing.assert_equal(
        [run.outputs for run in run_reference(model.data, inputs)], [run.outputs for run in expected]
    )


@pytest.mark.parametrize("style", STYLES)
def test_the_turns_share_their_weights_and_the_list_is_joined_once(style):
    ops = read_model(write_model(recurrent_loop(style, steps=40))).graph.ops
    assert len({op.inputs[1] for op in ops if op.kind == "FULLY_CONNECTED"}) == 2
    kinds = Counter(op.kind for op in ops)
    assert (kinds["TANH"], kinds["CONCATENATION"], kinds["SLICE"]) == (40, 1, 0)


def _leave(graph):
    pass


def _read_the_cell(graph):
    graph.outputs.append(graph.ops[0].outputs[4])


def _start_with_a_cell(graph):
    graph.ops[0].inputs[4].data += 1


def _start_at_step_1(graph):
    graph.ops[0].inputs[0].data += 1


def _swap_two_gates(graph):
    (gates,) = (op.outputs for op in graph.subgraphs[1].ops if op.kind == "SPLIT")
    gates[:2] = gates[1::-1]


@pytest.mark.parametrize("change", [_leave, _read_the_cell, _start_with_a_cell, _start_at_step_1, _swap_two_gates])
def test_only_a_plain_lstm_becomes_the_fused_operator(change):
    graph = recurrent_loop("DYNAMIC_UPDATE_SLICE", lstm=True)
    change(graph)
    model = read_model(write_model(graph))
    assert (LSTM in {op.kind for op in model.graph.ops}) == (change is _leave)
    inputs = sample_inputs(model.graph, 3)
    for ours, theirs in zip(
        *(run_reference(each, inputs, reset=True) for each in (model.data, write_model(graph))), strict=True
    ):
        for actual, expected in zip(ours.outputs, theirs.outputs, strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("style", STYLES)
def test_a_long_lstm_takes_a_few_operators_and_keeps_no_state(style):
    model = read_model(write_model(recurrent_loop(style, steps=100, lstm=True)))
    assert len(model.graph.ops) <= 3 and not compile_model(model).stateful


def test_loops_run():
    check([recurrent_loop("Flex"), recurrent_loop("slices", lstm=True)], platforms=[HOST])


def test_a_published_loop_export_compiles(shared):
    model = read_model(shared / "models/public/hobby_har_lstm_esp32.tflite")
    assert model.repairs[0] == "unrolled 2 WHILE loops"
    assert compile_model(model).flash < 40_000


def test_a_loop_that_depends_on_an_input_is_refused_once():
    graph = recurrent_loop("Flex")
    graph.ops[1].inputs[0] = first = Tensor("first", (), "int32")
    graph.inputs.append(first)
    with pytest.raises(BadInput, match="this loop cannot be unrolled") as error:
        compile_model(write_model(graph))
    assert len(str(error.value).splitlines()) == 2


def test_a_loop_that_never_ends_is_refused():
    graph = recurrent_loop("slices")
    body = graph.subgraphs[1]
    body.ops, body.outputs = [], body.inputs
    with pytest.raises(BadInput, match="steps to unroll"):
        read_model(write_model(graph))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("style", STYLES)
def test_damaged_loops_give_no_traceback(style):
    rng, data = np.random.default_rng(0), write_model(recurrent_loop(style, steps=2, lstm=style != "slices"))
    for mutate in [with_changed_bytes] * 150 + [with_a_changed_field] * 30:
        with suppress(BadInput):
            read_model(mutate(data, rng))
