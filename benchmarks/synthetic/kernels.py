"""Small models that between them run every kernel template, each for long enough that a slower loop shows.

Most are a few separate branches of one kind, because one model builds faster than several.
"""

from collections.abc import Callable
from functools import wraps

import numpy as np

from nnbake.ir import Graph, Quantization, Tensor
from synthetic.floats import in_float
from synthetic.layers import Builder
from synthetic.variables import streaming

_IMAGE = (1, 12, 12, 8)


def _model(branches: Callable[[Builder], list[Tensor]]) -> Callable[[], Graph]:
    @wraps(branches)
    def graph() -> Graph:
        builder = Builder(0)
        return builder.graph(*branches(builder))

    return graph


def _float_model(branches: Callable[[Builder], list[Tensor]]) -> Callable[[], Graph]:
    return wraps(branches)(lambda: in_float(_model(branches)()))


def _lighten(weights: Tensor) -> None:
    """Most trained weights are far below the largest, which some kernels gain from."""
    weights.data = weights.values // 2


@_model
def convolutions(b: Builder) -> list[Tensor]:
    x = b.conv(b.input((1, 21, 21, 3)), 16, stride=2, activation="relu")
    return [b.conv(b.conv(x, 16, activation="relu"), 10, 1)]


@_model
def depthwise(b: Builder) -> list[Tensor]:
    one_channel = b.input((1, 16, 16, 1))
    return [b.depthwise(b.input(_IMAGE), activation="relu"), b.depthwise(one_channel, 5, 2, multiplier=8)]


@_model
def expansions(b: Builder) -> list[Tensor]:
    """A few channels from one get a table of pixels, and many are computed."""
    few = b.conv(b.input((1, 48, 48, 1)), 4, 1, activation="relu")
    many = b.conv(b.input((1, 8, 8, 1)), 72, 1, activation="relu")
    return [b.pool(few), b.pool(many)]


@_model
def pools(b: Builder) -> list[Tensor]:
    x = b.input(_IMAGE)
    windows = [
        b.pool(x, kind, size, 2, padding)
        for kind in ("max", "average")
        for size, padding in ((2, "valid"), (3, "same"))
    ]
    return [*windows, b.pool(b.input((1, 12, 12, 3)))]


@_model
def dense(b: Builder) -> list[Tensor]:
    x = b.dense(b.input((1, 200)), 64, activation="relu", per_channel=False)
    _lighten(b.ops[-1].inputs[1])
    return [b.softmax(b.dense(x, 30))]


@_model
def long_dense(b: Builder) -> list[Tensor]:
    """Its sums are too large for a chain, unless they are taken in pieces."""
    return [b.dense(b.input((1, 3000)), 16, per_channel=False)]


@_model
def few_weight_values(b: Builder) -> list[Tensor]:
    """These weights can be stored packed, which a plan for the least flash does."""
    outputs = [b.conv(b.input((1, 4, 4, 32)), 32), b.dense(b.input((1, 300)), 32), b.lstm(b.input((1, 4, 48)), 32)]
    for op in b.ops:
        for weights in (tensor for tensor in op.inputs if tensor.constant and tensor.dtype == "int8"):
            weights.data = b.rng.choice(np.array([-60, -20, 20, 60], np.int8), weights.shape)
    return outputs


@_model
def lstm(b: Builder) -> list[Tensor]:
    return [b.last_step(b.lstm(b.input((1, 60, 6)), 24))]


@_model
def svdf(b: Builder) -> list[Tensor]:
    x = b.svdf(b.input((1, 80)), 32, memory=32, rank=2)
    _lighten(b.ops[-1].inputs[1])
    return [x, b.svdf(b.input((1, 2)), 32, memory=4)]


@_model
def arithmetic(b: Builder) -> list[Tensor]:
    x, y, slopes = b.input(_IMAGE), b.input(_IMAGE), b.random_constant(_IMAGE[3:])
    prelu = b.op("PRELU", x, slopes, quantization=b.fit(b.real(x)))
    alike = b.input(_IMAGE, quantization=x.quantization)
    return [b.add(x, y), b.arithmetic("MUL", x, y), prelu, b.op("MAXIMUM", x, alike), b.op("MINIMUM", x, alike)]


@_model
def conversions(b: Builder) -> list[Tensor]:
    unsigned = b.input(_IMAGE, "uint8")
    signed = b.op(
        "QUANTIZE", unsigned, dtype="int8", quantization=Quantization.of(unsigned.scale, unsigned.zero_point - 128)
    )
    x = b.quantize(b.input(_IMAGE, "float32"))
    return [signed, b.dequantize(b.logistic(x))]


@_model
def int16(b: Builder) -> list[Tensor]:
    x = b.input((1, 8, 8, 8), "int16")
    y = b.add(x, b.depthwise(b.conv(x, 8, activation="relu")))
    return [b.quantize(b.tanh(y)), b.softmax(b.dense(b.pool(y), 40))]


@_model
def reductions(b: Builder) -> list[Tensor]:
    x = b.input(_IMAGE)
    greatest, position = b.op("REDUCE_MAX", x, b.constant([1, 2])), b.op("ARG_MAX", x, b.constant(3), dtype="int32")
    return [b.mean(x), greatest, position, b.op("RESIZE_BILINEAR", x, b.constant([17, 17]))]


