"""Help for writing straight code in Python: names in place of registers, and pointers that follow far offsets."""

import re
from collections import deque
from collections.abc import Iterable, Sequence

from nnbake.backends.dsp.thumb import GREATEST_OFFSET

_NAME = re.compile(r"%\w+")
_IN_PLACE = re.compile(r"%(r\d+|lr)")
_STEP = 256  # one instruction can add any multiple of this, up to 64 KiB


def allocate(lines: Iterable[str], registers: Sequence[str]) -> list[str]:
    """Each `%name` gets a register from its first mention to its last.

    A name such as `%r6` is a value that is in that register already, which is free too after its last mention.
    The register that has been free longest is taken first, which leaves a dual-issue core most room to reorder.
    """
    lines = list(lines)
    last_mention = {name: number for number, line in enumerate(lines) for name in _NAME.findall(line)}
    held = {name: name[1:] for name in last_mention if _IN_PLACE.fullmatch(name)}
    free = deque(registers)
    for number, line in enumerate(lines):
        names = list(dict.fromkeys(_NAME.findall(line)))
        free.extend(held[name] for name in names if name in held and last_mention[name] == number)
        held.update({name: free.popleft() for name in names if name not in held})
    return [_NAME.sub(lambda name: held[name[0]], line) for line in lines]


def allocated(text: str, registers: Sequence[str]) -> str:
    """This is `allocate` as a filter for templates."""
    return "".join(allocate(text.splitlines(keepends=True), registers))


class Pointer:
    """Offsets count from where the register first pointed. It moves whenever one of them is out of reach."""

    def __init__(self, register: str) -> None:
        self._register, self._moved = register, 0

    def access(self, instruction: str, offset: int) -> list[str]:
        moves = []
        if offset < self._moved:
            moves = self.move_to(max(offset - GREATEST_OFFSET + _STEP - 1, 0) // _STEP * _STEP)
        elif offset > self._moved + GREATEST_OFFSET:
            moves = self.move_to(offset // _STEP * _STEP)
        return [*moves, f"{instruction}, [{self._register}, #{offset - self._moved}]"]

    def move_to(self, offset: int) -> list[str]:
        distance, self._moved = offset - self._moved, offset
        return [f"addi {self._register}, {self._register}, #{distance}"] if distance else []
