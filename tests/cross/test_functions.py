"""Roots, logarithms, quotients and normalisations of integers."""

from itertools import product

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.compiler import compile_model
from nnbake.ir import Activation, Quantization
from nnbake.reference import run_reference
from nnbake.reference.choice import choose_inputs
from nnbake.tflite import read_model, write_model
from support.harness import check
from support.sweeps import side_by_side
from synthetic import Builder, pick


def every_value(dtype):
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)


def every_pair(dtype):
    return [np.ascontiguousarray(values) for values in np.meshgrid(every_value(dtype), every_value(dtype))]


def test_functions_of_int8():
    def build(b, kind):
        x = b.input((1, 5, 61), quantization=Quantization.of(b.rng.uniform(0.01, 0.1), -128))
        return b.op(kind, x, quantization=b.fit([-3, 5]))

    check(side_by_side(["LOG", "NEG", "RSQRT", "SQRT"] * 2, build))


def test_functions_of_every_int16():
    b = Builder(0)
    x, positive = b.input((1 << 16,), "int16"), b.input((1 << 16,), "int16")
    magnitude = b.op("ABS", positive, quantization=positive.quantization)
    outputs = [
        b.op(kind, magnitude if kind == "RSQRT" else x, quantization=b.fit([reach], "int16"))
        for kind, reach in product(("ABS", "EXP", "GELU", "LOG", "RSQRT"), (1.3, 40))
    ]
    check(b.graph(*outputs), inputs=[[every_value("int16")] * 2])


@pytest.mark.parametrize("kind", ["SQRT", "RSQRT"])
def test_a_root_whose_input_could_be_negative_compiles(kind):
    b = Builder(0)
    b.op(kind, b.input((100,), quantization=Quantization.of(0.05, -128)), quantization=b.fit([0, 4]))
    b.inputs[0].quantization = Quantization.of(0.05, 28)
    check(b.graph(), inputs=[[every_value("int8")[-100:]]])


def test_squared_differences_of_every_pair():
    b = Builder(0)
    x, y = b.input((256, 256)), b.input((256, 256))
    outputs = [b.op("SQUARED_DIFFERENCE", x, y, quantization=b.fit([reach])) for reach in (0.5, 9, 100)]
    check(b.graph(*outputs), inputs=[every_pair("int8")])


def test_squared_differences_that_broadcast():
    def build(b, shape):
        return b.op("SQUARED_DIFFERENCE", b.input((2, 3, 5)), b.input(shape), quantization=b.fit([30]))

    check(side_by_side([(2, 3, 1), (5,), (1,), (2, 1, 5)], build))


def quotients(dtype, gains, shape=(256, 256)):
    """The operators are added with a constant divisor, as LiteRT stops at a sample that is 0."""
    b = Builder(0)
    x, y = b.input(shape, dtype), b.input(shape, dtype)
    one = b.constant(y.zero_point ^ 1, dtype, y.quantization)
    for gain, activation in zip(gains, [Activation.NONE, Activation.RELU, Activation.NONE], strict=False):
        quantization = Quantization.of(x.scale / y.scale / gain, x.zero_point)
        b.op("DIV", x, one, quantization=quantization, activation=activation)
        b.ops[-1].inputs[1] = y
    return b.graph(*(op.outputs[0] for op in b.ops))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quotients(dtype):
    graph = quotients(dtype, (16400.5,) if dtype == "int16" else (64.5, 100, 700), (128, 512))
    x, y = every_pair("int8" if dtype == "int16" else dtype)
    if dtype == "int16":
        x, y = x.astype(dtype) * 77, y.astype(dtype) * 255
    y[y == graph.inputs[1].zero_point] ^= 1
    check(graph, inputs=[[x, y]])


def test_int16_sums_by_shifts():
    def build(b, case):
        kind, powers = case
        x, y = (b.input((3, 50), "int16", Quantization.of(2.0**power)) for power in powers)
        activation = pick(b, Activation.NONE, Activation.RELU6)
        quantization = Quantization.of(2.0 ** max(powers))
        return b.op(kind, x, y, quantization=quantization, power_of_two_int16=True, activation=activation)

    check(side_by_side(product(("ADD", "SUB"), ((-12, -12), (-11, -15), (-24, -10))), build))


@pytest.mark.parametrize(("dtype", "gain"), [("int8", 2**19), ("int16", 2**14)])
def test_a_sum_with_a_gain_at_which_litert_aborts_is_refused(dtype, gain):
    b = Builder(0)
    x, y = (b.input((40,), dtype, Quantization.of(0.75)) for _ in range(2))
    total = b.op("ADD", x, y, quantization=Quantization.of(0.76 / gain))
    check(b.graph())
    total.quantization = Quantization.of(0.75 / gain)
    with pytest.raises(BadInput, match="times the output's"):
        compile_model(write_model(b.graph()))


def test_log_softmax():
    def build(b, case):
        dtype, classes, scale = case
        x = b.input((1, 40, classes), dtype, Quantization.of(scale * b.rng.uniform(1, 1.9), 3))
        return b.op("LOG_SOFTMAX", x, quantization=Quantization.of(1 / 16, np.iinfo(dtype).max))

    check(side_by_side(product(("int8", "uint8"), (1, 2, 10, 300), (0.001, 0.03, 0.125, 1, 8)), build, group=20))


def test_unit_vectors():
    def build(b, case):
        dtype, depth = case
        x = b.input((1, 1 + 3000 // depth, depth), dtype)
        return b.op("L2_NORMALIZATION", x, quantization=Quantization.of(1 / 128, np.iinfo(dtype).min + 128))

    check(side_by_side(product(("int8", "uint8"), (1, 2, 3, 16, 500, 20000)), build, group=6))


def test_a_quotient_that_litert_gets_wrong_moves_to_float():
    graph = quotients("int8", [3])
    (x, y), (output,) = graph.inputs, graph.outputs
    inputs = every_pair("int8")
    inputs[1][inputs[1] == y.zero_point] ^= 1
    right = np.clip(
        3 * (inputs[0] - float(x.zero_point)) / (inputs[1] - float(y.zero_point)) + output.zero_point, -128, 127
    )
    model = read_model(write_model(graph))
    before, after = (run_reference(data, [inputs])[0].outputs[0] for data in (write_model(graph), model.data))
    assert "division of layer 0" in model.repairs[0]
    assert np.abs(after - right).max() < 0.501 and np.abs(before - right).max() > 10
    check(graph, inputs=[every_pair("int8")])


def test_inputs_at_which_litert_stops_are_not_chosen():
    model = read_model(write_model(quotients("int8", [100], shape=(150,))))
    divisors = np.array([y for _, y in choose_inputs(model.data, model.graph, 12).inputs])
    assert 0 < len(divisors) < 12 and (divisors != model.graph.inputs[1].zero_point).all()


def test_a_float_function_between_bytes_is_one_table():
    b = Builder(0)
    x = b.dequantize(b.input((3, 100)))
    b.quantize(b.op("MUL", b.op("SIN", x), b.op("SQUARE", x)))
    assert [step.label for step in check(b.graph()).steps] == ["DEQUANTIZE+SIN+SQUARE+MUL+QUANTIZE"]
