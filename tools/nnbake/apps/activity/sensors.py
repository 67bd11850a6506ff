"""Which of a board's sensors feed a model's signals, and how they are set up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nnbake.apps.activity.front_end import Layout, Signal
from nnbake.apps.activity.front_end.description import FULL_SCALE
from nnbake.boards import Board
from nnbake.boards.drivers import wiring_problem

_SAMPLES_PER_PERIOD = 8  # of the cut-off: enough for linear interpolation to be faithful
_UNIT_GAIN = 1 << 16


@dataclass(frozen=True)
class _Part:
    name: str
    role: str  # its table in a board file
    sensors: tuple[str, ...]  # in the order of its samples' values
    rates: tuple[int, ...]


@dataclass(frozen=True)
class _Scale:
    macro: str
    ranges: tuple[int, ...]  # in g or in degrees a second
    finest_step: float  # one count in the first range; the others are in proportion


_PARTS = {
    "motion": _Part("LSM6DSL", "accelerometer", ("gyroscope", "accelerometer"), (26, 52, 104, 208, 416)),
    "ppg": _Part("MAX30102", "ppg", ("ppg",), (25, 50, 100, 200, 400)),
}
_SCALES = {
    "accelerometer": _Scale("_G", (2, 4, 8, 16), 0.061e-3),
    "gyroscope": _Scale("_DPS", (125, 250, 500, 1000, 2000), 4.375e-3),
}


def why_no_sensors(board: Board, layout: Layout) -> str | None:
    """Why this board cannot feed this model from its sensors."""
    for signal in layout.signals:
        if signal.sensor is None:
            return f"the recipe names no sensor for {signal.channels[0]}"
        (part,) = (part for part in _PARTS.values() if signal.sensor in part.sensors)
        if part.role not in board.sensors or board.sensors[part.role].part != part.name:
            return f"{board.name} has no {part.name}"
        if problem := wiring_problem(board, part.role):
            return problem
    return None if 10 <= layout.rate <= 1000 else "the sensors serve rates of 10 to 1000 Hz"


def sensor_macros(board: Board, layout: Layout) -> dict[str, dict[str, int | str]]:
    """For each part that the model needs, the endings of its macros in activity.h, and their values."""
    placed = {signal.sensor: (signal, columns) for signal, columns in layout.columns() if signal.sensor}
    return {
        name: _macros(board, layout, part, signals)
        for name, part in _PARTS.items()
        if (signals := [each for sensor in part.sensors for own, each in placed.items() if own == sensor])
    }


def _macros(board: Board, layout: Layout, part: _Part, signals: Sequence[tuple[Signal, slice]]) -> dict[str, int | str]:
    """Set the part to the slowest rate and the finest ranges that lose nothing that the model uses."""
    wiring = board.sensors[part.role]
    cutoff = max(layout.cutoff(signal) or math.inf for signal, _ in signals)
    macros: dict[str, int | str] = {
        "": f'"{wiring.part} at {wiring.address:#04x} on {wiring.scl} (SCL) and {wiring.sda} (SDA)"',
        "_HZ": _smallest_at_least(part.rates, min(layout.rate, _SAMPLES_PER_PERIOD * cutoff)),
        **{_SCALES[sensor].macro: 0 for sensor in part.sensors if sensor in _SCALES},
    }
    values = []
    for signal, columns in signals:
        gain = 1.0
        if scale := _SCALES.get(signal.sensor or ""):
            macros[scale.macro] = chosen = _smallest_at_least(scale.ranges, signal.standard_range)
            gain = scale.finest_step * chosen / scale.ranges[0] * FULL_SCALE / signal.standard_range
        values += [f"{{{channel}, {round(gain * _UNIT_GAIN)}}}" for channel in range(columns.start, columns.stop)]
    return macros | {"_WIDTH": len(values), "_VALUES": ", ".join(values)}


def _smallest_at_least(choices: Sequence[int], needed: float) -> int:
    return next((choice for choice in choices if choice >= needed), choices[-1])
