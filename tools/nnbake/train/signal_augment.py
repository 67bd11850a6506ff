"""Training windows as other wearers might have made them: at another pace, vigour and angle of the sensor."""

from typing import Literal

import numpy as np
from pydantic import Field

from nnbake.apps.activity.front_end import Layout, arithmetic
from nnbake.common.schema import Table


class Augment(Table):
    """Windows also start anywhere within a hop of their usual place."""

    rotate: float = Field(0, ge=0, le=180)  # degrees at most, about any axis, for three-channel signals
    gain: float = Field(1, ge=1, le=10)  # motion is up to this many times larger or smaller
    stretch: float = Field(1, ge=1, le=4)  # and this many times faster or slower
    mirror: Literal["x", "y", "z"] | None = None  # the axis that points the other way on the other side of the body


def varied_windows(
    augment: Augment,
    layout: Layout,
    stream: np.ndarray,
    starts: np.ndarray,
    bounds: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return varied windows as int16 (windows, channels, length). Each stays within its recording's `bounds`."""
    count, first, last = len(starts), bounds[:, 0], bounds[:, 1] - 1
    spans = np.minimum((layout.length - 1) * augment.stretch ** rng.uniform(-1, 1, count), last - first)
    begins = np.clip(starts + rng.uniform(-0.5, 0.5, count) * layout.hop / layout.decimate, first, last - spans)
    times = begins[:, None] + spans[:, None] * np.linspace(0, 1, layout.length)
    before = np.minimum(times.astype(int), last[:, None] - 1)
    fraction = (times - before).astype(np.float32)[..., None]
    windows = stream.take(before, axis=0) * (1 - fraction) + stream.take(before + 1, axis=0) * fraction
    windows = np.ascontiguousarray(windows.transpose(0, 2, 1))  # NumPy is quick only along a long last axis

    means = windows.mean(axis=2, keepdims=True)
    windows = means + (windows - means) * augment.gain ** rng.uniform(-1, 1, (count, 1, 1))
    rotations = _rotations(augment.rotate, count, rng)
    handedness = np.ones((count, 1, 1))
    if augment.mirror:
        mirrored = rng.random(count) < 0.5
        rotations[mirrored, :, "xyz".index(augment.mirror)] *= -1
        handedness[mirrored] = -1
    for signal, columns in layout.columns():
        if len(signal.channels) == 3:
            # A mirror reverses the sense of every turn, so angular rates change sign on the other two axes.
            turns = rotations * handedness if signal.sensor == "gyroscope" else rotations
            windows[:, columns] = turns @ windows[:, columns]
    return arithmetic.saturate(np.rint(windows))


def _rotations(degrees: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Every orientation is equally likely at 180 degrees; less shrinks each turn in proportion."""
    from scipy.spatial.transform import Rotation

    return Rotation.from_rotvec(Rotation.random(count, rng).as_rotvec() * (degrees / 180)).as_matrix()
