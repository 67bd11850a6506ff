"""The virtual board's COM port, as a pyserial port."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import serial

from nnbake.boards import UART_FRAME_BITS
from nnbake.virtual.faults import Rejected

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

BOOT_SECONDS = 0.1


class VirtualSerial(serial.SerialBase):
    """The chip runs while the host waits in `read`. The timeout is in virtual seconds, however busy the host is."""

    def __init__(self, board: VirtualBoard, baudrate: int, timeout: float | None) -> None:
        self.board, self._console = board, board.console
        super().__init__("virtual", baudrate, timeout=timeout)

    def open(self) -> None:
        self.is_open = True
        self._reconfigure_port()
        self.board.run(BOOT_SECONDS, until=lambda: self._console.listening)  # a real board is up before its port is

    def close(self) -> None:
        self.is_open = False

    def _reconfigure_port(self) -> None:
        self._console.host_baud = self.baudrate
        self._console.reconfigure()

    def clock(self) -> float:
        """The virtual time in seconds, by which a user of this port should measure its own timeouts."""
        return self.board.now

    @property
    def in_waiting(self) -> int:
        return len(self._output)

    def read(self, size: int = 1, /) -> bytes:
        output = self._output
        if len(output) < size:
            self._console.expect(size - len(output))
            self.board.run(math.inf if self.timeout is None else self.timeout, until=lambda: len(output) >= size)
        if size and not output and self._console.enabled and not self._console.listening:
            problem = self._console.problem("TX") or self._console.problem("RX")
            raise Rejected(f"{self._console.site.name} cannot hear the host: {problem}")
        data = bytes(output[:size])
        del output[:size]
        return data

    def write(self, data: Any, /) -> int:
        self._require_open()
        self._console.send(bytes(data))
        return len(data)

    def flush(self) -> None:
        self.board.run(UART_FRAME_BITS * len(self._console.on_the_wire) / self.baudrate)

    def reset_input_buffer(self) -> None:
        self._output.clear()

    @property
    def _output(self) -> bytearray:
        self._require_open()
        return self._console.output

    def _require_open(self) -> None:
        if not self.is_open:
            raise serial.PortNotOpenError()
