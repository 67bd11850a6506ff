"""The `on_board` fixture, and pytest's --board, --core, --ram, --flash, --hop, --port and --baud.

See docs/hardware-in-the-loop.md. pytest loads this for every project in the environment, so the rest of nnbake is
imported only when used.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from nnbake.common.errors import BadInput
from nnbake.common.targets import HELP, Size, parse_hop, parse_size

if TYPE_CHECKING:
    from nnbake.boards import Hardware
    from nnbake.device import Bench, Device, Model, Validation

_BOARD = pytest.StashKey["Hardware | None"]()
_LIMITS = pytest.StashKey[dict[str, int | None]]()


class UnexercisedWarning(UserWarning):
    """`on_board.validate` found no mismatch, but its inputs left some layers untested."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("nnbake")
    group.addoption(
        "--board", dest="nnbake_board", metavar="NAME|FILE", help="the board to test on (default: a virtual cloudjam)"
    )
    for name, metavar in (("core", "CORE"), ("ram", "SIZE"), ("flash", "SIZE"), ("hop", "N")):
        group.addoption(f"--{name}", dest=f"nnbake_{name}", metavar=metavar, help=HELP[name])
    group.addoption(
        "--port",
        dest="nnbake_port",
        metavar="PORT",
        default="virtual",
        help="virtual (the default), auto, or a serial device; with no --board, your own firmware is on it",
    )
    group.addoption(
        "--baud", dest="nnbake_baud", metavar="RATE", type=int, help="the rate of your own firmware (default: 115200)"
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.option.nnbake_port != "virtual" and getattr(config.option, "numprocesses", None):
        raise pytest.UsageError("a real board takes one test at a time: leave out -n")
    option = config.option
    sizes = {"ram": option.nnbake_ram, "flash": option.nnbake_flash}
    try:
        config.stash[_LIMITS] = {name: parse_size(size) for name, size in sizes.items() if size is not None}
        if option.nnbake_hop is not None:
            config.stash[_LIMITS]["hop"] = parse_hop(option.nnbake_hop)
        if option.nnbake_board or option.nnbake_core or option.nnbake_port != "virtual" or option.nnbake_baud:
            from nnbake.device.stand_in import board_to_run_on

            config.stash[_BOARD] = board_to_run_on(
                option.nnbake_board, option.nnbake_core, option.nnbake_port, option.nnbake_baud
            )
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None


def pytest_report_header(config: pytest.Config) -> list[str]:
    board = config.stash.get(_BOARD, None)
    words = [f"board {board.name}", f"port {config.option.nnbake_port}"] if board else []
    if not board and _BOARD in config.stash:
        words = [f"your own firmware, port {config.option.nnbake_port}"]
    if board and board.target().core != board.core:
        words.append(f"running the C for {board.target().core}")
    for name, size in config.stash[_LIMITS].items():
        words.append(f"a hop of {size:,}" if name == "hop" else f"{name} within {size:,} bytes")
    return [f"nnbake: {', '.join(words)}"] if words else []


class OnBoard:
    """The board that the command line chose. Each call replaces what the one before put on it.

    The command line's limits and hop apply to every call, unless the call gives its own. `board` is None for the user's
    own firmware, which is never replaced: it must hold the models that a call names.
    """

    def __init__(self, board: Hardware | None, port: str, **limits: Size) -> None:
        self.board, self.port = board, port
        self._limits: dict[str, Any] = limits
        self._open = ExitStack()

    def deploy(self, *models: Path | str, **options: Any) -> Device:
        from nnbake.device import deploy

        self.close()
        return self._open.enter_context(deploy(models, self.board, self.port, **self._limits | options))

    def load(self, model: Path | str, **options: Any) -> Model:
        return self.deploy(model, **options).model(model)

    def validate(self, model: Path | str, **options: Any) -> Validation:
        """Fail the test on a mismatch, and warn of layers that were not exercised."""
        from nnbake.device import validate
        from nnbake.report.verdict import gaps

        __tracebackhide__ = True
        self.close()
        result = validate(model, self.board, self.port, **self._limits | options)
        if result.failure:
            pytest.fail(str(result.failure))
        for gap in gaps(result):
            warnings.warn(f"{result.setting.model}: {gap}", UnexercisedWarning, stacklevel=2)
        return result

    def bench(self, model: Path | str, **options: Any) -> Bench:
        from nnbake.device import bench

        self.close()
        return bench(model, self.board, self.port, **self._limits | options)

    def close(self) -> None:
        self._open.close()


@pytest.fixture
def on_board(pytestconfig: pytest.Config) -> Iterator[OnBoard]:
    """nnbake's board under test, with load(model), deploy(*models), validate(model) and bench(model)."""
    from nnbake.boards import load_board

    option, stash = pytestconfig.option, pytestconfig.stash
    board = stash[_BOARD] if _BOARD in stash else load_board("cloudjam")
    of_own_firmware = {} if board else {"core": option.nnbake_core, "baud": option.nnbake_baud}
    fixture = OnBoard(board, option.nnbake_port, **stash[_LIMITS], **of_own_firmware)
    yield fixture
    fixture.close()
