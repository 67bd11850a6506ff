"""The multiplies that apply one row of a depthwise filter to a tile of neighbouring pixels.

A staged word holds two neighbouring pixels of one channel, so two neighbouring taps take one SMLAD, and each
loaded word serves several outputs.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

REGISTERS = 12  # besides the two pointers


class Multiply(NamedTuple):
    instruction: str
    output: int
    pixels: int  # which word of the staged row
    weights: int  # which word of weights


class Load(NamedTuple):
    words: tuple[int, ...]  # of the staged row
    multiplies: tuple[Multiply, ...]


class Sweep(NamedTuple):
    """Some words of weights stay in registers while the pixels that they need pass by."""

    weights: tuple[int, ...]
    loads: tuple[Load, ...]


@dataclass(frozen=True)
class Taps:
    tile: int
    words: tuple[tuple[int, int], ...]  # the taps in the halves of each word of weights
    sweeps: tuple[Sweep, ...]

    @property
    def loads(self) -> int:
        return sum(len(load.words) for sweep in self.sweeps for load in sweep.loads)

    @property
    def multiplies(self) -> int:
        return sum(len(load.multiplies) for sweep in self.sweeps for load in sweep.loads)

    @property
    def cycles(self) -> int:
        """Each run of loads takes one cycle more than its length."""
        return len(self.words) + self.loads + self.multiplies + sum(1 + len(sweep.loads) for sweep in self.sweeps)

    @property
    def last_word(self) -> int:
        return max(word for sweep in self.sweeps for load in sweep.loads for word in load.words)


@cache
def plan_taps(taps: int, stride: int, dilation: int, tile: int) -> Taps:
    met: dict[tuple[int, int], dict[int, int]] = {}  # (output, word of pixels) -> {half: tap}
    for output in range(tile):
        for tap in range(taps):
            word, half = divmod(output * stride + tap * dilation, 2)
            met.setdefault((output, word), {})[half] = tap

    words = sorted({(halves[0], halves[1]) for halves in met.values() if len(halves) == 2})
    alone = sorted(set(range(taps)).difference(*words))
    words += zip(alone[::2], [*alone[1::2], *alone[-1:]], strict=False)
    position = {word: number for number, word in enumerate(words)}
    holder = {tap: (number, half) for number, word in enumerate(words) for half, tap in enumerate(word)}

    multiplies = []
    for (output, word), halves in met.items():
        if len(halves) == 2:
            multiplies.append(Multiply("smlad", output, word, position[halves[0], halves[1]]))
        else:
            ((half, tap),) = halves.items()
            number, weight_half = holder[tap]
            multiplies.append(Multiply(f"smla{'bt'[half]}{'bt'[weight_half]}", output, word, number))

    free = REGISTERS - tile
    plans = (Taps(tile, tuple(words), _sweeps(multiplies, len(words), held, free)) for held in range(2, free, 2))
    return min(plans, key=lambda plan: plan.cycles)


def _sweeps(multiplies: list[Multiply], words: int, held: int, free: int) -> tuple[Sweep, ...]:
    served: list[list[Multiply]] = [[] for _ in range(0, words, held)]
    for multiply in sorted(multiplies, key=lambda multiply: (multiply.pixels, multiply.output)):
        served[multiply.weights // held].append(multiply)
    sweeps = []
    for first, own in zip(range(0, words, held), served, strict=True):
        weights = tuple(range(first, min(first + held, words)))
        needed, room = sorted({multiply.pixels for multiply in own}), free - len(weights)
        batches = (tuple(needed[start : start + room]) for start in range(0, len(needed), room))
        loads = (Load(batch, tuple(multiply for multiply in own if multiply.pixels in batch)) for batch in batches)
        sweeps.append(Sweep(weights, tuple(loads)))
    return tuple(sweeps)
