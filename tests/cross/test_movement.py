"""Operators that only move data: exact in every type, and free where a view will do."""

from itertools import product

import numpy as np
import pytest

from nnbake.ir.ops.padding import Mirror
from support.harness import check
from support.sweeps import side_by_side, sweep
from synthetic import Builder, between, pick


def source(b, rank=None, dtypes=("int8", "int8", "int16", "float32")):
    shape = [pick(b, 1, 2, 3, 4, 7) for _ in range((rank or between(b, 1, 4)) - 1)]
    return b.input((*shape, pick(b, 1, 2, 4, 6, 20, 33)), pick(b, *dtypes))


def any_axis(b, rank):
    return between(b, -rank, rank - 1)


def strided_slice(b):
    x, begin, end, strides = source(b), [], [], []
    rank = len(x.shape)
    shrink = between(b, 0, 2**rank - 1) & between(b, 0, 2**rank - 1)
    for axis, length in enumerate(x.shape):
        low = between(b, 0, length - 1)
        high = between(b, low, length - 1)
        strides.append(1 if shrink >> axis & 1 else pick(b, 1, 1, 1, 2, 3, -1, -2))
        first, last = (low, high + 1) if strides[-1] > 0 else (high, low - 1 - length)
        begin.append(first - pick(b, 0, length))
        end.append(last)
    masks = {"begin_mask": between(b, 0, 2**rank - 1) & ~shrink, "end_mask": between(b, 0, 2**rank - 1) & ~shrink}
    return b.op("STRIDED_SLICE", x, *map(b.constant, (begin, end, strides)), shrink_axis_mask=shrink, **masks)


def ellipsis_and_new_axis(b):
    bounds = map(b.constant, ([0, 0, -1], [0, 0, 99], [1, 1, 1]))
    return b.op(
        "STRIDED_SLICE", source(b, 3), *bounds, **pick(b, {"ellipsis_mask": 1}, {}), new_axis_mask=2, end_mask=1
    )


def end_as_offset(b):
    bounds = map(b.constant, ([1, 2], [2, 3], [1, 2]))
    return b.op("STRIDED_SLICE", b.input((4, 7)), *bounds, relative_end=True)


def plain_slice(b):
    x = source(b)
    begin = [between(b, 0, length - 1) for length in x.shape]
    sizes = [pick(b, -1, between(b, 1, length - first)) for length, first in zip(x.shape, begin, strict=True)]
    return b.op("SLICE", x, b.constant(begin), b.constant(sizes))


def reshapes(b):
    x = source(b)
    widened = b.op("EXPAND_DIMS", x, b.constant(any_axis(b, len(x.shape) + 1)))
    return [b.reshape(x, (1, -1)), widened, b.op("SQUEEZE", widened)]


def splits(b):
    x = b.input((pick(b, 1, 6), 6, 12), pick(b, "int8", "int16"))
    axis = pick(b, 1, 2, -1)
    return pick(b, lambda: b.split(x, 3, axis), lambda: b.split(x, [1, -1, 2], axis), lambda: b.unpack(x, 1))()


def joins(b):
    first = source(b, between(b, 1, 3))
    axis = any_axis(b, len(first.shape))

    def part(length):
        shape = list(first.shape)
        shape[axis] = length
        constant = first.dtype != "float32" and pick(b, False, False, True)
        return b.random_constant(shape, first) if constant else b.input(shape, first.dtype, first.quantization)

    packed = [first, part(first.shape[axis]), first]
    return [
        b.concatenate([part(between(b, 1, 5)), first, part(17)], axis),
        b.op("PACK", *packed, axis=any_axis(b, len(first.shape) + 1)),
    ]


def transpose(b):
    x = source(b, between(b, 2, 5))
    return b.op("TRANSPOSE", x, b.constant(b.rng.permutation(len(x.shape))))


def reverse(b):
    x = source(b)
    return b.op("REVERSE_V2", x, b.constant([between(b, 0, len(x.shape) - 1)]))


def pads(b):
    x = source(b, dtypes=("int8", "int8", "int16"))
    amounts = b.constant([[pick(b, 0, 0, 1, 3), pick(b, 0, 0, 2)] for _ in x.shape])
    return [b.op("PAD", x, amounts), b.op("PADV2", x, amounts, b.random_constant((), x))]


def mirror_pad(b):
    x = source(b, dtypes=("int8",))
    amounts = [[between(b, 0, length - 1), between(b, 0, min(2, length - 1))] for length in x.shape]
    return b.op("MIRROR_PAD", x, b.constant(amounts), mode=pick(b, *Mirror))


def gather_and_tile(b):
    x = source(b, between(b, 1, 3), ("int8",))
    axis = any_axis(b, len(x.shape))
    indices = b.rng.integers(0, x.shape[axis], pick(b, (), (5,), (2, 3)))
    return [
        b.op("GATHER", x, b.constant(indices), axis=axis),
        b.op("TILE", x, b.constant([between(b, 1, 3) for _ in x.shape])),
        b.op("BROADCAST_TO", x, b.constant([2, *(3 if length == 1 else length for length in x.shape)])),
    ]


def resize_nearest(b):
    x = source(b, 4, ("int8", "int16"))
    size = [pick(b, 2 * length, between(b, 1, 15)) for length in x.shape[1:3]]
    options = pick(b, {}, {"align_corners": True}, {"half_pixel_centers": True})
    return b.op("RESIZE_NEAREST_NEIGHBOR", x, b.constant(size), **options)


