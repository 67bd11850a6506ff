"""The ST-LINK probes on this computer, found through their virtual COM ports."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from serial.tools import list_ports

from nnbake.common.errors import CheckFailed

ST_VENDOR = 0x0483
V3PWR = "STLINK-V3PWR"
KINDS = {  # by USB product id
    **dict.fromkeys((0x374B, 0x3752), "ST-LINK/V2-1"),
    **dict.fromkeys((0x374E, 0x374F, 0x3753, 0x3754), "STLINK-V3"),
    0x3757: V3PWR,
}

NO_PROBE = (
    "no probe found: plug in the board's ST-LINK USB connector, with a cable that carries data. "
    "Without a board, use the port 'virtual'."
)
NO_PERMISSION = (
    "no permission to use the probe. On Linux, put the line\n"
    f'  SUBSYSTEM=="usb", ATTR{{idVendor}}=="{ST_VENDOR:04x}", TAG+="uaccess", GROUP="dialout"\n'
    "in /etc/udev/rules.d/60-stlink.rules and plug the board in again. On Windows, install ST's ST-LINK USB driver."
)


class FlashFailed(CheckFailed):
    """The board could not be programmed."""


class NoAnswer(FlashFailed):
    """The probe works, and the chip did not answer it as it should. Its firmware may have put it to sleep."""


@dataclass(frozen=True)
class Probe:
    kind: str
    serial: str
    port: str

    def __str__(self) -> str:
        return f"{self.kind} {self.serial} on {self.port}"


def find_probes() -> list[Probe]:
    probes: dict[str, Probe] = {}
    for port in sorted(list_ports.comports()):
        if port.vid == ST_VENDOR and port.pid in KINDS:  # of a probe's two ports, the first leads to the chip
            probe = Probe(KINDS[port.pid], port.serial_number or "", port.device)
            probes.setdefault(probe.serial or probe.port, probe)
    return list(probes.values())


def find_port(port: str) -> str:
    """The serial device meant by "auto", by a device's name, or by a probe's serial number or the end of one."""
    probes = find_probes()
    if port == "auto":
        if not probes:
            raise FlashFailed(NO_PROBE)
        return _only(probes).port
    device = _callout_device(port)
    if Path(device).is_char_device() or any(device.upper() == known.device.upper() for known in list_ports.comports()):
        return device
    if matching := [probe for probe in probes if port and probe.serial.upper().endswith(port.upper())]:
        return _only(matching).port
    raise FlashFailed(f"'{port}' is neither a serial device nor the serial number of a probe. {_listed(probes)}")


def serial_behind(device: str) -> str | None:
    """Return the serial number of the probe on `device`, or None if the board file's configuration must find one."""
    probes = find_probes()
    wanted = os.path.normcase(Path(_callout_device(device)).resolve())
    for probe in probes:
        if os.path.normcase(Path(probe.port).resolve()) == wanted:
            return probe.serial or _only(probes).serial or None
    if probes:  # the tools would take the first they see, and overwrite a board that was not asked for
        raise FlashFailed(
            f"{device} belongs to no probe, so it is unclear which board to program. Name the probe's serial number "
            f"with `nnbake flash --probe` or in NNBAKE_PROBE. {_listed(probes)}"
        )
    return None


def kind_of(serial: str | None) -> str | None:
    """What the attached probe with that serial number is, if there is one."""
    return next((probe.kind for probe in find_probes() if probe.serial == serial), None)


def _callout_device(device: str) -> str:
    """macOS gives each port two names, /dev/tty.NAME and /dev/cu.NAME, and pyserial lists only the second."""
    callout = re.sub(r"^/dev/tty\.", "/dev/cu.", str(Path(device).resolve()))
    listed = callout.startswith("/dev/cu.") and any(callout == known.device for known in list_ports.comports())
    return callout if listed else device


def _only(probes: list[Probe]) -> Probe:
    if len(probes) > 1:
        raise FlashFailed(f"there are several probes: give one's serial number as the port. {_listed(probes)}")
    return probes[0]


def _listed(probes: list[Probe]) -> str:
    return "\n  ".join(["Attached:", *map(str, probes)]) if probes else "No probe is attached."
