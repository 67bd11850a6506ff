"""Reaching a board and its models from Python. See docs/hardware-in-the-loop.md."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from nnbake.apps import build_firmware
from nnbake.boards import Board, Hardware, load_board
from nnbake.common.errors import BadInput
from nnbake.common.targets import Size
from nnbake.compiler import Options
from nnbake.device.arena import Arena
from nnbake.device.failures import Refused, StaleFirmware
from nnbake.device.link import MAX_WORK_SECONDS, Link
from nnbake.device.model import Model, StreamedModel
from nnbake.device.origin import compile_again, origin_of
from nnbake.device.paced_link import PacedLink
from nnbake.device.ports import NO_RUNNER, VIRTUAL, Connection, open_own_firmware, open_port, open_serial
from nnbake.device.stand_in import board_to_run_on
from nnbake.importers import load_model
from nnbake.runner import file_digest, read_descriptions

# With no heartbeat, a run is given the time that it would take at this rate: that of a small core with no FPU.
SLOWEST_ESTIMATED_CYCLES_A_SECOND = 200_000


@contextmanager
def deploy(
    models: Path | str | Sequence[Path | str],
    board: Hardware | Path | str | None = None,
    port: str = VIRTUAL,
    *,
    core: str | None = None,
    ram: Size = None,
    flash: Size = None,
    optimize: str = "speed",
    state: str = "auto",
    channels_last: bool = False,
    hop: int | None = None,
    baud: int | None = None,
) -> Iterator[Device]:
    """Build the runner around the models, and boot it on a virtual board or flash it to a real one.

    With a real port and no board, nothing is flashed, and the user's own firmware must hold the models already.
    """
    paths = [models] if isinstance(models, Path | str) else models
    chosen = board_to_run_on(board, core, port, baud)
    if chosen is None:
        asked = Options.asked(optimize, state, ram, flash, channels_last, hop)
        with connect(None, port, baud=baud) as device:
            for path in paths:
                held = device.model(path)
                if core or asked != Options():
                    origin = origin_of(held.description)
                    compile_again(load_model(path, origin.options.channels_last), origin, core, asked)
            yield device
        return
    image = build_firmware(
        chosen, paths, optimize=optimize, state=state, ram=ram, flash=flash, channels_last=channels_last, hop=hop
    )
    with open_port(image, port) as connection:
        yield Device(connection)


@contextmanager
def connect(
    board: Board | Path | str | None = None, port: str = "auto", *, baud: int | None = None
) -> Iterator[Device]:
    """Use whichever models a real board already holds. With no board, they are inside the user's own firmware."""
    if port == VIRTUAL:
        raise BadInput("a virtual board starts empty: use deploy() to put models on one")
    if not board:
        with open_own_firmware(port, baud) as connection:
            yield Device(connection)
        return
    with open_serial(load_board(board), port, baud) as line:
        link = Link(line)
        yield Device(Connection(link, link.hello()))


class Device:
    """A board that runs the runner firmware. Only one thread may use it at a time."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.identity = connection.identity
        self.counts = connection.counts
        arena = Arena(connection)
        self.runner = arena.runner
        try:
            descriptions = read_descriptions(self.runner.describe())
        except Refused:
            raise StaleFirmware(NO_RUNNER) from None
        except ValueError:
            raise StaleFirmware("the board's runner is from another version of nnbake: flash it again") from None
        if isinstance(connection.link, PacedLink):
            slowest = max((about.origin.cycles for about in descriptions if about.origin), default=0)
            connection.link.patience += min(slowest / SLOWEST_ESTIMATED_CYCLES_A_SECOND, MAX_WORK_SECONDS)
        self.models = {
            about.name: (StreamedModel if about.stream else Model)(arena, number, about)
            for number, about in enumerate(descriptions)
        }

    def model(self, path: Path | str) -> Model:
        """The model that was built from this very file."""
        digest = file_digest(Path(path))
        for model in self.models.values():
            if model.digest == digest:
                return model
        advice = "generate it with --runner, and flash that" if self.connection.platform else "flash it"
        raise StaleFirmware(f"the board holds {', '.join(self.models)}, but not {path} as it is now: {advice}")
