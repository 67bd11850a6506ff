"""Odd things that converters write, which must compile and equal LiteRT."""

import numpy as np
import pytest

from nnbake.ir import Quantization
from nnbake.reference import run_reference, sample_inputs
from nnbake.tflite import write_model
from support.harness import check
from support.model_files import signed, with_buffers_after_the_graph
from synthetic import Builder


@pytest.mark.parametrize(("dtype", "zero_point"), [("int16", 0), ("int8", 0), ("int8", -128)])
def test_a_zero_state_with_the_scale_0(dtype, zero_point):
    b = Builder(0)
    gate = b.input((1, 8), dtype)
    zeros = b.constant(np.full((1, 8), zero_point), dtype, Quantization.of(0, zero_point))
    product = b.op("MUL", gate, zeros, quantization=Quantization.of(3.6e-43))
    assert not check(b.graph(b.op("ADD", gate, product))).notes


@pytest.mark.parametrize("kind", ["ADD", "SUB"])
def test_adding_a_zero_state_with_the_scale_0_needs_a_repair(kind):
    b = Builder(0)
    x = b.input((1, 8), "int16")
    zeros = b.constant(np.zeros((1, 8)), "int16", x.quantization)
    b.op(kind, x, zeros)
    zeros.quantization = Quantization.of(0)
    assert check(b.graph()).notes == ["repaired the model: gave the all-zero constant of layer 0 a scale above 0"]


def test_int4_depthwise_weights_with_int16_input_are_widened():
    b = Builder(0)
    x = b.input((1, 4, 5, 6), "int16")
    y = b.depthwise(x)
    weights = b.ops[0].inputs[1]
    weights.data = np.clip(weights.data, -8, 7)
    as_int8 = write_model(b.graph(y))
    weights.dtype = "int4"
    compiled, inputs = check(b.graph(y)), sample_inputs(b.graph(), 1)
    assert compiled.notes == ["repaired the model: widened the int4 weights of layer 0 to int8"]
    assert np.array_equal(run_reference(compiled.model, inputs)[0].outputs, run_reference(as_int8, inputs)[0].outputs)


def small_cnn(seed):
    b = Builder(seed)
    b.dense(b.conv(b.input((1, 4 + seed, 4, 2)), 3), 5)
    return b.graph()


def test_every_layer_of_a_default_signature_that_is_not_the_first_is_compared():
    training = small_cnn(0)
    training.ops[1].kind = "FlexReluGrad"
    compiled = check(signed({"train": training, "serving_default": small_cnn(1)}))
    assert compiled.inputs[0].shape == (1, 5, 4, 2) and all(step.probe for step in compiled.steps)


def test_weights_stored_after_the_graph():
    alone, second = write_model(small_cnn(0)), signed({"other": small_cnn(1), "serving_default": small_cnn(0)})
    check([with_buffers_after_the_graph(alone), with_buffers_after_the_graph(second)])


def test_the_shared_files(shared):
    zero, depthwise = check(
        [shared / f"faults/compile/{name}.tflite" for name in ("zero_scale", "depthwise_int16_int4")]
    )
    assert not zero.notes and "widened the int4 weights" in depthwise.notes[0]
