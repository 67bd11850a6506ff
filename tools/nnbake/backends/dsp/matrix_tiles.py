"""A tile whose weights and inputs are each read straight through, in a loop. matrix_tile.j2 emits it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from nnbake.backends.dsp import smlad
from nnbake.backends.dsp.encodings import CHAIN_ROWS, Encoding, encode, encode_starts, sxtb16_order
from nnbake.backends.dsp.smlad import Load, Start, load
from nnbake.backends.dsp.thumb import CACHE_LINE_BYTES, SHORT_LOAD_REACH
from nnbake.backends.dsp.tile_shapes import Shape
from nnbake.backends.machine import Machine
from nnbake.backends.portable.weights import grouped
from nnbake.ir.arithmetic import ceil_div

WIDEN_BYTES = 70  # of tile_inputs
_WIDEN_CALL_CYCLES = 24
_WIDEN_ELEMENT_CYCLES = 1.65
_SUMMED_ELEMENT_CYCLES = 0.5
_SUMMED_BYTE_CYCLES = 1.25
_SUMMING_BYTES = 100
_TURN_CYCLES = {"sum": 3, "mask": 4, "stack": 5}
_MOST_TURNS_IN_MASK = 255
_LOOP_BYTES = 12
_LONGEST_RUN = 6  # words
_LEAST_INSTRUCTION_BYTES = 3.3  # on average
_LINE_WORDS = CACHE_LINE_BYTES // 4
_MOST_UNROLLED_PRODUCTS = 256

Source = Literal["int8", "uint8", "int16", "widened"]  # widened: int8 after tile_inputs
Counter = Literal["sum", "mask", "stack"]  # where a loop keeps its count of turns, or else its limit


@dataclass(frozen=True)
class Tile:
    machine: Machine
    inputs: int
    source: Source
    encoding: Encoding  # CHAINED only for int8 inputs, widened or not
    rows: int = 4
    vectors: int = 1  # two are widened, and interleaved word by word
    unroll: int = 1 << 30  # pairs of inputs in one turn of the loop
    leads: bool = False  # the straight code comes before the loop and starts the sums; widened inputs only

    @property
    def reads_bytes(self) -> bool:
        return self.source in ("int8", "uint8")

    @property
    def pairs(self) -> int:
        return ceil_div(self.inputs, 2)

    @cached_property
    def turns(self) -> int:
        """The loop leaves any ragged end to the straight code after it. There is no loop if this is 0."""
        whole_pairs = self.inputs // 4 * 2 if self.reads_bytes else self.inputs // 2
        turns = (self.pairs - 1 if self.leads else whole_pairs) // self.unroll
        return turns if turns > 1 else 0

    @property
    def chained(self) -> bool:
        return self.encoding is Encoding.CHAINED

    @property
    def vector_words(self) -> int:
        """For a chain, one more word follows a widened vector. It makes up for CHAIN_OFFSET."""
        return self.pairs + self.chained

    @property
    def counter(self) -> Counter:
        """Tiles that lead are paired only where all their partial sums are small enough for counter.j2."""
        if self.chained and self.turns <= _MOST_TURNS_IN_MASK:
            return "mask"
        return "sum" if self.leads and self.shape.paired and self.turns <= smlad.MOST_COUNTED_TURNS else "stack"

    @cached_property
    def rest(self) -> int:
        return self.pairs - self.turns * self.unroll

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.rows, self.vectors, self.encoding, self.reads_bytes, unsigned_inputs=self.source == "uint8")

    @cached_property
    def weight_bytes(self) -> int:
        return 4 * self.shape.words_each_pair * self.pairs

    def span(self, pairs: int) -> int:
        """So many pairs take up these bytes of input, in whole words."""
        return 4 * (ceil_div(pairs, 2) if self.reads_bytes else pairs * self.vectors)

    @property
    def loop_end(self) -> int:
        """This is how far r1 has moved when it is compared, in the last turn."""
        first_load = smlad.loads(self.shape, self.unroll)[0]
        _, advances = _Walk(self.shape, self.unroll, 0).position(first_load)
        return self.span(self.unroll) * (self.turns - 1) + (4 * len(first_load.registers) if advances else 0)

    def loop_body(self, end_at: int | None = None) -> str:
        """The code first compares r1 with any [sp, #end_at], and the flags last until it is over."""
        walk = _Walk(self.shape, self.unroll, self.machine.preload_bytes, end_at=end_at)
        return smlad.products(self.shape, self.unroll, walk, Start.OWN)

    def lead(self, has_biases: bool) -> str:
        """Any biases are in the last vector's sums."""
        walk = _Walk(self.shape, self.rest, self.machine.preload_bytes)
        return smlad.products(self.shape, self.rest, walk, Start.LAST_VECTOR if has_biases else Start.NOTHING)

    def tail(self) -> str:
        input_bytes = {"int16": 2 * self.inputs, "widened": 0}.get(self.source, self.inputs)
        walk = _Walk(self.shape, self.rest, self.machine.preload_bytes, ragged_bytes=input_bytes % 4)
        return smlad.products(self.shape, self.rest, walk, Start.OWN)

    def unpair(self, keep_gain: bool) -> str:
        return smlad.unpair(self.shape, keep_gain)

    def unpair_instructions(self, keep_gain: bool) -> int:
        """For a chain, these include setting the mask and taking the offset off."""
        chains = self.vectors * self.rows // CHAIN_ROWS
        return len(self.unpair(keep_gain).splitlines()) + (2 + self.vectors + chains if self.chained else 0)

    def ragged_load(self, register: str) -> str:
        """The code that loads the last 1 to 3 int8 inputs from r1 + 4, ready for widening."""
        return "\n".join(_ragged_load(register, 4, False, self.inputs % 4, byte_inputs=True))

    def cycles(self, from_flash: bool) -> float:
        turn = self._straight_cycles(self.unroll, from_flash) + _TURN_CYCLES[self.counter]
        looping = self.turns * turn + self.machine.loop_exit_cycles if self.turns else 0
        stalls = self.machine.stream_cycles_per_byte * self.weight_bytes if from_flash else 0
        return looping + self._straight_cycles(self.rest, from_flash) + stalls

    def _straight_cycles(self, pairs: int, from_flash: bool) -> float:
        """A core that issues in pairs loses nothing on a run of loads, and finds a partner for all of two chains."""
        if not self.machine.dual_issue:
            return smlad.cycles(self.shape, pairs, from_flash)
        instructions = smlad.instruction_count(self.shape, pairs)
        return instructions / (2 * self.machine.pace) if self.chained and self.rows > CHAIN_ROWS else instructions

    @property
    def widen_cycles(self) -> float:
        return (
            _WIDEN_CALL_CYCLES + (_WIDEN_ELEMENT_CYCLES + (_SUMMED_ELEMENT_CYCLES if self.chained else 0)) * self.inputs
        )

    @property
    def sums_bytes(self) -> bool:
        """A chain's inputs are added up as they are widened. If they stay bytes, that takes a pass of its own."""
        return self.chained and self.reads_bytes

    @property
    def summing_cycles(self) -> float:
        return _SUMMED_BYTE_CYCLES * self.inputs if self.sums_bytes else 0

    @property
    def unrolled_instructions(self) -> int:
        return smlad.instruction_count(self.shape, self.rest + (self.unroll if self.turns else 0))

    @cached_property
    def code_bytes(self) -> int:
        loop = smlad.code_bytes(self.shape, self.unroll) + _LOOP_BYTES if self.turns else 0
        return loop + smlad.code_bytes(self.shape, self.rest) + (_SUMMING_BYTES if self.sums_bytes else 0)

    def unrolled(self, passes: float, byte_cycles: float, room: int) -> "Tile":
        """The tile gets the loop that is cheapest over so many passes, of those whose code fits in `room` bytes."""
        return _unrolled(self, passes, byte_cycles, room)

    def weights(self, matrix: np.ndarray) -> np.ndarray:
        """The halfwords come in the order in which the loop reads them, a row for each group of `rows` rows."""
        order = np.arange(2 * self.pairs)
        if self.source != "int16":
            order = sxtb16_order(order)
        # The input after an odd last one is read as 0. Repeating a weight for it adds no value to a packed table.
        return encode(grouped(matrix, self.rows)[:, :, np.minimum(order, self.inputs - 1)], self.shape.encoding)

    def starts(self, bias: np.ndarray) -> np.ndarray:
        return encode_starts(grouped(bias, self.rows), self.encoding)


@lru_cache(256)
def _unrolled(tile: Tile, passes: float, byte_cycles: float, room: int) -> Tile:
    longest = min(tile.pairs, _MOST_UNROLLED_PRODUCTS // (tile.rows * tile.vectors)) + 2
    options = [replace(tile, unroll=unroll) for unroll in range(2, longest + 1, 2 if tile.reads_bytes else 1)]
    # Of the loops with one number of turns, that with the least straight code beside it is the smallest.
    distinct = {option.turns: option for option in options}.values()
    near = [option for option in distinct if option.unrolled_instructions * _LEAST_INSTRUCTION_BYTES <= room]
    fitting = [option for option in near if option.code_bytes <= room] or options[:1]
    return min(fitting, key=lambda option: passes * option.cycles(True) + byte_cycles * option.code_bytes)


@dataclass(frozen=True)
class _Walk:
    """r0 walks the weights and r1 the inputs. Each stays 4 bytes behind, so that the last load of a run can move it."""

    shape: Shape
    pairs: int
    preload_bytes: int
    end_at: int | None = None  # where the stack holds the value of r1 that ends the loop
    ragged_bytes: int = 0  # in the last word of inputs, if it is not whole

    def _runs(self, run: Load) -> list[Load]:
        return [other for other in smlad.loads(self.shape, self.pairs) if other.of_weights == run.of_weights]

    def position(self, run: Load) -> tuple[int, bool]:
        """The offset of the run's first word, and whether its last load advances the pointer."""
        runs, behind = self._runs(run), 0
        for other in runs:
            end = behind + 4 * len(other.registers)
            advances = other is runs[-1] or end + 4 * _LONGEST_RUN > SHORT_LOAD_REACH
            if other == run:
                break
            behind = 0 if advances else end
        return behind + 4, advances

    def load(self, run: Load) -> list[str]:
        (offset, advances), pointer, (*others, last) = (
            self.position(run),
            "r0" if run.of_weights else "r1",
            run.registers,
        )
        code = [load(register, pointer, offset + 4 * n) for n, register in enumerate(others)]
        if run.of_weights and self.preload_bytes and -run.first % _LINE_WORDS < len(run.registers):
            code.insert(0, f"pld [r0, #{offset + self.preload_bytes}]")
        offset += 4 * len(others)
        if not run.of_weights and run == self._runs(run)[-1] and self.ragged_bytes:
            code += _ragged_load(last, offset, advances, self.ragged_bytes, self.shape.byte_inputs)
        else:
            code.append(load(last, pointer, offset, advances))
        if self.end_at is not None and not run.of_weights and run.first == 0:
            spare = self.shape.spare
            code = [load(spare, "sp", self.end_at), *code, f"cmp r1, {spare}"]
        return code


def _ragged_load(register: str, offset: int, advances: bool, size: int, byte_inputs: bool) -> list[str]:
    """A last word of 1 to 3 bytes is loaded so that it makes whole pairs, which end in 0."""
    code = [load(register, "r1", offset, advances, {1: "ldrb", 2: "ldrh", 3: "ldr"}[size])]
    trims = {2: f"orr {register}, {register}, {register}, lsl #8", 3: f"bic {register}, {register}, #0xff000000"}
    if byte_inputs and size in trims:
        code.append(trims[size])
    return code
