"""The STM32H7's camera interface, and as much of DMA1 and its DMAMUX as serves it. After RM0433.

A frame is delivered whole, at the moment it ends. Interrupts, cropping, JPEG and continuous capture have no model.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from nnbake.virtual.faults import Rejected
from nnbake.virtual.parts.ov7725 import Ov7725
from nnbake.virtual.peripheral import Gate, Peripheral, Site, field

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

_AHB1ENR, _AHB2ENR = 0xD8, 0xDC

CR, RIS, IER, ICR, DR = 0x00, 0x08, 0x0C, 0x14, 0x28
CAPTURE, SNAPSHOT, ENABLE, BYTE_SELECT, SECOND_BYTE = 0, 1, 14, 16, 18
FRAME, OVERRUN = 1, 2
_MODELLED_CR = 0x5_40E3
_PINS = ("pixclk", "hsync", "vsync", *(f"d{bit}" for bit in range(8)))

LISR, LIFCR, S0CR, S0NDTR, S0PAR, S0M0AR, S0M1AR = 0x00, 0x08, 0x10, 0x14, 0x18, 0x1C, 0x20
EN, CIRCULAR, TWO_BUFFERS, TARGET = 0, 8, 18, 19
COMPLETE = 1 << 5
_WORDS_TO_MEMORY = 0x5400  # bits 1 to 15: no interrupts, from the peripheral, stepping through memory, 32 bits
_DCMI_REQUEST = 75


class Dma(Peripheral):
    """DMA1, of which only stream 0 is modelled."""

    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("DMA1", 0x4002_0000, Gate(_AHB1ENR, 0)))
        self._mux = board.attach(Peripheral(board, Site("DMAMUX1", 0x4002_0800, Gate(_AHB1ENR, 0))))
        self._words = 0  # the count that NDTR is reloaded with

    def write(self, offset: int, value: int) -> None:
        running = field(self.registers[S0CR], EN)
        if offset == LIFCR:
            self.registers[LISR] &= ~value
        elif running:  # all is write-protected but the enable bit, and stopping sets the flag of completion
            if offset == S0CR and not field(value, EN):
                self.registers[S0CR] &= ~(1 << EN)
                self.registers[LISR] |= COMPLETE
        elif offset == S0NDTR:
            self.registers[S0NDTR] = self._words = value & 0xFFFF
        else:
            if offset == S0CR and field(value, EN):
                self._check(value)
            super().write(offset, value)

    def _check(self, control: int) -> None:
        if self.registers[LISR]:
            raise Rejected("a DMA stream was enabled before its flags were cleared")
        if control & 0xFEFE != _WORDS_TO_MEMORY or not self._words:
            raise Rejected("the virtual DMA only moves words from a peripheral to memory, without interrupts")

    def take(self, request: int, source: int, data: bytes) -> bool:
        """Move what a peripheral offers. False if some of it is left."""
        registers = self.registers
        while data and field(registers[S0CR], EN) and (self._mux.registers[0], registers[S0PAR]) == (request, source):
            buffer = registers[S0M1AR if field(registers[S0CR], TARGET) else S0M0AR]
            piece, data = data[: 4 * registers[S0NDTR]], data[4 * registers[S0NDTR] :]
            self.board.dma_write(buffer + 4 * (self._words - registers[S0NDTR]), piece)
            registers[S0NDTR] -= len(piece) // 4
            if not registers[S0NDTR]:
                self._end_buffer()
        return not data

    def _end_buffer(self) -> None:
        control = self.registers[S0CR]
        self.registers[LISR] |= COMPLETE
        if field(control, TWO_BUFFERS) or field(control, CIRCULAR):
            self.registers[S0NDTR] = self._words
            self.registers[S0CR] ^= field(control, TWO_BUFFERS) << TARGET
        else:
            self.registers[S0CR] &= ~(1 << EN)


class Dcmi(Peripheral):
    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("DCMI", 0x4802_0000, Gate(_AHB2ENR, 0), irq=78))
        self.camera: Ov7725 | None = None
        self._dma = board.attach(Dma(board))
        self._captures = 0  # numbers each capture, so that the end of an abandoned one is ignored

    def write(self, offset: int, value: int) -> None:
        if (offset == IER and value) or (offset == CR and value & ~_MODELLED_CR):
            raise Rejected(f"the virtual DCMI has no model of {value:#x} in the register at +{offset:#x}")
        if offset == ICR:
            self.registers[RIS] &= ~value
            return
        was_capturing = self._capturing
        super().write(offset, value)
        if self._capturing != was_capturing:
            self._captures += 1
            if self._capturing and self.camera:
                self._check(self.camera)
                period = self.camera.frame_seconds
                self.board.after(2 * period - self.board.now % period, partial(self._end_frame, self._captures))

    @property
    def _capturing(self) -> bool:
        return bool(field(self.registers[CR], CAPTURE) and field(self.registers[CR], ENABLE))

    def _check(self, camera: Ov7725) -> None:
        control = self.registers[CR]
        if not field(control, SNAPSHOT):
            raise Rejected("the virtual DCMI takes snapshots only")
        if loose := [signal for signal in ("xclk", *_PINS) if not camera.is_wired(signal)]:
            raise Rejected(f"the camera's {', '.join(loose)} pins do not have their alternate function")
        if tuple(field(control, bit) for bit in (5, 6, 7)) != camera.signalling:
            raise Rejected("the DCMI's polarities of PIXCLK, HSYNC and VSYNC are not the camera's")

    def _end_frame(self, capture: int) -> None:
        rows = self.camera.next_frame() if self.camera and capture == self._captures else None
        if rows is None:
            return
        control = self.registers[CR]
        kept = rows[:, field(control, SECOND_BYTE) :: 2] if field(control, BYTE_SELECT) else rows
        moved = self._dma.take(_DCMI_REQUEST, self.site.base + DR, kept.tobytes())
        self.registers[RIS] |= FRAME if moved else OVERRUN
        self.registers[CR] &= ~(1 << CAPTURE)


def attach_camera(board: VirtualBoard, scenes: Iterable[np.ndarray]) -> Ov7725:
    """Wire a camera to the board as its file says. Each capture sees the next scene."""
    (dcmi,) = (peripheral for peripheral in board.peripherals if isinstance(peripheral, Dcmi))
    wiring = board.board.sensors["camera"]
    dcmi.camera = Ov7725(board, scenes)
    board.attach_i2c(dcmi.camera, wiring.scl, wiring.sda)
    return dcmi.camera
