"""A simulated OV7725 camera: its SCCB registers, its timing, and the bytes on its data pins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from nnbake.virtual.faults import Rejected
from nnbake.virtual.peripheral import field

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

PID, VER, COM3, COM4, CLKRC, COM7, COM10, HOUTSIZE, VOUTSIZE = 0x0A, 0x0B, 0x0C, 0x0D, 0x11, 0x12, 0x15, 0x29, 0x2C
RESET_VALUES = {PID: 0x77, VER: 0x21, COM3: 0x10, COM4: 0x41, CLKRC: 0x80, HOUTSIZE: 0xA0, VOUTSIZE: 0xF0}
RESET_SECONDS = 1e-3
CLOCKS_PER_FRAME = 2 * 748 * 510  # blanking included

_RCC_CR, _RCC_CFGR = 0x00, 0x10


class Ov7725:
    """Each capture sees the next of `scenes`, which are uint8 luma of 480x640. After the last, no frame comes."""

    def __init__(self, board: VirtualBoard, scenes: Iterable[np.ndarray]) -> None:
        self._board, self._scenes = board, iter(scenes)
        self._wiring = board.board.sensors["camera"]
        self.address = self._wiring.address
        self.registers = defaultdict(int, RESET_VALUES)
        self._awake_at = 0.0
        self._selected = 0
        self._written: list[int] = []  # since the last STOP

    def start(self, reading: bool) -> None:
        if not 10e6 <= self.input_hz <= 48e6:
            raise Rejected(f"the OV7725 needs 10 to 48 MHz on XCLK, and has {self.input_hz / 1e6:g}")
        if self._board.now < self._awake_at:
            raise Rejected("the OV7725 was addressed within a millisecond of its reset")
        if self._written:
            raise Rejected("the OV7725's SCCB has no repeated start: send STOP after the register's address")

    def write(self, byte: int) -> bool:
        self._written.append(byte)
        if len(self._written) == 1:
            self._selected = byte
        elif len(self._written) > 2:
            raise Rejected("the OV7725's SCCB writes one register at a time")
        elif self._selected == COM7 and field(byte, 7):
            self.registers = defaultdict(int, RESET_VALUES)
            self._awake_at = self._board.now + RESET_SECONDS
        elif self._selected not in (PID, VER):
            self.registers[self._selected] = byte
        return True

    def read(self) -> int:
        return self.registers[self._selected]

    def stop(self) -> None:
        self._written.clear()

    def is_wired(self, signal: str) -> bool:
        wire = self._wiring.signals[signal]
        return self._board.pins[wire.pin].function == wire.af

    @property
    def input_hz(self) -> float:
        """The clock on XCLK, which comes from the H7's MCO1. Of its sources only the HSI, number 0, is modelled."""
        rcc = self._board.clocks.registers
        if not self.is_wired("xclk") or field(rcc[_RCC_CFGR], 22, 3):
            return 0
        return 64e6 / (1 << field(rcc[_RCC_CR], 3, 2)) / max(field(rcc[_RCC_CFGR], 18, 4), 1)

    @property
    def pixel_hz(self) -> float:
        multiplier = (1, 4, 6, 8)[field(self.registers[COM4], 6, 2)]
        return self.input_hz * multiplier / (field(self.registers[CLKRC], 0, 6) + 1)

    @property
    def frame_seconds(self) -> float:
        return CLOCKS_PER_FRAME / self.pixel_hz

    @property
    def signalling(self) -> tuple[int, int, int]:
        """The PCLK edge at which data is steady (1: rising), and the levels of HREF and VSYNC while blanking."""
        inverted = self.registers[COM10]
        return 1 - field(inverted, 4), field(inverted, 3), 1 - field(inverted, 1)

    def next_frame(self) -> np.ndarray | None:
        """Rows of bytes, as they leave the data pins."""
        if self.registers[COM7]:
            raise Rejected(f"the simulated OV7725 gives only VGA in YUV, and COM7 is {self.registers[COM7]:#04x}")
        luma = next(self._scenes, None)
        if luma is None:
            return None
        luma = luma[: 2 * self.registers[VOUTSIZE], : 4 * self.registers[HOUTSIZE]]
        pairs = [luma, np.full_like(luma, 128)]
        return np.stack(pairs if field(self.registers[COM3], 4) else pairs[::-1], axis=-1).reshape(len(luma), -1)