def space_and_batch(b):
    x = source(b, pick(b, 3, 4), ("int8",))
    blocks = [between(b, 1, 3) for _ in x.shape[1:-1]]
    amounts = [[1, -(length + 1) % block] for length, block in zip(x.shape[1:-1], blocks, strict=True)]
    spread = b.op("SPACE_TO_BATCH_ND", x, b.constant(blocks), b.constant(amounts))
    other = b.input(spread.shape)
    return [spread, b.op("BATCH_TO_SPACE_ND", other, b.constant(blocks), b.constant(amounts))]


def space_and_depth(b):
    block = pick(b, 2, 3)
    x = b.input((pick(b, 1, 2), 2 * block, 3 * block, block * block * pick(b, 1, 5)))
    return [b.op(kind, x, block_size=block) for kind in ("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")]


@pytest.mark.parametrize(
    ("build", "count"),
    [
        (strided_slice, 32),
        (ellipsis_and_new_axis, 4),
        (end_as_offset, 1),
        (plain_slice, 8),
        (reshapes, 4),
        (splits, 8),
        (joins, 12),
        (transpose, 12),
        (reverse, 8),
        (pads, 12),
        (mirror_pad, 6),
        (gather_and_tile, 8),
        (resize_nearest, 16),
        (space_and_batch, 8),
        (space_and_depth, 4),
    ],
)
def test_each_operator(build, count):
    check(side_by_side(range(count), lambda b, _: build(b)), runs=2)


def test_reshapes_outer_slices_and_outer_joins_cost_nothing():
    b = Builder(2)
    x = b.op("EXPAND_DIMS", b.reshape(b.input((1, 24)), (4, 6)), b.constant(0))
    rows = b.unpack(b.op("SQUEEZE", b.op("TRANSPOSE", x, b.constant([1, 0, 2]))), 0)
    halves = b.split(b.concatenate([b.tanh(row) for row in rows[::-1]], 0), 2, 0)
    b.add(*halves)
    assert [step.label for step in check(b.graph()).steps] == ["TANH"] * 4 + ["ADD"]


def test_movement_between_layers_that_run_in_bands():
    def build(b, _):
        x = b.conv(b.input((1, 24, 9, 3)), 12)
        left, right = b.split(x, [5, 7])
        joined = b.concatenate([b.depthwise(left), right, b.op("REVERSE_V2", left, b.constant([2]))])
        return b.conv(b.arithmetic("MUL", joined, b.random_constant((17,))), 2, stride=2)

    check(side_by_side(range(3), build, group=1))


def test_shape_arithmetic_is_folded():
    b = Builder(3)
    x = b.input((1, 5, 4))
    shape = b.op("SHAPE", x, dtype="int32")
    leading = b.op("GATHER", shape, b.constant([0, 1]))
    rows = b.op("REDUCE_PROD", leading, b.constant([0]))
    size = b.op("PACK", b.op("MUL", rows, b.constant(2)), b.constant(2))
    fill = b.op("FILL", size, b.random_constant((), x), dtype="int8", quantization=x.quantization)
    graph = b.graph(b.add(b.op("RESHAPE", x, size), fill))
    for op in graph.ops[-3:]:
        op.outputs[0].shape = (1, 1)  # the placeholder that a converter leaves with a dynamic batch
    compiled = check(graph)
    assert [step.label for step in compiled.steps] == ["ADD"]
    assert np.array_equal(compiled.outputs[0].shape, (10, 2))


def test_dilated_convolutions_need_no_copies():
    def build(b, case):
        rank, depthwise, causal = case
        x = b.input((pick(b, 1, 1, 2), *(between(b, 9, 14) for _ in range(rank - 2)), 5))
        blocks = [between(b, 2, 4) for _ in x.shape[1:-1]]
        if causal:
            x = b.pad(x, [(0, 0), *((2 * block, 0) for block in blocks), (0, 0)])
        spare = [-length % block for length, block in zip(x.shape[1:], blocks, strict=False)]
        margins = [[block * (not causal), block * (not causal) + n] for block, n in zip(blocks, spare, strict=True)]
        x = b.op("SPACE_TO_BATCH_ND", x, b.constant(blocks), b.constant(margins))
        x, kernel = (b.op("EXPAND_DIMS", x, b.constant(-3)), (1, 3)) if rank == 3 else (x, 3)
        x = b.depthwise(x, kernel, padding="valid") if depthwise else b.conv(x, 4, kernel, padding="valid")
        x = b.reshape(x, (-1, *x.shape[2:])) if rank == 3 else x
        return b.op("BATCH_TO_SPACE_ND", x, b.constant(blocks), b.constant([[0, n] for n in spare]))

    compiled = check(sweep(product((3, 4), (False, True), (False, True)), build), runs=3)
    assert [len(model.steps) for model in compiled] == [1] * 8


def test_permutations_cancel_or_go_into_weights():
    b = Builder(4)
    x = b.op("TRANSPOSE", b.input((1, 4, 5, 3)), b.constant([0, 3, 1, 2]))
    x = b.conv(b.op("TRANSPOSE", x, b.constant([0, 2, 3, 1])), 6)
    b.dense(b.reshape(b.op("TRANSPOSE", x, b.constant([0, 3, 1, 2])), (1, -1)), 7)
    assert [step.label for step in check(b.graph()).steps] == ["CONV_2D", "FULLY_CONNECTED"]
