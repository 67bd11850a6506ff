"""Joins, splits, padding and slices cost as few copies and as little RAM as they can, and stay exact."""

import pytest

from nnbake.boards import load_board
from nnbake.compiler import Options
from support.any_plan import choose_at_random
from support.harness import check
from support.platforms import DSP
from support.sweeps import sweep
from synthetic import Builder, between, pick

COPIES = {"CONCATENATION", "SPLIT", "SPLIT_V", "SLICE", "copy"}


def labels(compiled):
    return [step.label for step in compiled.steps]


def layer(b, x):
    """Any layer that keeps the size of the image, and whose kernels reach a part in place."""
    return pick(
        b,
        lambda: b.conv(x, pick(b, 2, 4, 7, 8, 18), pick(b, 1, 3, 3), activation=pick(b, "none", "relu")),
        lambda: b.depthwise(x, 3, multiplier=pick(b, 1, 1, 2)),
        lambda: b.pool(x, pick(b, "max", "average"), pick(b, 2, 3), 1, "same"),
        lambda: b.arithmetic(pick(b, "ADD", "MUL"), x, pick(b, x, b.random_constant(x.shape[-1:], x))),
    )()


def split_and_joined(b, _):
    depths = [pick(b, 1, 3, 4, 8, 18) for _ in range(between(b, 2, 3))]
    x = b.input((1, between(b, 3, 12), between(b, 3, 7), sum(depths)), pick(b, "int8", "int8", "int8", "int16"))
    branches = [layer(b, part) for part in b.split(pick(b, x, b.conv(x, x.shape[3], 1)), depths)]
    if x.dtype == "int16":  # the converter gives the parts of a join one scale
        branches = [b.conv(branch, pick(b, 3, 4), 1) for branch in branches]
        for branch in branches:
            branch.quantization = branches[0].quantization
    joined = b.concatenate(branches)
    return pick(b, joined, b.pool(joined, "max", 2), b.conv(joined, 5))


@pytest.mark.parametrize("at_random", [False, True])
def test_channels_are_split_and_joined_with_no_copy(at_random, monkeypatch):
    if at_random:
        choose_at_random(monkeypatch, 0)
    for compiled in check(sweep(range(15), split_and_joined, seed=at_random), runs=2):
        assert not COPIES & set(labels(compiled))


def test_unrolled_pools_and_expansions_reach_parts(monkeypatch):
    def build(b, _):
        x = b.input((1, 8, 6, 16))
        pooled = [b.pool(part, pick(b, "max", "average"), 2) for part in b.split(x, [pick(b, 4, 6), -1])]
        expanded = b.pool(b.conv(b.input((1, 8, 6, 1)), pick(b, 4, 7), 1), "max", 2)
        expanded.quantization = b.ops[-2].outputs[0].quantization = x.quantization
        return b.concatenate([pooled[1], expanded, pooled[0]])

    choose_at_random(monkeypatch, 1)
    for compiled in check(sweep(range(6), build), runs=2):
        assert len(compiled.steps) == 3


def test_one_dimensional_branches_are_joined_through_their_reshapes():
    b = Builder(0)
    x = b.input((1, 30, 12))
    branches = [b.conv(b.reshape(part, (1, 1, 30, 6)), 8, (1, 3)) for part in b.split(x, 2)]
    branches[1].quantization = branches[0].quantization
    joined = b.concatenate([b.reshape(branch, (1, 30, 8)) for branch in branches])
    assert labels(check(b.graph(b.dense(joined, 5, keep_dims=True)))) == ["CONV_2D", "CONV_2D", "FULLY_CONNECTED"]


def test_a_dense_block_grows_in_one_buffer():
    b = Builder(0)
    x = b.conv(b.input((1, 10, 10, 3)), 8)
    for _ in range(3):
        grown = b.conv(x, 4)
        grown.quantization = x.quantization
        x = b.concatenate([x, grown])
    assert labels(check(b.graph(b.conv(x, 4, 1)))) == ["CONV_2D"] * 5


def test_a_join_need_never_be_whole():
    b = Builder(0)
    x = b.input((1, 40, 40, 4))
    narrow, wide = b.conv(x, 16, 1), b.conv(x, 16, 3)
    wide.quantization = narrow.quantization
    joined = b.concatenate([narrow, wide])
    compiled = check(b.graph(b.pool(joined, "max", 4)), Options(optimize="ram"), runs=2)
    assert len(compiled.steps) == 3 and compiled.arena_size < joined.size / 2


def test_a_part_that_is_also_an_input_or_output_is_copied():
    b = Builder(0)
    x = b.input((1, 5, 4, 3))
    y = b.conv(x, 4)
    y.quantization = x.quantization
    compiled = check(b.graph(b.concatenate([x, y, y]), y))
    assert labels(compiled).count("CONCATENATION") == 3


@pytest.mark.parametrize("kind", ["max", "average"])
def test_padding_before_a_pool_is_never_whole(kind):
    b = Builder(0)
    x = b.conv(b.input((1, 60, 60, 3)), 16, activation="relu")
    b.pool(b.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), kind, 3, 2)
    assert check(b.graph(), runs=2).arena_size < x.size / 2


def test_overlapping_patches_of_a_padded_frame_need_less_than_two_frames():
    b = Builder(0)
    frame = b.input((1, 60, 80, 3))
    padded, rows = b.pad(frame, [(0, 0), (2, 2), (2, 2), (0, 0)]), []
    for top in (0, 30):
        patches = [b.op("SLICE", padded, b.constant([0, top, left, 0]), b.constant([1, 34, 44, 3])) for left in (0, 40)]
        rows.append(b.concatenate([b.conv(b.conv(p, 8, 3, 2, "valid"), 4, 3, 2, "valid") for p in patches], 2))
    compiled = check(b.graph(b.concatenate(rows, 1)), runs=2)
    assert "PAD" not in labels(compiled) and compiled.arena_size < 1.6 * frame.size


def test_a_channel_shuffle_is_one_copy_of_each_half():
    b = Builder(0)
    x = b.reshape(b.op("TRANSPOSE", b.input((1, 6, 6, 8)), b.constant([0, 3, 1, 2])), (4, 2, 36))
    x = b.reshape(b.op("TRANSPOSE", x, b.constant([1, 0, 2])), (2, 1, 4, 6, 6))
    halves = [b.op("TRANSPOSE", b.op("GATHER", x, b.constant(n)), b.constant([0, 2, 3, 1])) for n in (0, 1)]
    assert len(check(b.graph(*halves)).steps) == 2


def test_the_published_shufflenet_fits_the_h743(shared):
    compiled = check(
        shared / "models/other/shufflenet_person.tflite",
        Options(target=load_board("nucleo_h743").target()),
        platforms=[DSP],
        runs=1,
    )
    assert compiled.arena_size < 110 * 110 * 24
