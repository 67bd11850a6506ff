"""Synthetic chains of convolutions and pools of random geometry."""

import random

from nnbake.ir import Quantization
from synthetic import Builder

DEPTHS = (1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 27, 32, 50)
ACTIVATIONS = ("none", "relu", "relu", "relu6", "relu_n1_to_1")


def geometry(rng, x, dilations=(1, 1, 1, 2, 3)):
    taps = [rng.choice((1, 1, 2, 3, 3, 3, 4, 5, 7)) for _ in range(2)]
    stride = tuple(rng.choice((1, 1, 1, 2, 2, 3)) for _ in range(2))
    dilation = tuple(rng.choice(dilations) for _ in range(2))
    fits = all((t - 1) * d < n for t, d, n in zip(taps, dilation, x.shape[1:3], strict=True))
    return tuple(taps), stride, rng.choice(("same", "valid")) if fits else "same", dilation


def weighted(rng):
    return {"activation": rng.choice(ACTIVATIONS), "per_channel": rng.random() < 0.8}


def conv(b, rng, x):
    return b.conv(x, rng.choice(DEPTHS[:-2]), *geometry(rng, x), **weighted(rng), dead=rng.choice((0, 0, 0.6)))


def depthwise(b, rng, x):
    return b.depthwise(x, *geometry(rng, x), rng.choice((1, 1, 1, 2, 3)) if x.shape[3] < 20 else 1, **weighted(rng))


def pool(b, rng, x):
    if rng.random() < 0.4:
        size = tuple(min(rng.randint(1, 3), n) for n in x.shape[1:3])
        return b.pool(x, rng.choice(("max", "average")), size, rng.randint(1, 3))
    size, stride, padding, _ = geometry(rng, x, dilations=(1,))
    return b.pool(x, rng.choice(("max", "average")), size, stride, padding, rng.choice(("none", "none", "relu6")))


def pooled_spread(b, rng, x):
    x = b.conv(b.conv(x, 1, 1), rng.choice(DEPTHS), 1, **weighted(rng))
    return b.pool(x, "max", tuple(min(rng.randint(1, 3), n) for n in x.shape[1:3]), rng.randint(1, 3))


def network(seed, layers, depth):
    rng = random.Random(seed)
    b = Builder(seed, saturate=rng.random() < 0.15)
    size = [rng.choice((1, 2, 3, 5, 6, 7, 8, 9, 13, 16, 21)) * (1 + (depth > 1)) for _ in range(2)]
    shape = (rng.choice((1, 1, 1, 1, 2)), *size, rng.choice(DEPTHS))
    x = b.input(shape, rng.choice(("int8", "int8", "uint8", "int16")))
    if x.dtype == "uint8":
        x = b.op("QUANTIZE", x, dtype="int8", quantization=Quantization.of(x.scale, x.zero_point - 128))
    for _ in range(depth):
        x = rng.choice(layers)(b, rng, x)
    return b.graph(x)
