"""Reading and programming a chip through pyOCD, which is optional and so imported on use."""

import importlib.util
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nnbake.boards import Board
from nnbake.common.elf import flash_contents
from nnbake.device.probes import NO_PERMISSION, NO_PROBE, FlashFailed, NoAnswer, kind_of

# pyOCD logs errors that a second try overcomes, and raises those that matter. Without a handler, all are printed.
logging.getLogger("pyocd").addHandler(logging.NullHandler())


class PyOcd:
    name = "pyOCD"
    how_to_install = "install pyOCD (pip install pyocd)"

    def __init__(self, board: Board, serial: str | None, under_reset: bool = False) -> None:
        if board.probe.pyocd is None:
            raise FlashFailed(f"{board.path} names no pyOCD target: add probe.pyocd, or use OpenOCD")
        self.target, self.serial, self.under_reset = board.probe.pyocd, serial, under_reset

    @staticmethod
    def installed() -> bool:
        return importlib.util.find_spec("pyocd") is not None

    def read_words(self, addresses: Sequence[int]) -> dict[int, int]:
        """Return the words that can be read, by their addresses. The chip is left running."""
        from pyocd.core.exceptions import TransferError

        words = {}
        with self._session("cortex_m", "attach") as session:  # the generic target suits a wrong chip too
            for address in addresses:
                with suppress(TransferError):
                    words[address] = session.target.read32(address)
        return words

    def program(self, elf: Path) -> None:
        from pyocd.flash.file_programmer import FileProgrammer

        with self._session(self.target, "halt") as session:
            session.target.reset_and_halt()
            FileProgrammer(session, progress=lambda done: None).program(str(elf), "elf")
            for address, data in flash_contents(elf):  # pyOCD itself does not read back
                if bytes(session.target.read_memory_block8(address, len(data))) != data:
                    raise FlashFailed("the flash differs from the image after programming")
            session.target.reset()

    @contextmanager
    def _session(self, target: str, mode: str) -> Iterator[Any]:
        from pyocd.core import exceptions
        from pyocd.core.session import Session
        from pyocd.probe.aggregator import DebugProbeAggregator

        if self.under_reset:
            mode = "under-reset"  # pyOCD halts the core as it leaves the reset, and resumes it when the session ends
        try:
            probes = DebugProbeAggregator.get_all_connected_probes(self.serial)
            if len(probes) > 1:
                raise FlashFailed("pyOCD sees several probes: name one with `nnbake flash --probe` or in NNBAKE_PROBE")
            if not probes:  # it passes over those that it may not open
                raise FlashFailed(NO_PERMISSION if kind_of(self.serial) else NO_PROBE)
            with Session(probes[0], target_override=target, connect_mode=mode, no_config=True) as session:
                yield session
        except exceptions.TargetSupportError:
            raise FlashFailed(f"pyOCD does not know {target}: run `pyocd pack install {target}`") from None
        except exceptions.Error as error:
            raise NoAnswer(f"pyOCD failed: {error}") from None
