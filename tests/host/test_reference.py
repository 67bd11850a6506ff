"""The reference interpreter's process, the sample inputs, and the search for a first wrong value."""

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.ir.ops.softmax import SoftmaxAttributes
from nnbake.ir.steps import Probe, Step
from nnbake.reference import NAME, Comparison, Run, first_outputs, interpreter, run_reference, sample_inputs
from nnbake.tflite import read_model, write_model
from synthetic import FAMILIES, Builder, random_network
from synthetic.kernels import variables


def test_the_pinned_release_is_the_one_installed():
    assert NAME == "LiteRT 2.4.1 (BUILTIN_REF)"


def test_state_is_kept_or_reset_as_asked():
    model, inputs = write_model(lstm()), sample_inputs(lstm(), 1) * 3

    def repeats_the_first(reset):
        first, *others = (run.outputs[0] for run in run_reference(model, inputs, reset=reset))
        return [np.array_equal(first, other) for other in others]

    assert [repeats_the_first(reset) for reset in (False, True, [2])] == [[False] * 2, [True] * 2, [False, True]]


def lstm():
    b = Builder(0)
    b.lstm(b.input((1, 2, 3)), 8)
    return b.graph()


@pytest.mark.parametrize("make", [lstm, variables])
def test_a_data_set_gives_what_its_samples_give_one_by_one(make, monkeypatch):
    graph = make()
    model, inputs = write_model(graph), sample_inputs(graph, 5)
    samples = [np.stack(runs) for runs in zip(*inputs, strict=True)]
    monkeypatch.setattr(interpreter, "_BYTES_AT_ONCE", samples[0][:2].nbytes)
    alone = np.stack([run_reference(model, [each])[0].outputs[0] for each in inputs])
    in_turn = np.stack([run.outputs[0] for run in run_reference(model, inputs)])
    assert (alone != in_turn).any()
    np.testing.assert_array_equal(first_outputs(model, samples, stateful=False, clears_state=True), alone)
    np.testing.assert_array_equal(first_outputs(model, samples, stateful=True, clears_state=False), in_turn)


def test_an_abort_becomes_a_message_and_the_next_model_runs():
    b = Builder(0)
    b.softmax(b.input((1, 4)))
    inputs, sound = sample_inputs(b.graph(), 1), write_model(b.graph())
    b.ops[0].attributes = SoftmaxAttributes(beta=0.0)
    with pytest.raises(BadInput, match=r"it crashed \(SIGABRT"):
        run_reference(write_model(b.graph()), inputs)
    assert abs(run_reference(sound, inputs)[0].outputs[0].sum() + 256) < 4


def test_float_samples_span_the_range_that_is_quantized():
    b = Builder(0)
    x = b.input((1, 300), "float32")
    b.quantize(x).quantization = b.fit([-30, 900])
    runs = run_reference(write_model(b.graph()), sample_inputs(b.graph(), 5))
    assert len(np.unique(runs[0].outputs[0])) > 150
    assert [set(run.outputs[0].flat) for run in runs[2:]] == [{-128, 127}, {127}, {-128}]


@pytest.mark.parametrize("family", FAMILIES)
def test_synthetic_layers_use_their_range(family):
    model = read_model(write_model(random_network(3, family)))
    indices = [op.outputs[0].index for op in model.graph.ops[:-2]]
    runs = run_reference(model.data, sample_inputs(model.graph, 2), tensors=indices)
    for index in indices:
        values = np.array([run.tensors[index] for run in runs])
        assert values.std() > 5 and np.mean(values == 127) < 0.2


def test_the_first_wrong_layer_and_element_are_named():
    tensor = np.arange(6, dtype=np.int8).reshape(2, 3)
    probe = Probe(7, "int16", np.array([2, 1, 0, 5, 4, 3]))
    steps = [Step("CONV_2D", (layer,), (2, 3), 0, 0, 0, 0, 0, probe) for layer in (4, 5)]
    run = Run([tensor], {7: tensor})

    def reports(step, *values):
        return [(step, 6 * n, row.tobytes()) for n, row in enumerate(np.array(values, np.int16).reshape(-1, 3))]

    right = reports(0, 2, 1, 0, 5, 4, 3)
    assert Comparison().layers(steps[:1], right, run) is None
    data = right[0][2] + right[1][2]
    assert Comparison().layers(steps[:1], [(0, 0, data[:5]), (0, 5, data[5:])], run) is None  # cut inside an element
    wrong = Comparison().layers(steps, reports(1, 2, 1, 0, 8, 9, 3) + right, run)
    assert f"layer 5 (CONV_2D), element [1, 1]: the generated code gives 9 and {NAME} gives 4 (2 of 6" in str(wrong)
    assert "element [1, 0]: the generated code gives nothing" in str(Comparison().layers(steps, right[:1], run))


def test_float_outputs_must_have_the_same_bits():
    run = Run([np.zeros(2, np.float32)], {})
    assert Comparison().outputs([bytes(8)], run) is None
    assert Comparison().outputs([np.array([0, -0.0], np.float32)], run).element == (1,)


def test_a_float_that_cancels_to_near_zero_is_held_to_its_usual_size():
    usual, cancelled = (Run([np.array([value], np.float32)], {}) for value in (1, 1e-4))
    comparison = Comparison(exact=False)
    comparison.anticipate([cancelled, usual])
    assert comparison.outputs([cancelled.outputs[0] + 2e-7], cancelled) is None
    assert comparison.outputs([cancelled.outputs[0] + 2e-6], cancelled)
    assert comparison.outputs([usual.outputs[0] + 2e-4], usual)
