"""The unrolled bodies of float_tiles and float_rows. The sums are in the lowest registers, and r1 walks the weights.

A Cortex-M4 takes three cycles for VFMA but one each for VMUL and VADD, provided that the VADD does not directly follow
its VMUL. A Cortex-M7 starts one float instruction a cycle, so there VFMA and 64-bit loads do twice the work.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from nnbake.backends.dsp.thumb import CACHE_LINE_BYTES
from nnbake.backends.portable.floats.tiles import RowGroups, Tile
from nnbake.ir.arithmetic import round_up

REGISTERS = 32
_PRELOAD_AHEAD = 64  # bytes


class _Product(NamedTuple):
    sum: int
    a: int
    b: int


def _accumulate(products: Sequence[_Product], fused: bool, temporaries: Sequence[int] = ()) -> Iterator[str]:
    """With no temporaries, each product replaces its first factor."""
    if fused:
        yield from (f"vfma.f32 s{total}, s{a}, s{b}" for total, a, b in products)
        return
    pending: list[str] = []
    for number, (total, a, b) in enumerate(products):
        held = temporaries[number % len(temporaries)] if temporaries else a
        yield f"vmul.f32 s{held}, s{a}, s{b}"
        yield from pending
        pending = [f"vadd.f32 s{total}, s{total}, s{held}"]
    yield from pending


def _load(first: int, count: int, pointer: str, offset: int, wide: bool) -> Iterator[str]:
    """Consecutive floats go into consecutive registers. The offset counts floats."""
    register = first
    while register < first + count:
        is_pair = wide and register % 2 == 0 and register + 1 < first + count
        address = f"[{pointer}, #{4 * (offset + register - first)}]"
        yield f"vldr d{register // 2}, {address}" if is_pair else f"vldr s{register}, {address}"
        register += 2 if is_pair else 1


class _WeightPointer:
    """VLDM is short and advances the pointer. It is slower from flash, and on a Cortex-M7 it waits for every VFMA."""

    def __init__(self, multiple: bool, wide: bool) -> None:
        self.multiple, self.wide, self.behind = multiple, wide, 0

    def load(self, first: int, count: int) -> Iterator[str]:
        if self.multiple:
            yield f"vldm r1!, {{s{first}-s{first + count - 1}}}" if count > 1 else f"vldm r1!, {{s{first}}}"
            return
        yield from _load(first, count, "r1", self.behind, self.wide)
        self.behind += count

    def catch_up(self) -> Iterator[str]:
        if self.behind:
            yield f"addi r1, r1, #{4 * self.behind}"


@lru_cache(256)
def of_tile(tile: Tile) -> list[str]:
    """r4 and up point at each pixel's inputs."""
    fused, lanes = tile.machine.dual_issue, tile.lanes
    weights = round_up(tile.pixels * lanes, 2)
    inputs = weights + round_up(lanes, 2)
    # A depthwise product can replace its input, which no other needs.
    temporaries = () if fused or tile.depthwise else (REGISTERS - 2, REGISTERS - 1)
    room, pointer, code = REGISTERS - inputs - len(temporaries), _WeightPointer(not fused, fused), list[str]()
    pixels = range(tile.pixels)

    position = 0
    while position < len(tile.body):
        offset = tile.body[position]
        is_pair = tile.body[position + 1 : position + 2] == (offset + 1,)
        if fused and is_pair and not tile.depthwise and 2 * tile.pixels <= room:
            code += [line for p in pixels for line in _load(inputs + 2 * p, 2, f"r{4 + p}", offset, wide=True)]
            for half in (0, 1):
                code += pointer.load(weights, lanes)
                products = [
                    _Product(p * lanes + n, inputs + 2 * p + half, weights + n) for p in pixels for n in range(lanes)
                ]
                code += _accumulate(products, fused)
            position += 2
            continue
        code += pointer.load(weights, lanes)
        width = round_up(lanes, 2) if tile.depthwise else 1  # registers for each pixel
        for start in range(0, tile.pixels, room // width):
            batch, products = pixels[start : start + room // width], []
            for slot, p in enumerate(batch):
                first = inputs + slot * width
                code += _load(first, lanes if tile.depthwise else 1, f"r{4 + p}", offset, wide=fused)
                products += [
                    _Product(p * lanes + n, first + (n if tile.depthwise else 0), weights + n) for n in range(lanes)
                ]
            code += _accumulate(products, fused, temporaries)
        position += 1
    return [*code, *pointer.catch_up()]


@lru_cache(256)
def of_rows(groups: RowGroups) -> list[str]:
    """r0 walks the vector. s8 and up hold its next inputs, and s16 and up the weights. r4 to r7 are free."""
    fused, rows, vector, weights = groups.machine.dual_issue, groups.rows, 8, 16
    pointer, code = _WeightPointer(multiple=False, wide=fused), list[str]()
    if fused:
        lines = range(0, groups.unroll * groups.column_bytes, CACHE_LINE_BYTES)
        preloads = {line // groups.column_bytes: f"pld [r1, #{_PRELOAD_AHEAD + line}]" for line in lines}
        code += [*_load(vector, groups.unroll, "r0", 0, wide=True), f"addi r0, r0, #{4 * groups.unroll}"]
    else:
        preloads = {}
        code.append(f"vldm r0!, {{s{vector}{f'-s{vector + groups.unroll - 1}' if groups.unroll > 1 else ''}}}")
    for column in range(groups.unroll):
        if column in preloads and groups.encoding != "int8":
            code.append(preloads[column])
        code += _widened_column(groups, pointer, weights)
        code += _accumulate([_Product(row, weights + row, vector + column) for row in range(rows)], fused)
    return [*code, *pointer.catch_up()]


def _widened_column(groups: RowGroups, pointer: _WeightPointer, first: int) -> Iterator[str]:
    """The weights of each row for one input come into `first` and the registers after it."""
    rows, words = range(groups.rows), groups.column_bytes // 4
    if groups.encoding == "float32":
        yield from pointer.load(first, words)
    elif groups.encoding == "float16":
        stored = first + 8
        yield from pointer.load(stored, words)
        yield from (f"vcvt{'bt'[row % 2]}.f32.f16 s{first + row}, s{stored + row // 2}" for row in rows)
    else:
        yield from (f"ldr r{4 + word}, [r1], #4" for word in range(words))
        for row in rows:
            yield f"sbfx r{6 + row % 2}, r{4 + row // 4}, #{8 * (row % 4)}, #8"
            yield f"vmov s{first + row}, r{6 + row % 2}"
        yield from (f"vcvt.f32.s32 s{first + row}, s{first + row}" for row in rows)
