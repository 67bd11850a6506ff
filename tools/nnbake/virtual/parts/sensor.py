"""What the simulated I2C sensors share: a register pointer, and a clock of their own that fills a FIFO."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import numpy as np

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

Source = Callable[[np.ndarray], np.ndarray]  # from times in seconds to (times, channels)


class FifoSensor(ABC):
    RESET_VALUES: ClassVar[dict[int, int]]

    def __init__(self, board: VirtualBoard, role: str, source: Source, clock_error: float = 0.0) -> None:
        """Wire the sensor up as the board file says. A `clock_error` of 0.03 makes it run 3% fast."""
        self._board, self._source, self._pace = board, source, 1 + clock_error
        self._wiring = board.board.sensors[role]
        self.address = self._wiring.address
        self.lost = 0  # samples that found the FIFO full
        self.reset()
        self.plug()

    def plug(self) -> None:
        self._board.attach_i2c(self, self._wiring.scl, self._wiring.sda)

    def unplug(self) -> None:
        del self._board.i2c_buses[self._wiring.scl, self._wiring.sda].devices[self.address]
        self.reset()

    def reset(self) -> None:
        self.registers = defaultdict(int, self.RESET_VALUES)
        self.fifo: deque[int] = deque()
        self.pointer, self._addressing, self._sampled_at = 0, False, self._board.now

    def start(self, reading: bool) -> None:
        self._addressing = not reading
        if not self.rate:
            self._sampled_at = self._board.now
            return
        period = 1 / (self.rate * self._pace)
        if due := int((self._board.now - self._sampled_at) / period):
            times = self._sampled_at + period * np.arange(1, due + 1)
            self._sampled_at = float(times[-1])
            self.store(self._source(times))

    def write(self, byte: int) -> bool:
        if self._addressing:
            self.pointer, self._addressing = byte, False
        else:
            register, self.pointer = self.pointer, self.after(self.pointer)
            self.registers[register] = byte
            self.written(register, byte)
        return True

    def read(self) -> int:
        register, self.pointer = self.pointer, self.after(self.pointer)
        return self.value_of(register)

    def stop(self) -> None:
        self._addressing = False

    @property
    @abstractmethod
    def rate(self) -> float:
        """The rate in hertz at which the FIFO fills, as now set up; 0 if it does not."""

    @abstractmethod
    def store(self, values: np.ndarray) -> None:
        """Convert new samples, and put them in the FIFO."""

    @abstractmethod
    def after(self, register: int) -> int:
        """Where the pointer goes next."""

    @abstractmethod
    def written(self, register: int, byte: int) -> None: ...

    @abstractmethod
    def value_of(self, register: int) -> int: ...
