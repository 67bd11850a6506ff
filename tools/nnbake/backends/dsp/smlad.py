"""The inner loop of every matrix product: a tile of sums in registers, fed two inputs at a time by SMLAD.

This module orders a tile's loads and writes its instructions. Callers only say where the operands lie: r0 and r1 are
theirs for that.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

from nnbake.backends.dsp.encodings import CHAIN_LINKS, CHAIN_ROWS, Encoding
from nnbake.backends.dsp.thumb import LONGEST_ADVANCE
from nnbake.backends.dsp.tile_shapes import REGISTERS, Shape, in_runs
from nnbake.ir.arithmetic import ceil_div

COUNTING_LIMIT = 1 << 24  # a sum that stays under this can count a loop's turns, as counter.j2 does
MOST_COUNTED_TURNS = 63

_SETTLED_PAIRS = 12  # the order of loads that is best for so many is best for any more


class Start(Enum):
    """This is what the sums hold before the first pair."""

    OWN = auto()  # their own first values
    LAST_VECTOR = auto()  # the last vector's sums hold the first values of all
    NOTHING = auto()  # nothing, and they start from 0


class Load(NamedTuple):
    """Consecutive words of one operand are loaded in one run, which takes a cycle more than its length."""

    of_weights: bool
    first: int  # counted in words; inputs alternate between the vectors
    registers: tuple[str, ...]
    widened: tuple[str, ...] = ()  # for inputs that are bytes: where each pair goes


class _Multiply(NamedTuple):
    weights: str
    inputs: tuple[str, ...]  # one for each vector
    word: int  # of those for this pair
    pair: int
    first_link: str | None  # of the chain whose last link `weights` is, if the middle one is yet to be made


class Operands(Protocol):
    """An implementation must be hashable, as the code for it is cached."""

    def load(self, run: Load) -> list[str]: ...


def load(register: str, base: str, offset: int, advances: bool = False, mnemonic: str = "ldr") -> str:
    """If it `advances`, the base is left at the address that was read."""
    text = f"{mnemonic} {register}, [{base}, #{offset}]"
    if not advances:
        return text
    return f"{text}!" if offset <= LONGEST_ADVANCE else f"{text}\naddi {base}, {base}, #{offset}"


def _extend(target: str, source: str, odd_bytes: bool = False, unsigned: bool = False) -> str:
    return f"{'uxtb16' if unsigned else 'sxtb16'} {target}, {source}{', ror #8' if odd_bytes else ''}"


def _multiply(target: str, a: str, b: str, accumulator: str | None) -> str:
    return f"smlad {target}, {a}, {b}, {accumulator}" if accumulator else f"smuad {target}, {a}, {b}"


def _greedy(shape: Shape, pairs: int, held: int) -> Iterator[Load | _Multiply]:
    """The inputs of `held` pairs are loaded at a time, and each run of weights fills the registers that are free."""
    free, words = shape.free[:-1] if shape.encoding is Encoding.BYTES else shape.free, shape.words_each_pair
    # So many weights may wait while the next inputs are loaded. A chain does better to load both in one run.
    ahead = 0 if shape.encoding.is_chain else len(free) - held * shape.vectors
    weights, inputs, first_link = list[str](), list[str](), None

    def take(count: int) -> list[str]:
        free.sort(key=REGISTERS.index)
        return [free.pop(0) for _ in range(count)]

    for pair in range(pairs):
        if not inputs:
            inputs = take(min(held, pairs - pair) * shape.vectors)
            if shape.byte_inputs:
                yield Load(False, pair // 2, tuple(inputs[::2]), tuple(inputs))
            else:
                yield Load(False, pair * shape.vectors, tuple(inputs))
        for word in range(words):
            if not weights:
                first, needed = pair * words + word, len(inputs) // shape.vectors * words - word
                weights = take(min(len(free), pairs * words - first, needed + ahead))
                yield Load(True, first, tuple(weights))
            register = weights.pop(0)
            yield _Multiply(register, tuple(inputs[: shape.vectors]), word, pair, first_link)
            if shape.mask and not first_link:
                first_link = register
            else:
                free += [register, first_link] if first_link else [register]
                first_link = None
        free += [inputs.pop(0) for _ in range(shape.vectors)]


def _runs(steps: list[Load | _Multiply], from_flash: bool) -> int:
    """From RAM, weights that directly follow inputs continue their run."""
    loads = [before for step, before in zip(steps, [None, *steps], strict=False) if isinstance(step, Load)]
    return sum(from_flash or not isinstance(before, Load) or bool(before.widened) for before in loads)


@cache
def _best_held(shape: Shape, pairs: int) -> int:
    for_weights = 2 if shape.encoding in (Encoding.BYTES, Encoding.CHAINED) else 1
    most, unit = (len(shape.free) - for_weights) // shape.vectors, 2 if shape.byte_inputs else 1
    from_flash = shape.encoding is not Encoding.LINKS
    return min(range(unit, most + 1, unit), key=lambda held: _runs(list(_greedy(shape, pairs, held)), from_flash))


@cache
def _steps(shape: Shape, pairs: int) -> list[Load | _Multiply]:
    return list(_greedy(shape, pairs, _best_held(shape, min(pairs, _SETTLED_PAIRS))))


def loads(shape: Shape, pairs: int) -> list[Load]:
    return [step for step in _steps(shape, pairs) if isinstance(step, Load)]


def _widen(run: Load, unsigned: bool) -> Iterator[str]:
    for word in range(ceil_div(len(run.widened), 2)):
        first, *second = run.widened[2 * word : 2 * word + 2]
        yield from (_extend(register, first, odd_bytes=True, unsigned=unsigned) for register in second)
        yield _extend(first, first, unsigned=unsigned)


def _products(shape: Shape, step: _Multiply, start: Start) -> Iterator[str]:
    all_sums = shape.accumulators

    def row(number: int, weights: str) -> Iterator[str]:
        for sums, inputs in zip(all_sums, step.inputs, strict=True):
            sources = {Start.OWN: sums[number], Start.LAST_VECTOR: all_sums[-1][number], Start.NOTHING: None}
            yield _multiply(sums[number], weights, inputs, sources[start if step.pair == 0 else Start.OWN])

    if shape.encoding in (Encoding.HALFWORDS, Encoding.LINKS):
        yield from row(step.word, step.weights)
    elif shape.encoding is Encoding.CHAINED:
        first = step.word // 2 * CHAIN_LINKS
        yield from row(first + 2 if step.first_link else first, step.weights)
        if step.first_link:
            yield f"and {step.weights}, {shape.mask}, {step.weights}, lsl #8"
            yield f"sxtab16 {step.weights}, {step.weights}, {step.first_link}, ror #8"
            yield from row(first + 1, step.weights)
    else:
        if not shape.paired:
            yield _extend(shape.spare, step.weights, odd_bytes=True)
        yield from row(2 * step.word + 1, step.weights if shape.paired else shape.spare)
        yield _extend(step.weights, step.weights)
        yield from row(2 * step.word, step.weights)


@lru_cache(256)
def products(shape: Shape, pairs: int, operands: Operands, start: Start) -> str:
    """The straight code that adds the products of so many pairs to the sums."""
    code: list[str] = []
    for step in _steps(shape, pairs):
        code += (
            [*operands.load(step), *_widen(step, shape.unsigned_inputs)]
            if isinstance(step, Load)
            else _products(shape, step, start)
        )
    return "\n".join(code)


def unpair(shape: Shape, keep_gain: bool = False) -> str:
    """The code that turns the accumulators into each row's sum. With `keep_gain`, it leaves `shape.gains`."""
    sums, lines = list(chain(*shape.sums)), list[str]()
    if shape.encoding.is_chain:
        for rows in in_runs(sums, CHAIN_ROWS):
            lines += _unchain(rows, keep_gain)
    elif shape.paired:
        for even, odd in in_runs(sums, 2):
            lines += [f"sub {odd}, {odd}, {even}", *([] if keep_gain else [f"asr {odd}, {odd}, #8"])]
    return "\n".join(lines)


