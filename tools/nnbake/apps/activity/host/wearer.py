"""A recording played into a virtual board's simulated sensors."""

import numpy as np

from nnbake.apps.activity.front_end import Layout
from nnbake.apps.activity.front_end.description import FULL_SCALE
from nnbake.virtual.board import VirtualBoard
from nnbake.virtual.parts.lsm6dsl import Lsm6dsl
from nnbake.virtual.parts.max30102 import Max30102
from nnbake.virtual.parts.sensor import FifoSensor, Source

_AXES = {"accelerometer": slice(0, 3), "gyroscope": slice(3, 6)}  # of the simulated LSM6DSL's source


def wear(board: VirtualBoard, layout: Layout, counts: np.ndarray, clock_error: float = 0.0) -> dict[str, FifoSensor]:
    """Attach the sensors that the layout names, and return them by role.

    `clock_error` makes the motion sensor run fast by that share, and the pulse sensor slow.
    """
    sensors: dict[str, FifoSensor] = {}
    motion = np.zeros((len(counts), 6))
    for signal, columns in layout.columns():
        shares = counts[:, columns] / FULL_SCALE
        if signal.sensor in _AXES:
            motion[:, _AXES[signal.sensor]] = shares * signal.standard_range
        elif signal.sensor == "ppg" and "ppg" in board.board.sensors:
            sensors["ppg"] = Max30102(board, "ppg", _played((shares + 1) / 2, layout.rate), -clock_error)
    if "accelerometer" in board.board.sensors and any(signal.sensor in _AXES for signal in layout.signals):
        sensors["accelerometer"] = Lsm6dsl(board, "accelerometer", _played(motion, layout.rate), clock_error)
    return sensors


def _played(values: np.ndarray, rate: float) -> Source:
    """Play the values from power-on. After the end, the last sample is held."""
    moments, channels = np.arange(len(values)) / rate, np.ascontiguousarray(values.T)
    return lambda times: np.stack([np.interp(times, moments, channel) for channel in channels], axis=1)
