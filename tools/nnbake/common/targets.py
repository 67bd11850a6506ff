"""The words for a target, which every interface shares: the cores' names, and sizes such as 20k.

This module imports nothing heavy, because `nnbake --help`, pytest and a `scons` with nothing to do all load it.
"""

import re
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from nnbake.common.errors import BadInput


class Core(StrEnum):
    CORTEX_M0 = "cortex-m0"
    CORTEX_M3 = "cortex-m3"
    CORTEX_M4 = "cortex-m4"
    CORTEX_M7 = "cortex-m7"
    CORTEX_M33 = "cortex-m33"
    RISCV32 = "riscv32"
    GENERIC = "generic"


CORES = tuple(core.value for core in Core)

TIME_UNITS = ("microseconds", "ticks")  # what a timer counts that does not run at the core's clock

HELP = {
    "channels_last": "Give an ONNX model's images their channels last, as cameras and TensorFlow do.",
    "core": "The core to generate code for. A board implies its own.",
    "hop": "Feed the model a row at a time with NAME_push, for a result after every N rows.",
    "ram": "Take the fastest plan within this RAM, stack included, as 20000 or 20k.",
    "flash": "Keep each model's code and constants within this flash, as 100k or 1M.",
}

MOST_ROWS = 1 << 16  # of a stream's input, and of its hop: each is a call that the compiler has to place

Size = int | str | None  # bytes, a text such as "20k", or no limit

# On a microcontroller a k is 1,024, however it is spelt.
_UNITS = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_WITH_UNIT = re.compile(r"(\d{1,10}(?:\.\d{1,10})?) ?([kmg])(?:i?b)?", re.ASCII)
_BYTES = re.compile(r"(\d{1,10}|[1-9]\d{0,2}(?:,\d{3}){1,3}) ?b?", re.ASCII)  # with commas, as nnbake prints them
_HEXADECIMAL = re.compile(r"0x[\da-f]{1,8}", re.ASCII)  # as in a linker script


class FlashTiming(NamedTuple):
    """A read of flash that misses the caches stalls the core for `wait_states` cycles, and gives `word_bytes`."""

    wait_states: int
    word_bytes: int

    @property
    def cycles_per_byte(self) -> float:
        return self.wait_states / self.word_bytes


STM32L4_FLASH = FlashTiming(wait_states=4, word_bytes=8)  # at 80 MHz; what the cost models were fitted to


def parse_core(name: str) -> str:
    if name.lower() not in CORES:
        raise BadInput(f"there is no core {name!r}: choose from {', '.join(CORES)}")
    return name.lower()


def parse_size(size: Size) -> int | None:
    """Return the size in bytes. A fraction of a byte is dropped, so that a limit is never exceeded."""
    if size is None:
        return None
    text, count = str(size).strip().lower(), 0
    if match := _WITH_UNIT.fullmatch(text):
        count = int(Decimal(match[1]) * _UNITS[match[2]])
    elif match := _BYTES.fullmatch(text):
        count = int(match[1].replace(",", ""))
    elif _HEXADECIMAL.fullmatch(text):
        count = int(text, 16)
    if count < 1:
        raise BadInput(f"{size!r} is not a size: give bytes above zero, as 20000, 20k or 1M, where k is 1,024")
    return count


def parse_hop(hop: int | str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(hop)) or not 1 <= int(hop) <= MOST_ROWS:
        raise BadInput(f"the hop must be a whole number of rows from 1 to {MOST_ROWS:,}, not {hop!r}")
    return int(hop)
