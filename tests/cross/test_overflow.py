"""Where a sum can overflow LiteRT's integers, the code does what LiteRT does, or the model is repaired or refused."""

from dataclasses import replace

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.compiler import compile_model
from nnbake.ir import Quantization
from nnbake.tflite import write_model
from support.harness import check
from synthetic import Builder

LAYERS = {
    "conv": lambda b, x: b.conv(x, 3, 2),
    "depthwise": lambda b, x: b.depthwise(x, 2),
    "transposed": lambda b, x: b.transpose_conv(x, 3, 2, 1),
    "dense": lambda b, x: b.dense(x, 3),
}
NEARLY_FULL = 2**31 - 1000
LARGE_GAIN = 2**13 / 1.3


def layer(kind, dtype, bias_type, bias, gain):
    """Every weight is 127, and the sums are multiplied by `gain`."""
    b = Builder(0)
    output = LAYERS[kind](b, b.input((1, 2, 2, 4), dtype, Quantization.of(1)))
    weights, offsets = b.ops[0].inputs[1], b.ops[0].inputs[-1]
    weights.data[:], offsets.dtype, offsets.data = 127, bias_type, np.full(offsets.shape, bias, bias_type)
    weights.quantization = offsets.quantization = Quantization.of(1)
    output.quantization = Quantization.of(1 / gain)
    return b.graph()


def test_convolutions_wrap_as_in_litert():
    graphs = []
    for kind in ("conv", "depthwise", "transposed"):
        graphs += [layer(kind, "int8", "int32", NEARLY_FULL, 2**-25), layer(kind, "int8", "int32", 300_000, LARGE_GAIN)]
        graphs += [layer(kind, "int16", "int64", 300_000, LARGE_GAIN)]
    check([*graphs, layer("conv", "int16", "int32", NEARLY_FULL, 2**-17)])


def test_recurrent_layers_wrap_as_in_litert():
    lstm, svdf = Builder(0), Builder(1)
    lstm.lstm(lstm.input((1, 3, 4)), 4)
    for weights, bias in zip(lstm.ops[0].inputs[1:5], lstm.ops[0].inputs[12:16], strict=True):
        weights.quantization, bias.data[:] = Quantization.of(1e-8), NEARLY_FULL
    output = svdf.svdf(svdf.input((1, 8)), 3, 8, 2)
    _, _, time, _, state = svdf.ops[0].inputs
    time.data[:], state.quantization = 32767, Quantization.of(state.scale / 30)
    output.quantization = Quantization.of(state.scale * time.scale * 2**25)
    check([lstm.graph(), svdf.graph()])


@pytest.mark.parametrize(
    "case",
    [("int8", "int32", NEARLY_FULL, 2**-25), ("int8", "int32", 300_000, LARGE_GAIN), ("int16", "int64", 0, 100)],
)
def test_a_dense_layer_that_can_overflow_is_refused(case):
    with pytest.raises(BadInput, match=r'layer 0 \(FULLY_CONNECTED\), in ".*": no input may make a sum overflow'):
        compile_model(write_model(layer("dense", *case)))


def test_dense_layers_just_inside_the_limits_are_exact():
    reach = 16 * 127 * 128
    graphs = [
        layer("dense", "int8", "int32", 2**31 - 1 - reach, 2**-25),
        layer("dense", "int8", "int32", 0, 0.999 * 2**31 / reach),
        layer("dense", "int8", "int32", NEARLY_FULL, 2**-34),  # a dead channel, in which an overflow cannot show
        layer("dense", "int16", "int64", 2**50, 2**-36),
    ]
    assert not any(compiled.notes for compiled in check(graphs))


@pytest.mark.parametrize("stated", [None, "int32"])
def test_int32_sums_of_int16_inputs_are_widened_if_they_can_overflow(stated):
    graph = layer("dense", "int16", "int32", NEARLY_FULL, 2**-17)
    graph.ops[0].attributes = replace(graph.ops[0].attributes, bias_type=stated)
    (note,) = check(graph).notes
    assert note.startswith("repaired the model: widened the bias and sums of layer 0 to int64")


def test_int16_inputs_without_a_bias_have_int64_sums_unless_the_file_says_otherwise():
    b = Builder(0)
    b.dense(b.input((1, 600), "int16"), 2, bias=False)
    b.ops[0].inputs[1].data[:] = 127
    check(b.graph())
    b.ops[0].attributes = replace(b.ops[0].attributes, bias_type="int32")
    with pytest.raises(BadInput, match="overflow"):
        compile_model(write_model(b.graph()))


def test_an_average_whose_sum_can_overflow_is_refused():
    fits, overflows = Builder(0), Builder(0)
    fits.pool(fits.input((1, 255, 256, 1), "int16"), "average", (255, 256))
    overflows.pool(overflows.input((1, 256, 256, 1), "int16"), "average", 256)
    check(fits.graph())
    with pytest.raises(BadInput, match="the sum over a window must fit in 32 bits"):
        compile_model(write_model(overflows.graph()))


def test_the_shared_dense_layer_is_refused(shared):
    with pytest.raises(BadInput, match="no input may make a sum overflow"):
        compile_model(shared / "faults/compile/dense_overflow.tflite")
