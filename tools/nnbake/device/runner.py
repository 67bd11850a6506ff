"""The runner firmware's commands, one method each. See docs/protocol.md."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from nnbake.device.failures import Restarted
from nnbake.device.frames import MAX_PAYLOAD
from nnbake.device.link import Link

_ARGUMENTS = struct.Struct("<II")  # an index and an offset
_MORE = struct.Struct("<I")
_RECORD = struct.Struct("<HHII")
_STACK_UNKNOWN = 0xFFFF_FFFF


class Command(IntEnum):
    DESCRIBE = 0x10
    RESET = 0x11
    WRITE = 0x12
    READ = 0x13
    RUN = 0x14
    OBSERVE = 0x15
    CONTINUE = 0x16
    PLATFORM = 0x17


class Record(NamedTuple):
    """One kernel call, or a further part of its data."""

    step: int
    offset: int
    data: bytes
    cycles: int


class Runner:
    def __init__(self, link: Link) -> None:
        self.link = link

    def describe(self) -> bytes:
        parts: list[bytes] = []
        while not parts or len(parts[-1]) == MAX_PAYLOAD:
            parts.append(self._inquire(Command.DESCRIBE, len(parts) * MAX_PAYLOAD))
        return b"".join(parts)

    def platform(self) -> bytes:
        return self._inquire(Command.PLATFORM)

    def reset(self, model: int) -> None:
        """Give the arena to a model, with its state cleared."""
        self._ask(Command.RESET, model)

    def write(self, index: int, data: bytes) -> None:
        size = MAX_PAYLOAD - _ARGUMENTS.size
        for offset in range(0, len(data), size):
            self._ask(Command.WRITE, index, offset, data[offset : offset + size])

    def read(self, index: int, size: int) -> bytes:
        return b"".join(self._ask(Command.READ, index, offset) for offset in range(0, size, MAX_PAYLOAD))

    def run(self) -> tuple[int, int | None]:
        """Run the model once, and return its cycles and its bytes of stack, if the firmware measures those."""
        cycles, stack = struct.unpack("<QI", self._ask(Command.RUN))
        return cycles, None if stack == _STACK_UNKNOWN else stack

    def observe(self, with_data: bool) -> list[Record]:
        replies = [self._ask(Command.OBSERVE, with_data)]
        while _MORE.unpack_from(replies[-1])[0]:
            replies.append(self._ask(Command.CONTINUE))
        return [record for reply in replies for record in _records(reply)]

    def _inquire(self, command: Command, offset: int = 0) -> bytes:
        """Ask for something that a restart does not change. A board may restart just after its port has opened."""
        try:
            return self._ask(command, 0, offset)
        except Restarted:
            self.link.hello()
            return self._ask(command, 0, offset)

    def _ask(self, command: Command, index: int = 0, offset: int = 0, data: bytes = b"") -> bytes:
        return self.link.request(command, _ARGUMENTS.pack(index, offset) + data)


def _records(reply: bytes) -> Iterator[Record]:
    position = _MORE.size
    while position < len(reply):
        step, size, offset, cycles = _RECORD.unpack_from(reply, position)
        position += _RECORD.size + size
        yield Record(step, offset, reply[position - size : position], cycles)
