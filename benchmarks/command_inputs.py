"""Synthetic data and projects for commands.py. A scale of 1 is the usual size, and everything grows with it."""

import io
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from nnbake.apps.activity.host.replay import Wearable
from nnbake.apps.cage.scenes import shots
from nnbake.common import paths
from nnbake.common.files import write_files

RECIPE = """format = 1
layers = [{ type = "conv", filters = 8, kernel = 5, stride = 2, activation = "relu" }, { type = "global_average_pool" }]
heads = [{ name = "pace", classes = ["slow", "fast"] }]
split = { test = ["s0"], validation = ["s1"] }
training = { epochs = 1, learning_rate = 0.01 }
search = { filters = { keys = ["layers.0.filters"], choices = [4, 8] } }

[data]
kind = "recordings"
rate = 25
window = 100
hop = 100
signals = [{ channels = ["x", "y", "z"], range = 4 }]
"""
TEST = """
import os

def test_validate(on_board):
    on_board.validate(os.environ["MODEL"])

def test_bench(on_board):
    assert on_board.bench(os.environ["MODEL"]).cycles
"""


def write_inputs(folder: Path, scale: int) -> None:
    layout = Wearable(paths.MODELS / "har_best.tflite").layout
    windows = np.random.default_rng(0).integers(-128, 128, (2000 * scale, 50 * 3))
    samples = np.column_stack([windows, windows[:, 0] % 2])
    files = {
        "samples.csv": _csv(samples[: 200 * scale], "# dtype=int8", "%d"),
        "test_set.csv": _csv(samples, "# dtype=int8", "%d"),
        "walk.csv": _recording(layout.channels, layout.rate, minutes=scale, hertz=2, gravity=9.8),
        "pace.toml": RECIPE,
        "test_board.py": TEST,
    }
    for label, hertz in (("slow", 1), ("fast", 5)):
        recording = _recording(("x", "y", "z"), 25, minutes=10 * scale, hertz=hertz, gravity=1)
        files |= {f"recordings/s{subject}_{label}.csv": recording for subject in range(6)}
    scenes = [(shot.answers["cage"], _jpeg(shot.render())) for shot in shots(3, seed=5)]
    for number in range(50 * scale):
        label, picture = scenes[number % len(scenes)]
        files[f"pictures/{label}/{number}.jpg"] = picture
    files |= {f"frames/{number}.jpg": scenes[number % len(scenes)][1] for number in range(scale)}
    write_files(folder, files)
    for shipped in ("ucagenet.tflite", "har_best.tflite"):
        shutil.copy(paths.MODELS / shipped, folder)
    shutil.copy(Path(__file__).parents[1] / "SConstruct", folder)


def _recording(channels: tuple[str, ...], rate: float, minutes: int, hertz: float, gravity: float) -> bytes:
    angles = 2 * np.pi * hertz * np.arange(round(60 * rate)) / rate
    minute = gravity * np.column_stack([np.sin(angles) / 2, np.cos(angles) / 4, np.ones_like(angles)])
    return f"{','.join(channels)}\n".encode() + _csv(minute, "", "%.4f") * minutes


def _csv(rows: np.ndarray, header: str, form: str) -> bytes:
    file = io.BytesIO()
    np.savetxt(file, rows, form, ",", header=header, comments="")
    return file.getvalue()


def _jpeg(frame: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "JPEG")
    return file.getvalue()
