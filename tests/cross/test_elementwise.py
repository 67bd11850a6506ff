"""Element-wise operators, over every input value or pair of values where that is possible."""

from itertools import product

import numpy as np
import pytest

from nnbake.ir import Quantization
from support.harness import check
from support.sweeps import side_by_side, sweep
from synthetic import Builder, between, pick

SIZES = (1, 3, 4, 5, 8, 15, 16, 17, 35)
ACTIVATIONS = ("none", "relu", "relu6", "relu_n1_to_1")


def every(dtype):
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)


def activation(b, x, kind):
    if kind in ("LOGISTIC", "TANH"):
        return getattr(b, kind.lower())(x)
    options = {"alpha": pick(b, 0.01, 0.2, 0.3, 1.5, -0.4)} if kind == "LEAKY_RELU" else {}
    return b.op(kind, x, quantization=b.fit(b.real(x), x.dtype), **options)


def test_activations_on_every_byte():
    kinds = "LOGISTIC TANH RELU RELU6 LEAKY_RELU HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1 ABS ELU EXP GELU"

    def build(b, _):
        x = b.input((1, 256))
        return [activation(b, x, kind) for kind in kinds.split()]

    check(sweep(range(4), build), inputs=[[every("int8")]] * 2)


def test_activations_on_every_int16():
    def build(b, scale):
        x = b.input((256, 256), "int16", Quantization.of(scale))
        return [activation(b, x, kind) for kind in ("LOGISTIC", "TANH", "RELU", "RELU6", "LEAKY_RELU")]

    check(sweep([2**-12, 2**-11, 2**-13, 3.1e-4, 1.7e-5, 4.3e-3], build), inputs=[[every("int16")]])


def test_tables_and_sign_flips_of_each_size():
    def build(b, size):
        x = b.input((1, size), "uint8")
        signed = Quantization.of(x.scale, x.zero_point - 128)
        return [b.op("QUANTIZE", x, dtype="int8", quantization=signed), b.logistic(x)]

    check(side_by_side(SIZES, build))


def test_a_chain_of_byte_operators_is_one_table():
    b = Builder(1)
    x = b.quantize(b.input((1, 6, 5), "uint8"))
    gate = b.op("RELU6", b.add(x, b.random_constant(())))
    b.quantize(b.tanh(b.arithmetic("MUL", x, gate)), "uint8")
    assert len(check(b.graph()).steps) == 1


@pytest.mark.parametrize(
    ("source", "targets"),
    [("int8", "int8 uint8 int16"), ("uint8", "int8 uint8 int16"), ("int16", "int8 int16 int32")],
)
def test_requantizing_and_dequantizing_every_value(source, targets):
    def build(b, _):
        x = b.input((every(source).size // 16, 16), source)
        wide = Quantization.of(x.scale * pick(b, 1, 0.37, 16), between(b, -9, 9))
        changed = [
            b.op("QUANTIZE", x, dtype=dtype, quantization=wide) if dtype == "int32" else b.quantize(x, dtype)
            for dtype in targets.split()
        ]
        return [*changed, b.dequantize(x)]

    check(sweep(range(4), build), inputs=[[every(source)]])


def test_quantizing_int32():
    def build(b, dtype):
        return b.quantize(b.input((3, 50), "int32", Quantization.of(1e-7)), dtype)

    check(side_by_side(["int8", "int16"], build))


def test_quantizing_floats_at_and_beside_each_tie():
    scale = np.float32(0.0372)
    ties = (np.arange(-300, 300, dtype=np.float32) + 0.5) * scale
    values = np.concatenate([ties, np.nextafter(ties, 99), np.nextafter(ties, -99), [0, -0.0, 1e-40, 3e6, -3e6]])
    b = Builder()
    x = b.input(values.shape, "float32")
    kinds = [("int8", -7), ("uint8", 131), ("int16", 0)]
    outputs = [b.op("QUANTIZE", x, dtype=dtype, quantization=Quantization.of(scale, zero)) for dtype, zero in kinds]
    check(b.graph(*outputs), inputs=[[values.astype(np.float32)]])


def combine(b, kind, x, y, fused="none"):
    if kind in ("ADD", "SUB", "MUL"):
        return b.arithmetic(kind, x, y, fused)
    return b.op(kind, x, y, quantization=b.fit(b.real(x)) if kind == "PRELU" else None)


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "PRELU"])
def test_every_pair_of_int8(kind):
    def build(b, fused):
        x, y = b.input((256, 256)), b.input((256, 256))
        return [combine(b, kind, x, y, fused) for _ in range(2)]

    check(sweep(["none"] * 5 + list(ACTIVATIONS), build), inputs=[np.meshgrid(every("int8"), every("int8"))])


def test_sums_and_products_that_land_on_ties():
    def build(b, scales):
        x, y = (b.input((256, 256), "int8", Quantization.of(scale, between(b, -9, 9))) for scale in scales[:2])
        return [b.op(kind, x, y, quantization=Quantization.of(scales[2], 3)) for kind in ("ADD", "SUB", "MUL")]

    cases = [(0.5, 0.5, 1), (2**-7, 2**-8, 2**-7), (0.1, 0.1, 0.2), (0.03, 0.06, 0.12), (1, 1e-5, 1), (1, 1, 1e-3)]
    check(sweep(cases, build), inputs=[np.meshgrid(every("int8"), every("int8"))])


def test_pairs_of_each_size():
    def build(b, case):
        kind, size = case
        return combine(b, kind, b.input((1, size)), b.input((1, size)))

    check(side_by_side(product(("ADD", "MUL"), SIZES), build))


def test_broadcasting():
    def build(b, case):
        kind, dtype = case
        shape = [between(b, 1, 2), *(pick(b, 1, 2, 3, 4, 9) for _ in range(between(b, 0, 3)))]
        first, second = ([pick(b, n, n, 1) for n in shape] for _ in range(2))
        x = b.input(shape if kind == "PRELU" else pick(b, shape, first), dtype)
        second = second[between(b, 0, len(shape)) :]
        like = x if kind in ("MAXIMUM", "MINIMUM") else b.input((1,), dtype)
        y = b.random_constant(second, like) if pick(b, 0, 1) else b.input(second, dtype, like.quantization)
        operands = (x, y) if kind == "PRELU" else pick(b, (x, y), (y, x))
        return combine(b, kind, *operands, pick(b, "none", *ACTIVATIONS))

    cases = [*product(("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"), ("int8", "int8", "int16", "uint8"))]
    check(side_by_side((cases + [("PRELU", "int8")] * 4) * 4, build))


def test_softmax():
    def build(b, case):
        (source, target), classes = case
        reach = pick(b, 0.3, 4, 12, 40, 300) / (32768 if source == "int16" else 128)
        x = b.input((between(b, 1, 20), classes), source, Quantization.of(reach, 0))
        return b.softmax(x, pick(b, 1.0, 1.0, 0.37, 2.0), target)

    types = [("int8", "int8"), ("int8", "int8"), ("int8", "int16"), ("uint8", "uint8"), ("int16", "int16")]
    check(side_by_side(product(types, (1, 2, 3, 10, 12, 35, 300)), build), runs=8)