def _unchain(rows: list[str], keep_gain: bool) -> Iterator[str]:
    first_row, first_link, middle_link, last_link = rows
    yield f"sub {first_row}, {middle_link}, {last_link}, lsl #8"
    yield f"sub {first_row}, {first_link}, {first_row}, lsl #8"
    yield f"lsl {first_row}, {first_row}, #8" if keep_gain else f"sbfx {first_row}, {first_row}, #0, #24"
    for row, link in pairwise(rows):
        yield f"sub {link}, {link}, {row}, asr #8" if keep_gain else f"sub {link}, {link}, {row}"
        if not keep_gain:
            yield f"asr {link}, {link}, #8"


def instruction_count(shape: Shape, pairs: int) -> int:
    # A word of weights takes its load, and these more instructions to give its other operand.
    each_word = 1 + {Encoding.PAIRED: 1, Encoding.CHAINED: 1, Encoding.BYTES: 2}.get(shape.encoding, 0)
    inputs = shape.vectors * (pairs + ceil_div(pairs, 2) * shape.byte_inputs)
    return inputs + pairs * (shape.words_each_pair * each_word + shape.multiplies * shape.vectors)


@cache
def cycles(shape: Shape, pairs: int, from_flash: bool) -> int:
    """The cycles of `products`, flash stalls apart."""
    return instruction_count(shape, pairs) + _runs(_steps(shape, pairs), from_flash)


@cache
def code_bytes(shape: Shape, pairs: int) -> int:
    """The size of `products` with near operands. 16-bit loads count only in pairs, as thumb.py keeps them."""
    short_loads = (sum(register not in ("r12", "lr") for register in run.registers) for run in loads(shape, pairs))
    return 4 * (instruction_count(shape, pairs) - sum(count // 2 for count in short_loads))
