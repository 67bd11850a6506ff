"""Made-up recordings, and front ends fitted to them."""

import numpy as np

from nnbake.apps.activity.front_end import Layout, arithmetic
from nnbake.train.signal_fit import design_taps, fit_front_end

RATE = 50
PACES = {"slow": 1.0, "fast": 3.0}  # Hz

RECIPE = """
format = 1
layers = [{ type = "conv", filters = 6, kernel = 9, stride = 2, activation = "relu" }, { type = "global_average_pool" }]

[[heads]]
name = "pace"
classes = ["slow", "fast"]

[data]
kind = "recordings"
rate = 50
window = 100
hop = 25

[[data.signals]]
channels = ["x", "y", "z"]
sensor = "accelerometer"
unit = "g"
range = 4

[split]
test = ["dee"]

[training]
epochs = 12
batch = 16
learning_rate = 0.02
"""


def motion(hz, seconds=20, seed=0):
    """Three axes in g, with gravity along z."""
    rng = np.random.default_rng(seed)
    times = np.arange(seconds * RATE)[:, None] / RATE
    return (
        0.5 * np.sin(2 * np.pi * hz * times + rng.uniform(0, 6, 3)) + rng.normal(0, 0.03, (len(times), 3)) + [0, 0, 1]
    )


def write_csv(path, values, header="x,y,z"):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, values, fmt="%.4f", delimiter=",", header=header, comments="")
    return path


def with_pause(values, before_row, seconds=60):
    """The values after a column of times that jumps ahead at one row."""
    rows = np.arange(len(values))
    return np.column_stack([rows / RATE + seconds * (rows >= before_row), values])


def write_folder(folder, subjects=("ann", "bob", "cy", "dee")):
    for seed, subject in enumerate(subjects):
        for label, hz in PACES.items():
            write_csv(folder / f"{subject}_{label}.csv", motion(hz, seed=seed))
    return folder


def fitted(layout: Layout, counts):
    stream = arithmetic.filtered(layout, [design_taps(layout, signal) for signal in layout.signals], counts)
    return fit_front_end(layout, stream, arithmetic.window_starts(layout, len(counts)))
