"""From a port's name, "virtual", "auto" or a device, to a link with a board on it."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import serial
from serial.tools import list_ports

from nnbake.boards import BareCore, Board
from nnbake.build import Image
from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting
from nnbake.device import probes, programming
from nnbake.device.failures import LinkError, PortBusy, Refused, StaleFirmware, Unplugged
from nnbake.device.link import SILENCE_SECONDS, Identity, Link
from nnbake.device.paced_link import PacedLink
from nnbake.device.platform import Platform
from nnbake.device.runner import Runner

if TYPE_CHECKING:
    from nnbake.virtual import BareRunner, VirtualBoard

VIRTUAL = "virtual"
OWN_FIRMWARE_BAUD = 115_200  # unless the user gives another
NO_RUNNER = "the board runs another nnbake application than the runner: flash a model"


@dataclass(frozen=True)
class Connection:
    link: Link
    identity: Identity
    virtual: VirtualBoard | BareRunner | None = None
    platform: Platform | None = None  # what the user's own firmware says of itself

    @property
    def port(self) -> str:
        return VIRTUAL if self.virtual else str(self.link.port.name)

    @property
    def counts(self) -> str:
        """What the board's cycle counter counts: "cycles", "modelled cycles" or "instructions".

        The timer of a user's own firmware may also count "microseconds", other "ticks", or "nothing".
        """
        if self.platform:
            return self.platform.counts
        if self.virtual is None:
            return "cycles"
        return "modelled cycles" if self.virtual.counts == "cycles" else self.virtual.counts

    def milliseconds(self, counted: int | None) -> float | None:
        """Turn a count into time, or into None where it says nothing of time."""
        rate = self.platform.ticks_per_second if self.platform else self.identity.clock_hz
        if counted is None or not rate or self.counts in ("instructions", "nothing"):
            return None
        return 1000 * counted / rate


@contextmanager
def open_port(image: Image, port: str = VIRTUAL, program: bool = True) -> Iterator[Connection]:
    """Connect to a board that runs `image`. A real one is flashed unless it already does, or `program` is false."""
    if port == VIRTUAL:
        from nnbake.virtual import BareRunner, VirtualBoard  # A real board needs no emulator.

        if isinstance(image.hardware, BareCore):
            with BareRunner(image.hardware, image.elf) as bare:
                yield _running(image, Link(bare), bare)
            return
        virtual = VirtualBoard(image.board, image.elf)
        with virtual.serial(baudrate=image.board.uart.baud) as line:
            yield _running(image, Link(line), virtual)
        return
    with open_serial(image.board, port) as line:
        link = Link(line)
        try:
            connection = _running(image, link)
        except LinkError as error:
            if not program or isinstance(error, Unplugged):
                raise
            programming.program(image, str(line.name))
            line.reset_input_buffer()
            connection = _running(image, Link(line))
        yield connection


@contextmanager
def open_own_firmware(port: str, baud: int | None = None) -> Iterator[Connection]:
    """Connect to the runner inside the user's own firmware. Nothing is flashed."""
    if port == "auto" and not probes.find_probes():
        attached = ", ".join(str(known) for known in sorted(list_ports.comports()) if known.vid) or "none"
        raise Unplugged(
            f"'auto' finds only an ST-LINK, so give your board's serial device. USB serial ports: {attached}"
        )
    with _open_device(port, baud or OWN_FIRMWARE_BAUD) as line:
        link = PacedLink(line)
        with waiting("Waiting for the firmware"):
            identity = link.hello()
        try:
            platform = Platform.of(Runner(link).platform(), identity.clock_hz)
        except Refused:
            raise StaleFirmware(NO_RUNNER) from None
        yield Connection(link, replace(identity, clock_hz=platform.clock_hz), platform=platform)


def confirm(image: Image, port: str) -> Identity:
    """Check over the UART that the board runs `image`."""
    with open_port(image, port, program=False) as connection:
        return connection.identity


def open_serial(board: Board, port: str, baud: int | None = None) -> serial.Serial:
    return _open_device(port, baud or board.uart.baud)


def _open_device(port: str, baud: int) -> serial.Serial:
    device = probes.find_port(port)
    try:
        return serial.Serial(device, baud, write_timeout=SILENCE_SECONDS, exclusive=True)
    except serial.SerialException as error:
        # Windows gives no error number, and denies access only to a port in use.
        if error.errno in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
            raise PortBusy(f"{device} is in use: close the terminal or other program that holds it") from error
        if error.errno == errno.EACCES:
            raise LinkError(f"no permission to open {device}: join the group that owns it (dialout or uucp)") from error
        cause = os.strerror(error.errno) if error.errno else "it is not a serial port, or is not attached"
        raise Unplugged(f"cannot open {device}: {cause}") from error
    except (ValueError, OverflowError) as error:
        raise BadInput(f"{device} cannot run at {baud} baud") from error


def _running(image: Image, link: Link, virtual: VirtualBoard | BareRunner | None = None) -> Connection:
    identity = link.hello()
    if identity.build_id != image.build_id:
        raise StaleFirmware(f"the board runs build {identity.build_id} and not {image.build_id}: flash it")
    return Connection(link, identity, virtual)
