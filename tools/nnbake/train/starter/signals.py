"""What the columns of recordings are: which belong to one sensor, in what unit and range, and at what rate."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnbake.apps.activity.front_end.description import MOTION_UNITS, UNITS_PER_DPS, UNITS_PER_G
from nnbake.data.names import listed
from nnbake.train.starter.draft import Question

Columns = Mapping[str, np.ndarray]  # one recording's values, by folded heading

_SENSOR_NAMES = {  # in a heading without its axis and its unit
    "gyroscope": re.compile(r"gyr|rotation\W*_?rate|angular|omega|^[gw]$"),
    "accelerometer": re.compile(r"acc|^(a|gf|axis|)$"),
    "gravity": re.compile(r"gravity"),  # a phone works it out; no board has it
}
_UNIT_NAMES = {
    "rad/s": r"rad(ians?)?(/s|_?s|_per_s)",
    "mdps": r"mdps",
    "deg/s": r"dps|(deg(rees?)?|°)(/s|_?s|_per_s)",
}
_CLOCK_UNITS = {
    1e3: r"ms(ec)?|milli\w*",
    1e6: r"[uµμ]s(ec)?|micro\w*",
    1e9: r"ns(ec)?|nano\w*",
    1.0: r"s|secs?|seconds",
}
_USUAL_RATES = 5, 500  # where just one unit of the clock gives such a rate, it is that one
_MOST_SIGNALS = 16
_HEADROOM = 1.25
_FASTEST_TURN = 2300  # degrees a second: the limit of common gyroscopes


def rate_of(step: float | None, clocks: Sequence[str], name: str) -> float:
    """The rate that a clock's step gives. `clocks` are the headings that may say its unit."""
    if step is None:
        raise Question(f"{name} has no column of times. How many samples does it have a second?", "rate", "50")
    words = [word for heading in clocks for word in re.findall(r"[^\W_]+", heading.casefold())]
    stated = [unit for unit, spelling in _CLOCK_UNITS.items() if any(re.fullmatch(spelling, word) for word in words)]
    plausible = [unit for unit in _CLOCK_UNITS if _USUAL_RATES[0] <= unit / step <= _USUAL_RATES[1]]
    if not plausible and step < 1 / _USUAL_RATES[1]:  # Only seconds make so small a step.
        plausible = [1.0]
    units = stated if len(stated) == len(clocks) == 1 else plausible
    if not units:
        raise Question(
            f"The times in {name} advance by {step:g}, in no stated unit. How many samples does it have a second?",
            "rate",
            "1000",
        )
    rate = units[0] / step
    return round(rate) if abs(round(rate) / rate - 1) < 0.005 else float(f"{rate:.3g}")


def motion_axes(headings: Sequence[str]) -> list[tuple[str | None, list[str]]]:
    """Each set of three headings that differ only in x, y and z, with the kind of sensor that they name, if any."""
    spelt, found = {heading.casefold(): heading for heading in headings}, []
    for name in spelt:
        for letter in re.finditer("x", name):
            before, after = name[: letter.start()], name[letter.end() :]
            if all(before + axis + after in spelt for axis in "yz"):
                stem = re.sub(r"[(\[].*", "", before + after).strip(" _-.")
                stem = re.sub(r"(?<=\w)[ _](g|mg|dps|mdps|ms2|rads|raw)$", "", stem).strip(" _-.")
                sensor = next((kind for kind, words in _SENSOR_NAMES.items() if words.search(stem)), None)
                found.append((sensor, [spelt[before + axis + after] for axis in "xyz"]))
    return found


