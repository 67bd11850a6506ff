"""The float recurrent layers that importers build, in LiteRT, against the textbook equations."""

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.importers.recurrent import Cell, recur, without_unread
from nnbake.ir import Graph, Tensor
from nnbake.reference import run_reference
from nnbake.tflite import read_model, write_model

STEPS, FEATURES, UNITS = 5, 3, 4
FUNCTIONS = {"TANH": np.tanh, "RELU": lambda x: np.maximum(x, 0), None: lambda x: x}
CELLS = [
    ("LSTM", {}),
    ("LSTM", {"hard_sigmoid_slope": 0.2}),
    ("LSTM", {"activation": "RELU"}),
    ("GRU", {}),
    ("GRU", {"reset_after": False, "hard_sigmoid_slope": 0.2}),
    ("GRU", {"activation": None}),
    ("RNN", {}),
]


def random_cell(kind, **settings):
    rng, rows = np.random.default_rng(0), UNITS * {"LSTM": 4, "GRU": 3, "RNN": 1}[kind]
    shapes = {"weights": (rows, FEATURES), "recurrent_weights": (rows, UNITS), "bias": rows, "recurrent_bias": rows}
    return Cell(kind=kind, **{name: rng.normal(0, 0.6, shape) for name, shape in shapes.items()}, **settings)


def textbook(cell, sequence, hidden=0.0, memory=0.0):
    def gate(x):
        slope = cell.hard_sigmoid_slope
        return np.clip(slope * x + 0.5, 0, 1) if slope else 1 / (1 + np.exp(-x))

    function, hidden, results = FUNCTIONS[cell.activation], hidden + np.zeros(UNITS), []
    for x in sequence:
        given = (cell.weights @ x + cell.bias).reshape(-1, UNITS)
        recalled = (cell.recurrent_weights @ hidden + cell.recurrent_bias).reshape(-1, UNITS)
        total = given + recalled
        if cell.kind == "LSTM":
            memory = gate(total[1]) * memory + gate(total[0]) * function(total[2])
            hidden = gate(total[3]) * function(memory)
        elif cell.kind == "GRU":
            keep, reset = gate(total[:2])
            before = (cell.recurrent_weights @ (reset * hidden) + cell.recurrent_bias)[-UNITS:]
            hidden = keep * hidden + (1 - keep) * function(
                given[2] + (reset * recalled[2] if cell.reset_after else before)
            )
        else:
            hidden = function(total[0])
        results.append(hidden)
    return np.array(results), memory


def built(cell, steps=STEPS, initial=(), **options):
    graph = Graph([], [Tensor("x", (1, steps, FEATURES), "float32"), *initial], [])
    result = recur(graph, "layer", cell, graph.inputs[0], initial=initial, **options)
    graph.outputs = [tensor for tensor in (result.sequence, result.last, result.last_cell) if tensor]
    return read_model(write_model(graph))


def samples(*shape):
    return np.random.default_rng(1).normal(0, 1, shape).astype(np.float32)


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(("kind", "settings"), CELLS)
def test_a_pass_follows_the_equations(kind, settings, backwards):
    cell, x, order = random_cell(kind, **settings), samples(STEPS, FEATURES), -1 if backwards else 1
    (run,) = run_reference(built(cell, backwards=backwards).data, [[x]])
    wanted, _ = textbook(cell, x[::order])
    np.testing.assert_allclose(run.outputs[0][0], wanted[::order], atol=1e-4)
    np.testing.assert_allclose(run.outputs[1][0], wanted[-1], atol=1e-4)


@pytest.mark.parametrize(("kind", "settings"), CELLS)
def test_a_stateful_layer_carries_on_from_its_last_run(kind, settings):
    cell, x = random_cell(kind, **settings), samples(2, STEPS, FEATURES)
    runs = run_reference(built(cell, stateful=True).data, [[x[0]], [x[1]]])
    wanted, _ = textbook(cell, x.reshape(-1, FEATURES))
    np.testing.assert_allclose(runs[1].outputs[0][0], wanted[STEPS:], atol=1e-4, rtol=1e-4)


def test_an_lstm_takes_and_gives_its_states():
    cell, x, states = random_cell("LSTM"), samples(STEPS, FEATURES), samples(2, UNITS)
    initial = [Tensor(name, (1, UNITS), "float32") for name in ("h", "c")]
    (run,) = run_reference(built(cell, initial=initial).data, [[x, *states]])
    hidden, memory = textbook(cell, x, *states)
    np.testing.assert_allclose(np.concatenate(run.outputs[1:]), [hidden[-1], memory], atol=1e-4)


def test_an_ordinary_lstm_is_one_operator_and_steps_share_their_weights():
    lstm = built(random_cell("LSTM")).graph
    assert [op.kind for op in without_unread(lstm.ops, lstm.outputs[:1])] == ["UNIDIRECTIONAL_SEQUENCE_LSTM"]
    gru = built(random_cell("GRU")).graph
    assert len({op.inputs[1] for op in gru.ops if op.kind == "FULLY_CONNECTED"}) == 4


def test_too_many_steps_are_refused():
    with pytest.raises(BadInput, match="limit of 10,000 operators"):
        built(random_cell("GRU"), steps=2000)
