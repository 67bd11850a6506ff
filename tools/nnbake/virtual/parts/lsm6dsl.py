"""A simulated LSM6DSL: its accelerometer, through the FIFO in continuous mode. Its source gives g on three axes."""

from typing import ClassVar

import numpy as np

from nnbake.virtual.faults import Rejected
from nnbake.virtual.parts.sensor import FifoSensor
from nnbake.virtual.peripheral import field

FIFO_CTRL3, FIFO_CTRL5, WHO_AM_I, CTRL1_XL, CTRL3_C = 0x08, 0x0A, 0x0F, 0x10, 0x12
FIFO_STATUS1, FIFO_STATUS2, FIFO_STATUS3, FIFO_DATA_OUT_L, FIFO_DATA_OUT_H = 0x3A, 0x3B, 0x3C, 0x3E, 0x3F
RATES = (0, 12.5, 26, 52, 104, 208, 416, 833, 1660, 3330, 6660)
MILLI_G_PER_COUNT = (0.061, 0.488, 0.122, 0.244)  # 2, 16, 4 and 8 g
FIFO_WORDS = 2046
BOOT_SECONDS = 0.015
BYPASS, CONTINUOUS = 0, 6


class Lsm6dsl(FifoSensor):
    RESET_VALUES: ClassVar = {WHO_AM_I: 0x6A, CTRL3_C: 0x04}

    def reset(self) -> None:
        super().reset()
        self._overrun = False

    @property
    def rate(self) -> float:
        sensor, fifo = field(self.registers[CTRL1_XL], 4, 4), field(self.registers[FIFO_CTRL5], 3, 4)
        if field(self.registers[FIFO_CTRL5], 0, 3) == BYPASS or not (sensor and fifo and self.registers[FIFO_CTRL3]):
            return 0
        if field(self.registers[FIFO_CTRL5], 0, 3) != CONTINUOUS or self.registers[FIFO_CTRL3] != 1 or fifo != sensor:
            raise Rejected("the simulated LSM6DSL has only a continuous FIFO of every accelerometer sample")
        if not field(self.registers[CTRL3_C], 6):
            raise Rejected("the LSM6DSL's FIFO needs BDU, or its status and data can change between two bytes")
        return RATES[fifo]

    def store(self, values: np.ndarray) -> None:
        counts = np.rint(values * 1000 / MILLI_G_PER_COUNT[field(self.registers[CTRL1_XL], 2, 2)])
        self.fifo.extend((np.clip(counts, -32768, 32767).astype(int).ravel() & 0xFFFF).tolist())
        while len(self.fifo) > FIFO_WORDS:  # the oldest sample goes
            for _ in range(3):
                self.fifo.popleft()
            self.lost += 1
            self._overrun = True

    def after(self, register: int) -> int:
        if not field(self.registers[CTRL3_C], 2):
            return register
        return FIFO_DATA_OUT_L if register == FIFO_DATA_OUT_H else register + 1

    def written(self, register: int, byte: int) -> None:
        if register == CTRL3_C and field(byte, 0):
            self.reset()
        elif register == FIFO_CTRL5 and field(byte, 0, 3) == BYPASS:
            self.fifo.clear()
            self._overrun = False

    def value_of(self, register: int) -> int:
        if register == WHO_AM_I and self._board.now < BOOT_SECONDS:
            return 0
        words = len(self.fifo)
        if register in (FIFO_DATA_OUT_L, FIFO_DATA_OUT_H):
            if not words:
                raise Rejected("the LSM6DSL's FIFO was read while empty")
            self._overrun = False
            return self.fifo[0] & 0xFF if register == FIFO_DATA_OUT_L else self.fifo.popleft() >> 8
        status = {
            FIFO_STATUS1: words & 0xFF,
            FIFO_STATUS2: self._overrun << 6 | (not words) << 4 | words >> 8,
            FIFO_STATUS3: -words % 3,  # the axis that comes next
        }
        return status.get(register, self.registers[register])