@_model
def attention(b: Builder) -> list[Tensor]:
    queries, keys, values = (b.input((1, 2, 32, 16)) for _ in range(3))
    return [b.matmul(b.softmax(b.matmul(queries, keys, transpose_right=True)), values)]


def _inverted_residual(b: Builder, dtype: str) -> list[Tensor]:
    x = b.conv(b.input((1, 24, 24, 3), dtype), 16, stride=2, activation="relu6")
    x = b.add(x, b.conv(b.depthwise(b.conv(x, 48, 1, activation="relu6"), activation="relu6"), 16, 1))
    return [b.dense(b.pool(x, "average", 3), 32)]


@_model
def signed_block(b: Builder) -> list[Tensor]:
    return _inverted_residual(b, "int8")


@_model
def unsigned_block(b: Builder) -> list[Tensor]:
    return _inverted_residual(b, "uint8")


@_model
def functions(b: Builder) -> list[Tensor]:
    x, y, wide = b.input((1, 32, 16)), b.input((1, 32, 16)), b.input((1, 256), "int16", Quantization.of(2**-12))
    divisors = b.constant(b.rng.integers(40, 128, 16), "int8", Quantization.of(0.01))
    return [
        b.op("SQUARED_DIFFERENCE", x, y, quantization=b.fit([0, 30])),
        b.op("DIV", x, divisors, quantization=Quantization.of(x.scale * 2)),
        b.op("L2_NORMALIZATION", x, quantization=Quantization.of(1 / 128)),
        b.op("LOG_SOFTMAX", x, quantization=Quantization.of(1 / 16, 127)),
        b.op("ADD", b.op("GELU", wide), wide, power_of_two_int16=True),
    ]


@_model
def logic(b: Builder) -> list[Tensor]:
    x, words = b.input((1, 32, 16)), b.random_constant((16, 24))
    y = b.input(x.shape, quantization=x.quantization)
    larger = b.op("SELECT", b.op("GREATER", x, y, dtype="bool"), x, y, dtype="int8", quantization=x.quantization)
    return [larger, b.op("GATHER", words, b.op("ARG_MAX", x, b.constant(2), dtype="int32"))]


@_model
def rearrangements(b: Builder) -> list[Tensor]:
    x = b.input(_IMAGE)
    return [
        b.op("TRANSPOSE", x, b.constant([0, 3, 1, 2])),
        b.pad(x, [(0, 0), (1, 2), (2, 1), (0, 0)]),
        b.op("GATHER", x, b.constant([7, 0, 3, 3, 11]), axis=2),
        b.op("RESIZE_NEAREST_NEIGHBOR", x, b.constant([24, 24])),
        b.reshape(x, (1, x.size)),
    ]


@_model
def channel_parts(b: Builder) -> list[Tensor]:
    """Each branch reads and writes its own channels of wider tensors."""
    first, second, third = b.split(b.input((1, 12, 12, 24)), 3)
    return [b.concatenate([first, b.conv(second, 8, 1), b.logistic(third)])]


@_model
def fallbacks(b: Builder) -> list[Tensor]:
    """In plain C, these layers cannot take the kernels that work on several bytes at once."""
    first, second = b.split(b.input((1, 8, 8, 16), "int16"), 2)
    floats, pooled = b.input(_IMAGE, "float32"), b.pool(b.input((1, 24, 24, 1)), "max", 4, 4)
    product = b.matmul(b.input((4, 100), "int16"), b.input((100, 8), "int16"))
    return [b.conv(first, 8, 1), b.conv(second, 8, 1), pooled, b.quantize(floats, "int16"), product]


@_float_model
def float_layers(b: Builder) -> list[Tensor]:
    x = b.depthwise(b.conv(b.input((1, 8, 8, 4)), 8, activation="relu"))
    return [b.softmax(b.dense(b.pool(x), 16))]


@_float_model
def float_recurrent(b: Builder) -> list[Tensor]:
    return [b.lstm(b.input((1, 6, 8)), 16), b.svdf(b.input((1, 20)), 16, memory=16)]


def float_functions() -> Graph:
    b = Builder(0)
    x, y = b.input((1, 8, 8, 8), "float32"), b.input((1, 8, 8, 8), "float32")
    outputs = [
        b.op("MUL", x, y),
        b.op("TANH", x),
        b.op("CUMSUM", x, b.constant(3)),
        b.op("BATCH_MATMUL", x, y),
        b.op("RESIZE_BILINEAR", x, b.constant([11, 11])),
    ]
    return b.graph(*outputs)


def half_weights() -> Graph:
    """Float16 holds these weights exactly, so a plan for the least flash stores them so."""
    b = Builder(0)
    graph = in_float(b.graph(b.conv(b.input((1, 4, 4, 16)), 32)))
    weights = graph.ops[0].inputs[1]
    weights.data = weights.values.astype(np.float16).astype(np.float32)
    return graph


def variables() -> Graph:
    return streaming(0, depth=40)
