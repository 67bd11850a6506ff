"""A simulated LSM6DSL: its accelerometer and gyroscope, through the FIFO in continuous mode.

Its source gives g on three axes, and may go on with degrees a second on three more.
"""

from typing import ClassVar

import numpy as np

from nnbake.virtual.faults import Rejected
from nnbake.virtual.parts.sensor import FifoSensor
from nnbake.virtual.peripheral import field

FIFO_CTRL3, FIFO_CTRL5, WHO_AM_I, CTRL1_XL, CTRL2_G, CTRL3_C = 0x08, 0x0A, 0x0F, 0x10, 0x11, 0x12
FIFO_STATUS1, FIFO_STATUS2, FIFO_STATUS3, FIFO_DATA_OUT_L, FIFO_DATA_OUT_H = 0x3A, 0x3B, 0x3C, 0x3E, 0x3F
RATES = (0, 12.5, 26, 52, 104, 208, 416, 833, 1660, 3330, 6660)
MILLI_G_PER_COUNT = (0.061, 0.488, 0.122, 0.244)  # 2, 16, 4 and 8 g
MILLI_DPS_PER_COUNT = (8.75, 17.5, 35, 70)  # 250, 500, 1000 and 2000 degrees a second
MILLI_DPS_PER_COUNT_AT_125 = 4.375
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
        mode, fifo = field(self.registers[FIFO_CTRL5], 0, 3), field(self.registers[FIFO_CTRL5], 3, 4)
        rates = {field(self.registers[control], 4, 4) for control in self._queued}
        if mode == BYPASS or not (fifo and any(rates)):
            return 0
        if mode != CONTINUOUS or rates != {fifo} or set(self._queued.values()) != {1}:
            raise Rejected("the simulated LSM6DSL has only a continuous FIFO of every sample, all at one rate")
        if not field(self.registers[CTRL3_C], 6):
            raise Rejected("the LSM6DSL's FIFO needs BDU, or its status and data can change between two bytes")
        return RATES[fifo]

    @property
    def _queued(self) -> dict[int, int]:
        """The control registers of the sensors that go into the FIFO, in its order, and their decimation codes."""
        codes = {CTRL2_G: field(self.registers[FIFO_CTRL3], 3, 3), CTRL1_XL: field(self.registers[FIFO_CTRL3], 0, 3)}
        return {control: code for control, code in codes.items() if code}

    @property
    def _width(self) -> int:
        return 3 * max(len(self._queued), 1)

    def store(self, values: np.ndarray) -> None:
        values, gyroscope = np.pad(values, [(0, 0), (0, 6 - values.shape[1])]), self.registers[CTRL2_G]
        turn_step = MILLI_DPS_PER_COUNT_AT_125 if field(gyroscope, 1) else MILLI_DPS_PER_COUNT[field(gyroscope, 2, 2)]
        sensed = {
            CTRL1_XL: values[:, :3] * 1000 / MILLI_G_PER_COUNT[field(self.registers[CTRL1_XL], 2, 2)],
            CTRL2_G: values[:, 3:] * 1000 / turn_step,
        }
        counts = np.rint(np.hstack([sensed[control] for control in self._queued]))
        self.fifo.extend((np.clip(counts, -32768, 32767).astype(int).ravel() & 0xFFFF).tolist())
        while len(self.fifo) > FIFO_WORDS:  # the oldest sample goes
            for _ in range(self._width):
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
            FIFO_STATUS3: -words % self._width,  # the axis that comes next
        }
        return status.get(register, self.registers[register])
