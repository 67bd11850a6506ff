"""A recording played into a virtual board's simulated sensors."""

import numpy as np

from nnbake.apps.activity.front_end import Layout
from nnbake.apps.activity.front_end.description import FULL_SCALE, UNITS_PER_G
from nnbake.virtual.board import VirtualBoard
from nnbake.virtual.parts.lsm6dsl import Lsm6dsl
from nnbake.virtual.parts.max30102 import Max30102
from nnbake.virtual.parts.sensor import FifoSensor, Source


def wear(board: VirtualBoard, layout: Layout, counts: np.ndarray, clock_error: float = 0.0) -> dict[str, FifoSensor]:
    """The board's sensors that the layout names, by role. The two clocks err in opposite directions."""
    sensors: dict[str, FifoSensor] = {}
    for signal, columns in layout.columns():
        if signal.sensor not in board.board.sensors:
            continue
        shares = counts[:, columns] / FULL_SCALE
        if signal.sensor == "accelerometer" and signal.unit:
            source = _played(shares * signal.range / UNITS_PER_G[signal.unit], layout.rate)
            sensors[signal.sensor] = Lsm6dsl(board, signal.sensor, source, clock_error)
        elif signal.sensor == "ppg":
            sensors[signal.sensor] = Max30102(
                board, signal.sensor, _played((shares + 1) / 2, layout.rate), -clock_error
            )
    return sensors


def _played(values: np.ndarray, rate: float) -> Source:
    """Play the values from power-on. After the end, the last sample is held."""
    moments, channels = np.arange(len(values)) / rate, np.ascontiguousarray(values.T)
    return lambda times: np.stack([np.interp(times, moments, channel) for channel in channels], axis=1)
