"""Reductions, bilinear resizing and transposed convolution."""

from itertools import product

from nnbake.ir.ops.windows import Padding
from support.harness import check
from support.sweeps import side_by_side
from synthetic import between, pick


def source_and_axes(b, dtype):
    shape = [pick(b, 1, 2, 3, 4, 7, 12) for _ in range(between(b, 1, 4))]
    axes = b.rng.choice(len(shape), between(b, 1, len(shape)), replace=False)
    return b.input(shape, dtype), tuple(int(axis) - pick(b, 0, len(shape)) for axis in axes)


def test_means_and_sums():
    def build(b, dtype):
        x, axes = source_and_axes(b, dtype)
        keep = pick(b, True, False)
        fitted = b.fit([sample.sum(axes) for sample in b.real(x)], dtype)
        return [
            b.mean(x, axes, keep),
            b.op("MEAN", x, b.constant(axes), keep_dims=keep),
            b.op("SUM", x, b.constant(axes), keep_dims=keep, quantization=pick(b, fitted, fitted, x.quantization)),
        ]

    check(side_by_side(["int8", "int8", "int16", "uint8"] * 6, build))


def test_global_average_pooling():
    def build(b, case):
        size, channels = case
        return b.mean(b.input((1, size, size + 1, channels)), keep_dims=pick(b, True, False))

    check(side_by_side(product((1, 3, 7, 20), (1, 3, 10, 64)), build))


def test_extremes_and_their_positions():
    def build(b, dtype):
        x, axes = source_and_axes(b, dtype)
        found = [b.op(pick(b, "REDUCE_MAX", "REDUCE_MIN"), x, b.constant(axes), keep_dims=pick(b, True, False))]
        if dtype != "int16":
            name = pick(b, "int32", "int64")
            found.append(b.op(pick(b, "ARG_MAX", "ARG_MIN"), x, b.constant(axes[0]), dtype=name))
        return found

    check(side_by_side(["int8", "int8", "int16", "uint8"] * 6, build))


def test_resize_bilinear():
    def build(b, case):
        dtype, options = case
        x = b.input((pick(b, 1, 2), between(b, 1, 9), between(b, 1, 9), pick(b, 1, 3, 8)), dtype)
        size = [pick(b, 2 * length, between(b, 1, 20)) for length in x.shape[1:3]]
        return b.op("RESIZE_BILINEAR", x, b.constant(size), **options)

    cases = product(("int8", "int8", "int16"), [{}, {"align_corners": True}, {"half_pixel_centers": True}] * 3)
    check(side_by_side(cases, build), runs=4)


def test_transposed_convolution():
    def build(b, case):
        dtype, padding = case
        x = b.input((pick(b, 1, 1, 2), between(b, 1, 6), between(b, 1, 6), pick(b, 1, 3, 8)), dtype)
        kernel, stride = ((between(b, 1, most), between(b, 1, most)) for most in (5, 3))
        y = b.transpose_conv(x, pick(b, 1, 4, 5), kernel, stride, padding, activation=pick(b, "none", "relu"))
        if padding == "same" and min(stride) > 1:  # the smaller output that the same input can stand for
            op = b.ops[-1]
            wanted = b.constant([y.shape[0], y.shape[1] - 1, y.shape[2] - 1, y.shape[3]])
            window = vars(op.attributes) | {"padding": Padding.SAME}
            return b.op(op.kind, wanted, *op.inputs[1:], dtype=dtype, quantization=y.quantization, **window)
        return y

    check(side_by_side(product(("int8", "int8", "int16"), ("same", "valid") * 3), build, group=2), runs=3)
