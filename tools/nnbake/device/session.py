"""One model on a device, with all that `validate` and `bench` must know of its code.

Either nnbake builds the firmware and puts it there, or the model is there already, inside the user's own firmware.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nnbake import tflite
from nnbake.apps import runner
from nnbake.boards import Hardware
from nnbake.build import Image, build_image
from nnbake.common.progress import waiting
from nnbake.compiler.result import Compiled, Options
from nnbake.device.api import Device
from nnbake.device.model import Model
from nnbake.device.origin import compile_again, origin_of
from nnbake.device.ports import open_own_firmware, open_port
from nnbake.device.setting import Setting
from nnbake.importers import load_model
from nnbake.ir import Graph


@dataclass(frozen=True)
class Session:
    device: Device
    model: Model
    graph: Graph  # of the model's file
    compiled: Compiled
    setting: Setting
    image: Image | None  # None in the user's own firmware


@contextmanager
def install(
    path: Path, loaded: tflite.Model, board: Hardware, port: str, options: Options, program: bool = True
) -> Iterator[Session]:
    """Build the runner around the model, and boot it on a virtual board or flash it to a real one."""
    with waiting("Building"):
        image = build_image(board, runner.plan_loaded(board, [path], [loaded], options))
    with open_port(image, port, program) as connection:
        device, setting = Device(connection), Setting.of(path, image, connection)
        yield Session(device, device.model(path), loaded.graph, image.app.models[0], setting, image)


@contextmanager
def join(path: Path, port: str, baud: int | None, core: str | None, asked: Options) -> Iterator[Session]:
    """Find the model in the user's own firmware, which says how it was generated. Nothing is flashed."""
    loaded = load_model(path, asked.channels_last)
    with open_own_firmware(port, baud) as connection:
        device = Device(connection)
        model = device.model(path)
        origin = origin_of(model.description)
        if origin.options.channels_last and not asked.channels_last:
            loaded = load_model(path, channels_last=True)
        compiled = compile_again(loaded, origin, core, asked)
        setting = Setting.of_own_firmware(path, compiled, origin.options, connection)
        yield Session(device, model, loaded.graph, compiled, setting, None)
