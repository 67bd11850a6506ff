"""Synthetic inputs for commands.py: a small set and a large one, which is about ten times the usual size."""

import io
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from nnbake.apps.activity.host.replay import Wearable
from nnbake.apps.cage.scenes import shots
from nnbake.common import paths
from nnbake.common.files import write_files
from nnbake.tflite import write_model
from synthetic import Builder


@dataclass(frozen=True)
class Size:
    layers: int
    samples: int
    pictures: int
    frames: int  # for the cage monitor
    minutes: int  # of the recording to replay
    training_minutes: int  # of each of twelve recordings
    lstm_units: int


SIZES = {"small": Size(4, 20, 20, 1, 1, 1, 16), "large": Size(150, 2000, 500, 10, 10, 25, 250)}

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
def test_validate(on_board):
    on_board.validate("net.tflite")

def test_bench(on_board):
    assert on_board.bench("net.tflite").cycles
"""


def write_inputs(folder: Path, size: Size) -> None:
    layout = Wearable(paths.MODELS / "har_best.tflite").layout
    windows = np.random.default_rng(0).integers(-128, 128, (size.samples, 50 * 3))
    files = {
        "net.tflite": _network(size.layers),
        "sensor.tflite": _sensor_network(),
        "samples.csv": _csv(np.column_stack([windows, windows[:, 0] % 2]), "# dtype=int8", "%d"),
        "walk.csv": _recording(layout.channels, layout.rate, size.minutes, hertz=2, gravity=9.8),
        "pace.toml": RECIPE,
        "test_board.py": TEST,
    }
    for label, hertz in (("slow", 1), ("fast", 5)):
        recording = _recording(("x", "y", "z"), 25, size.training_minutes, hertz, gravity=1)
        files |= {f"recordings/s{subject}_{label}.csv": recording for subject in range(6)}
    scenes = [(shot.answers["cage"], _jpeg(shot.render())) for shot in shots(3, seed=5)]
    for number in range(size.pictures):
        label, picture = scenes[number % len(scenes)]
        files[f"pictures/{label}/{number}.jpg"] = picture
    files |= {f"frames/{number}.jpg": scenes[number % len(scenes)][1] for number in range(size.frames)}
    write_files(folder, files)
    for shipped in ("ucagenet.tflite", "har_best.tflite"):
        shutil.copy(paths.MODELS / shipped, folder)
    shutil.copy(Path(__file__).parents[1] / "SConstruct", folder)


def write_keras_model(folder: Path, size: Size) -> None:
    from nnbake.importers.keras.framework import keras

    keras.utils.set_random_seed(0)
    layers = [keras.Input((20, 6)), keras.layers.LSTM(size.lstm_units), keras.layers.Dense(4)]
    keras.Sequential(layers).save(folder / "lstm.keras")
    np.save(folder / "windows.npy", np.random.default_rng(0).normal(size=(size.samples, 20, 6)))


def _network(layers: int) -> bytes:
    builder = Builder(0)
    x = builder.input((1, 4, 4, 76), "int8")
    for _ in range(layers // 2):
        x = builder.conv(builder.depthwise(x, 3, 1, "same"), 76, 1, activation="relu")
    return write_model(builder.graph(builder.softmax(builder.dense(builder.mean(x), 4))))


def _sensor_network() -> bytes:
    builder = Builder(0)
    return write_model(builder.graph(builder.dense(builder.dense(builder.input((1, 50, 3), "int8"), 16), 2)))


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
