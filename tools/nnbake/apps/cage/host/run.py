"""What `nnbake cage` does: build the cage application, run it on some frames, and keep the verdicts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from nnbake import reference
from nnbake.apps import build_firmware
from nnbake.apps.cage import scenes
from nnbake.apps.cage.cascade import load_cascade
from nnbake.boards import Board
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.files import replacing
from nnbake.common.outputs import OutputFolder
from nnbake.common.progress import track
from nnbake.common.targets import Size as ByteSize
from nnbake.data.image_export import save_frame
from nnbake.data.images import read_frames
from nnbake.data.pixels import Size, as_frame
from nnbake.device.cage import CageMonitor, Verdict
from nnbake.device.ports import VIRTUAL, open_port
from nnbake.device.setting import Setting
from nnbake.virtual import VirtualBoard
from nnbake.virtual.parts.dcmi import attach_camera

_UNSEEN = 1  # The shipped models were not trained on the scenes of this seed.


@dataclass(frozen=True)
class CageRun:
    setting: Setting
    arena: int
    verdicts: list[Verdict]

    def as_dict(self) -> dict[str, Any]:
        return {"format": 1, "reference": reference.NAME, **asdict(self)}

    def check(self) -> None:
        if wrong := [verdict.name for verdict in self.verdicts if not verdict.exact]:
            raise CheckFailed(f"the board differs from {reference.NAME} on {len(wrong)} frames, first on {wrong[0]}")


def run_cage(
    board: Board,
    models: Sequence[Path] = (),
    port: str = VIRTUAL,
    *,
    data: Path | None = None,
    capture: int = 0,
    save: Path | None = None,
    optimize: str = "speed",
    ram: ByteSize = None,
    flash: ByteSize = None,
    program: bool = True,
    on_verdict: Callable[[Verdict], None] | None = None,
) -> CageRun:
    """Run the cascade on `capture` frames from the camera, else on those in `data`, else on four synthetic ones.

    A virtual board's camera sees synthetic scenes.
    """
    cascade = load_cascade(models)
    if capture and "camera" not in board.sensors:
        raise BadInput(f"{board.name} has no camera; send it frames with --data")
    frames = read_frames(data, cascade.frame) if data else _synthetic_frames(cascade.frame)
    if not capture:
        frames = chain([next(frames)], frames)  # so that the wrong folder is refused before a board is flashed

    image = build_firmware(
        board, [stage.path for stage in cascade.stages], "cage", optimize=optimize, ram=ram, flash=flash
    )
    verdicts = []
    with open_port(image, port, program) as connection:
        monitor = CageMonitor(connection.link, cascade)
        if capture and isinstance(connection.virtual, VirtualBoard):
            attach_camera(connection.virtual, (shot.render() for shot in scenes.shots(capture, _UNSEEN)))
        prefix = "synthetic" if connection.virtual else "camera"
        stream = _captured(monitor, capture, save, prefix) if capture else monitor.check(frames)
        for verdict in stream if on_verdict else track(stream, "Frames"):
            verdicts.append(verdict)
            if on_verdict:
                on_verdict(verdict)
        names = ", ".join(stage.path.name for stage in cascade.stages)
        setting = replace(Setting.of(cascade.stages[0].path, image, connection), model=names)
    return CageRun(setting, image.app.arena, verdicts)


def _synthetic_frames(size: Size) -> Iterator[tuple[str, np.ndarray]]:
    return ((shot.name, as_frame(shot.render(), size, shot.name)) for shot in scenes.shots(1, _UNSEEN))


def _captured(monitor: CageMonitor, count: int, folder: Path | None, prefix: str) -> Iterator[Verdict]:
    for _ in range(count):
        frame = monitor.capture()
        name = f"{prefix}-{datetime.now():%Y%m%d-%H%M%S-%f}.png"
        if folder:
            OutputFolder(folder).check([name])
            with replacing(folder / name) as scratch:
                save_frame(scratch, frame)
        yield monitor.classify(name, frame)
