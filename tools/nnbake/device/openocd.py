"""Reading and programming a chip through OpenOCD."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nnbake.boards import Board
from nnbake.device.probes import NO_PERMISSION, NO_PROBE, V3PWR, FlashFailed, NoAnswer, kind_of

TIMEOUT_SECONDS = 180  # erasing and writing all of an H743's 2 MiB takes under a minute

_NO_CHIP = "the probe works, but no chip answers it: check the board's power and its SWD jumpers"
_NO_SERIAL = "no probe has that serial number: `nnbake boards` lists them"
_UNDER_RESET = "reset_config srst_only srst_nogate connect_assert_srst"
_EXPLANATIONS = {  # the first that matches wins: the later ones are printed as a consequence of the earlier
    "LIBUSB_ERROR_ACCESS|LIBUSB_ERROR_NOT_SUPPORTED": NO_PERMISSION,
    "LIBUSB_ERROR_BUSY|claim interface failed": "the probe is in use: close the debugger or IDE that holds it",
    "No device matches the serial string": _NO_SERIAL,
    "Error: open failed": NO_PROBE,
    "init mode failed|scan chain interrogation failed": _NO_CHIP,
    "Can't find .*cfg": "OpenOCD does not have the configuration that the board file names under probe.openocd",
    'invalid command name "(read_memory|adapter)"|invalid subcommand "serial': "OpenOCD 0.12 or later is needed",
    r"\*\* Verify Failed": "the flash differs from the image after programming",
}


class OpenOcd:
    name = "OpenOCD"
    how_to_install = "install OpenOCD 0.12 or later (apt install openocd, brew install open-ocd)"

    def __init__(self, board: Board, serial: str | None, under_reset: bool = False) -> None:
        self.board, self.serial, self.under_reset = board, serial, under_reset

    @staticmethod
    def installed() -> bool:
        return shutil.which("openocd") is not None

    def read_words(self, addresses: Sequence[int]) -> dict[int, int]:
        """Return the words that can be read, by their addresses. The chip is left running."""
        reads = [f'catch {{echo "word {address} [read_memory {address} 32 1]"}}' for address in addresses]
        commands = ["read_memory 0xE000ED00 32 1", *reads]  # CPUID: fails if no core answers
        if self.under_reset:
            # The buses work only once the reset is released. When the chip runs again, it may fall silent at once.
            commands = ["reset halt", *commands, "poll off", "catch {reset run}"]
        log = self._run(["init", *commands])
        return {int(address): int(word, 0) for address, word in re.findall(r"^word (\d+) (\w+)", log, re.MULTILINE)}

    def program(self, elf: Path) -> None:
        self._run(["program image.elf verify reset"], elf)

    def _run(self, commands: Sequence[str], elf: Path | None = None) -> str:
        # Any debug port id is let through, so that a wrong chip can be named by its own id.
        before = ["set CPUTAPID 0", "gdb_port disabled", "tcl_port disabled", "telnet_port disabled"]
        choice = ["adapter serial " + re.sub(r"\W", r"\\\g<0>", self.serial)] if self.serial else []
        choice += [_UNDER_RESET] if self.under_reset else []
        words = ["openocd", "-s", str(self.board.path.parent), *_as_options(before), *configuration(self.board)]
        words += _as_options([*choice, *commands, "shutdown"])
        with tempfile.TemporaryDirectory(prefix="nnbake-") as folder:
            if elf:  # under a name that needs no quoting in Tcl
                shutil.copyfile(elf, Path(folder, "image.elf"))
            try:
                done = subprocess.run(
                    words, cwd=folder, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
                )
            except subprocess.TimeoutExpired:
                raise FlashFailed(f"OpenOCD did not finish in {TIMEOUT_SECONDS} s: plug the board in again") from None
        log = done.stdout + done.stderr
        if done.returncode:
            raise failure_in(log, kind_of(self.serial))
        return log


def configuration(board: Board) -> list[str]:
    """Return the options that name the adapter and the target. OpenOCD's files for bare chips name no adapter."""
    adapter = ["-f", "interface/stlink.cfg"] if board.probe.openocd.startswith("target/stm32") else []
    return [*adapter, "-f", board.probe.openocd]


def failure_in(log: str, probe_kind: str | None = None) -> FlashFailed:
    explanation = next((text for pattern, text in _EXPLANATIONS.items() if re.search(pattern, log)), None)
    if explanation is None:  # a chip that sleeps makes whichever step comes next fail, in words of its own
        return NoAnswer("\n  ".join(["OpenOCD failed:", *log.strip().splitlines()[-12:]]))
    if explanation in (NO_PROBE, _NO_SERIAL) and probe_kind == V3PWR:
        return FlashFailed(f"OpenOCD 0.12 does not know the {V3PWR}: use pyOCD (pip install pyocd), or a later OpenOCD")
    return NoAnswer(explanation) if explanation == _NO_CHIP else FlashFailed(explanation)


def _as_options(commands: Sequence[str]) -> list[str]:
    return [word for command in commands for word in ("-c", command)]
