"""What the page works with: the boards and models on offer, the connection, and the uploads under way."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from serial.tools.list_ports import comports
from werkzeug.datastructures import FileStorage

from nnbake import device
from nnbake.boards import BareCore, Board, Hardware, board_names, load_board
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.model_parts import weight_files
from nnbake.common.paths import MODELS
from nnbake.common.targets import CORES, Size
from nnbake.device.ports import VIRTUAL
from nnbake.device.stand_in import board_to_run_on
from nnbake.gui.backlog import Backlog
from nnbake.gui.batch import Hints
from nnbake.gui.job import Job
from nnbake.gui.messages import explain
from nnbake.gui.network import Network
from nnbake.gui.results import Setup
from nnbake.gui.sources import Reader
from nnbake.gui.uploads import unpacked
from nnbake.importers import load_model
from nnbake.runner import file_digest

BAUD_RATES = (9600, 57_600, 115_200, 230_400, 460_800, 921_600, 2_000_000)
OWN_FIRMWARE = "own firmware"  # stands among the boards' names, and has no board file


@dataclass(frozen=True)
class Choice:
    board: str
    port: str
    models: tuple[str, ...]  # their digests
    baud: int | None = None  # None: the board file's, or the usual rate of the user's own firmware
    flash: bool = False  # a real board keeps the models it has unless asked
    ram_limit: str = ""  # as it was typed
    flash_limit: str = ""


class Station:
    """The page's state. Only one thread may use it at a time."""

    def __init__(
        self,
        models: Sequence[Path],
        board: Hardware | None,
        port: str,
        captures: Path,
        ram: Size = None,
        flash: Size = None,
        channels_last: bool = False,
        baud: int | None = None,
    ) -> None:
        self.channels_last = channels_last
        for path in models:
            load_model(path, self.channels_last)
        first = board.code_for if isinstance(board, BareCore) else board.name if board else OWN_FIRMWARE
        self.boards: dict[str, Hardware] = {name: load_board(name) for name in board_names()}
        self.boards |= {first: board} if board else {}
        self.baud_rates = sorted({*BAUD_RATES, baud} if baud else BAUD_RATES)
        self.boards |= {core: BareCore(core) for core in CORES if core not in self.boards}
        self.files = {file_digest(path): path for path in (*models, *sorted(MODELS.glob("*.tflite")))}
        ticked = tuple(map(file_digest, models)) or tuple(self.files)
        self.choice = Choice(first, port, ticked, baud, ram_limit=str(ram or ""), flash_limit=str(flash or ""))
        self.own_port, self.captures = port, captures
        self.device: device.Device | None = None
        self.lost: str | None = None  # why the connection ended, unless the user ended it
        self.networks: dict[str, Network] = {}  # on the board
        self.network: Network | None = None
        self.setup: Setup | None = None  # of the last connection
        self.backlog = Backlog()
        self._seen: dict[str, Network] = {}
        self._connection, self._uploads = ExitStack(), ExitStack()

    @property
    def board(self) -> Hardware | None:
        return self.boards.get(self.choice.board)

    @property
    def other_chip(self) -> str | None:
        """The chip that the board reports, if it is not that of the chosen type. An id of 0 means no report."""
        reported = self.device.identity.device_id if self.device else 0
        if not isinstance(self.board, Board) or reported in (0, self.board.device_id):
            return None
        alike = {each.chip for each in self.boards.values() if isinstance(each, Board) and each.device_id == reported}
        return " or ".join(sorted(alike)) or f"STM32 with device ID {reported:#05x}"

    @property
    def ports(self) -> dict[str, str]:
        """The ports' descriptions, by name. The page may open these and no other device."""
        ports = {VIRTUAL: "Virtual board", "auto": "The attached board"}
        ports |= {port.device: str(port) for port in sorted(comports()) if port.vid}
        return ports | {name: ports.get(name, name) for name in (self.own_port, self.choice.port)}

    def choose(self, choice: Choice) -> None:
        known = choice.board in (*self.boards, OWN_FIRMWARE) and choice.port in self.ports
        known = known and choice.baud in (None, *self.baud_rates)
        if not known or not set(choice.models) <= set(self.files):
            raise BadInput("that board, port, baud rate or model is not on offer")
        self.disconnect()
        self.choice = choice

    def add_models(self, files: Sequence[FileStorage]) -> None:
        uploaded = set(self._uploads.enter_context(unpacked(files)).iterdir())
        paths = sorted(uploaded.difference(*map(weight_files, uploaded)))
        for path in paths:
            load_model(path, self.channels_last)
        added = {file_digest(path): path for path in paths}
        self.files |= added
        self.choice = replace(self.choice, models=tuple(dict.fromkeys([*self.choice.models, *added])))

    def connect(self) -> None:
        self.disconnect()
        if self.setup:  # Earlier emulators hold megabytes in cycles, and Python's collector counts only objects.
            gc.collect()
        choice = self.choice
        if self.board is None and (choice.port == VIRTUAL or choice.flash):
            raise BadInput("your own firmware needs a real port, and nnbake cannot flash it")
        board = board_to_run_on(self.board, None, choice.port)
        if isinstance(board, Board) and choice.baud:
            board = board.model_copy(update={"uart": board.uart.model_copy(update={"baud": choice.baud})})
        if isinstance(board, BareCore) or choice.port == VIRTUAL or choice.flash:
            models = [self.files[digest] for digest in choice.models]
            opened = device.deploy(
                models,
                board,
                choice.port,
                ram=choice.ram_limit or None,
                flash=choice.flash_limit or None,
                channels_last=self.channels_last,
            )
        else:
            opened = device.connect(board, choice.port, baud=choice.baud)
        with ExitStack() as stack:
            found = stack.enter_context(opened)
            networks = [network for model in found.models.values() for network in self._networks_of(model)]
            self.device, self._connection, self.lost = found, stack.pop_all(), None
        name = self.other_chip or (self.board.name if self.board else OWN_FIRMWARE)
        self.setup = Setup(f"{name} ({found.connection.port})", found.identity.build_id, found.counts)
        self.networks = {network.key: network for network in networks}
        self._seen |= self.networks
        self.network = self.networks.get(self.network.key if self.network else "", networks[0])

    def _networks_of(self, model: device.Model) -> Iterator[Network]:
        path = self.files.get(model.digest)
        unchanged = path and path.is_file() and file_digest(path) == model.digest
        origin = model.description.origin
        channels_last = origin.options.channels_last if origin else self.channels_last
        for network in Network.each_of(model, load_model(path, channels_last) if path and unchanged else None):
            if earlier := self._seen.get(network.key):
                yield replace(network, results=earlier.results, view=earlier.view, names=earlier.names or network.names)
            else:
                yield network

    def disconnect(self, reason: str = "the board was disconnected") -> None:
        self.backlog.stop(reason)
        self.device, self.networks = None, {}
        self._connection.close()

    def close(self) -> None:
        self.disconnect()
        self._uploads.close()
        for network in self._seen.values():
            network.results.inputs.close()

    def select(self, key: str) -> None:
        if key not in self.networks:
            raise BadInput("the board does not list that network")
        self.network = self.networks[key]

    def start(self, reader: Reader, files: Sequence[FileStorage], hints: Hints) -> None:
        if self.device is None or self.network is None or self.setup is None:
            raise BadInput("connect a board first")
        with self._using_the_board():
            self.backlog.add(Job(self.network, self.setup, reader, files, hints))

    def step(self) -> None:
        with self._using_the_board():
            self.backlog.step()

    def stop(self) -> None:
        self.backlog.stop("you pressed Stop")

    def check_cable(self) -> None:
        """Notice an unplugged board. Nothing is sent: asking an unplugged port what it holds is enough to fail."""
        if self.device:
            try:
                _ = self.device.connection.link.port.in_waiting  # type: ignore[attr-defined]
            except OSError:
                self._lose(f"{self.device.connection.port} is gone: the board was unplugged")

    @contextmanager
    def _using_the_board(self) -> Iterator[None]:
        try:
            yield
        except CheckFailed as failure:
            self._lose(explain(failure))

    def _lose(self, reason: str) -> None:
        self.disconnect("the connection was lost")
        self.lost = reason
