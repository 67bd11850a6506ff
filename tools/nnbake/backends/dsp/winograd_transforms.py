"""The instructions of Winograd's three transforms in two dimensions.

A tile's positions are numbered down each column in turn, and lie `pitch` bytes apart. r0 and r1 are pointers.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from nnbake.backends.dsp.registers import Pointer, allocate
from nnbake.backends.dsp.winograd_algorithms import DOWN, Algorithm, Transform

_OUTPUT_REGISTERS = ("r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r12")
_REGISTERS = ("r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr")
_COLUMNS_EACH_RUN = 3  # of loads


def _applied(transform: Transform, sources: Sequence[str], suffix: str) -> list[str]:
    """Every other name gets the suffix, so that one transform can be applied several times."""
    names = {f"%x{number}": source for number, source in enumerate(sources)}
    text = re.sub(r"%\w+", lambda name: names.get(name[0], f"{name[0]}_{suffix}"), transform.instructions)
    return [line.strip() for line in text.splitlines()]


def _across(transform: Transform, sources: Sequence[str], row: int, to: Pointer, at: int, pitch: int) -> Iterator[str]:
    """Each result is stored as soon as it is made. The first or the last may simply be a source."""
    offsets = [at + (DOWN.size * column + row) * pitch for column in range(len(transform.matrix))]
    results = {f"%y{column}_{at}_{row}": offset for column, offset in enumerate(offsets)}
    if "%y0" not in transform.instructions:
        yield from to.access(f"str {sources[0]}", offsets[0])
    for line in _applied(transform, sources, f"{at}_{row}"):
        yield line
        if (result := line.replace(",", "").split()[1]) in results:
            yield from to.access(f"str {result}", results[result])
    if f"%y{len(offsets) - 1}" not in transform.instructions:
        yield from to.access(f"str {sources[-1]}", offsets[-1])


@cache
def inputs(across: Algorithm, pitch: int, row_bytes: int, pixel_bytes: int) -> list[str]:
    """The code transforms two channels of the patch at r1 to r0, and moves both on to the next two. It keeps r2."""
    to, patch, lines = Pointer("r0"), Pointer("r1"), []
    for row, factors in enumerate(DOWN.inputs.matrix):
        first, second = sorted((line for line, factor in enumerate(factors) if factor), key=lambda line: -factors[line])
        sources = [f"%row{row}_{column}" for column in range(across.size)]
        for start in range(0, across.size, _COLUMNS_EACH_RUN):
            columns = range(across.size)[start : start + _COLUMNS_EACH_RUN]
            for line in (first, second):
                for column in columns:
                    lines += patch.access(f"ldr {sources[column]}_{line}", line * row_bytes + column * pixel_bytes)
            mnemonic = "sadd16" if factors[second] > 0 else "ssub16"
            lines += [f"{mnemonic} {sources[c]}, {sources[c]}_{first}, {sources[c]}_{second}" for c in columns]
        lines += _across(across.inputs, sources, row, to, 0, pitch)
    return allocate([*lines, *to.move_to(8), *patch.move_to(4)], _REGISTERS[1:])


@cache
def filters(across: Algorithm, pitch: int) -> list[str]:
    """The code transforms two channels of two filters from r1 to r0, and moves both on to the next two filters."""
    to, lines = Pointer("r0"), []
    for number in range(2):
        # The 18 taps fill nine words, two to a word, so the middle word serves both filters.
        places = [divmod(9 * number + tap, 2) for tap in range(9)]
        lines += [f"ldr %word{number}_{word}, [r1, #{4 * word}]" for word in range(4 * number, 4 * number + 5)]
        taps = [f"%tap{number}_{tap}" for tap in range(9)]
        for tap, (word, is_odd) in zip(taps, places, strict=True):
            lines.append(f"sxtb16 {tap}, %word{number}_{word}{', ror #8' if is_odd else ''}")
        top, middle, bottom = taps[:3], taps[3:6], taps[6:]
        for row, sources in ((0, top), (3, bottom)):
            lines += [f"sadd16 {tap}, {tap}, {tap}" for tap in sources]
            lines += _across(across.filters, sources, row, to, 4 * number, pitch)
        for above, tap, below in zip(top, middle, bottom, strict=True):
            lines += [f"shadd16 {above}, {above}, {below}", f"ssub16 {below}, {above}, {tap}"]
            lines.append(f"sadd16 {above}, {above}, {tap}")
        for row, sources in ((1, bottom), (2, top)):
            lines += _across(across.filters, sources, row, to, 4 * number, pitch)
    return allocate([*lines, *to.move_to(8), "adds r1, #36"], _REGISTERS)


@cache
def outputs(across: Algorithm, pitch: int) -> list[tuple[list[str], list[str]]]:
    """For the lower row of outputs and then the upper: the code that makes it from r0, and the registers that hold it.

    The sums at r0 run on down each column. The code for the upper row moves r0 on to the next channel.
    """
    sums, sources, rows = Pointer("r0"), [f"%sum{column}" for column in range(across.size)], []
    lower, upper = [], []
    for run in (slice(0, 3), slice(3, 5), slice(5, 6)):  # as many columns as there are registers left for
        for column, name in list(enumerate(sources))[run]:
            for row in (0, 1, 3):
                lower += sums.access(f"ldr {name}_{row}", (DOWN.size * column + row) * pitch)
        lower += [f"sub {name}_0, {name}_0, {name}_1, lsl #1" for name in sources[run]]
        lower += [f"add {name}, {name}_0, {name}_3" for name in sources[run]]
    for column in reversed(range(across.size)):
        upper += sums.access(f"ldr {sources[column]}", (DOWN.size * column + 2) * pitch)
    results = " ".join(f"%y{column}_out" for column in range(across.tile))
    for lines in (lower, [*upper, *sums.move_to(4)]):
        *code, registers = allocate([*lines, *_applied(across.outputs, sources, "out"), results], _OUTPUT_REGISTERS)
        rows.append((code, registers.split()))
    return rows