def describe(
    channels: Sequence[str], recordings: Sequence[Columns], rate: float, units: Sequence[str], notes: list[str]
) -> list[dict[str, Any]]:
    """The recipe's signals. A sensor is named only if its unit is known, as a board has to convert to it."""

    def values(names: Sequence[str]) -> list[np.ndarray]:
        stacked = (np.column_stack([each[name.casefold()] for name in names]) for each in recordings)
        complete = [each[np.isfinite(each).all(axis=1)] for each in stacked]
        return [each for each in complete if len(each)] or [np.zeros((1, len(names)))]

    triples, signals = motion_axes(channels), {}
    served: dict[str, list[str]] = {}
    for sensor, axes in sorted(triples, key=lambda triple: triple[0] != "accelerometer"):
        signal = signals[axes[0]] = _signal(axes, values(axes), keep_level=True)
        if sensor not in MOTION_UNITS or sensor in served:
            continue
        unit = next((unit for unit in units if unit in MOTION_UNITS[sensor]), None)
        if sensor == "accelerometer":
            unit = unit or _unit_by_gravity(values(axes), rate)
        else:
            unit = unit or _stated_unit(axes[0])
            if not unit and "accelerometer" in served:
                unit = _unit_by_tilting(values([*served["accelerometer"], *axes]), rate)
        if unit:
            least = {"accelerometer": 2, "gyroscope": 100}[sensor] * MOTION_UNITS[sensor][unit]
            signal |= {"sensor": sensor, "unit": unit, "range": max(signal["range"], _power_of_two(least))}
            served[sensor] = axes
        else:
            shown = "gravity in any known unit" if sensor == "accelerometer" else "their unit"
            notes.append(
                f"{', '.join(axes)} do not show {shown}. They will train, but a board cannot take them from its "
                f"{sensor}. If they are its plain readings, add --unit {' or '.join(MOTION_UNITS[sensor])}."
            )
    rest = [name for name in channels if not any(name in axes for _, axes in triples)]
    groups = [rest] if len(rest) + len(triples) > _MOST_SIGNALS else [[name] for name in rest]
    signals |= {names[0]: _signal(names, values(names), keep_level=False) for names in groups if names}
    if served and (others := [name for name in channels if not any(name in axes for axes in served.values())]):
        notes.append(f"The activity firmware has no sensor for {listed(others)}. To run it live, choose --channels.")
    return [signals[name] for name in channels if name in signals]


def _signal(names: Sequence[str], recordings: Sequence[np.ndarray], keep_level: bool) -> dict[str, Any]:
    """Describe one signal. Its mean tells posture, so it is kept, unless it would leave int8 no room for the rest."""
    peak = max(np.percentile(np.abs(each), 99.5) for each in recordings)
    spread = max(np.concatenate(recordings).std(axis=0))
    normalize = "none" if keep_level or spread > peak / 20 else "center"
    return {"channels": list(names), "range": _power_of_two(_HEADROOM * peak or 1), "normalize": normalize}


def _power_of_two(least: float) -> float:
    return 2 ** math.ceil(math.log2(least))


def _block_means(values: np.ndarray, rows: float) -> np.ndarray:
    return np.stack([block.mean(axis=0) for block in np.array_split(values, max(len(values) // math.ceil(rows), 1))])


def _unit_by_gravity(recordings: Sequence[np.ndarray], rate: float) -> str | None:
    """Over a second, motion mostly cancels, and what is left of an accelerometer's reading is 1 g."""
    gravity = np.median(np.linalg.norm(np.concatenate([_block_means(each, rate) for each in recordings]), axis=1))
    return next((unit for unit, one_g in UNITS_PER_G.items() if 0.7 < gravity / one_g < 1.3), None)


def _stated_unit(heading: str) -> str | None:
    return next((unit for unit, spelling in _UNIT_NAMES.items() if re.search(spelling, heading.casefold())), None)


def _unit_by_tilting(recordings: Sequence[np.ndarray], rate: float) -> str | None:
    """Find a gyroscope's unit by comparing its rates with how fast the direction of gravity turns.

    The first three columns are the accelerometer's. The estimate is rough, but the units are 57 and 1000 times apart.
    """
    rows, tilts, turns = math.ceil(rate / 5), [], []
    for blocks in (_block_means(each, rows) for each in recordings):
        down = blocks[:, :3] / np.maximum(np.linalg.norm(blocks[:, :3], axis=1, keepdims=True), 1e-9)
        tilts += np.degrees(np.linalg.norm(np.diff(down, axis=0), axis=1) * rate / rows).tolist()
        turns += np.linalg.norm(blocks[:, 3:], axis=1).tolist()
    if not tilts:
        return None
    tilt, turn = np.percentile(tilts, 90), np.percentile(turns, 90)
    fitting = (unit for unit, one in UNITS_PER_DPS.items() if tilt / 7 < turn / one < min(7 * tilt, _FASTEST_TURN))
    return next(fitting, None)
