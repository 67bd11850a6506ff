"""A chip's memories, pins and interrupts, from modm-devices, which derives them from ST's own data."""

from __future__ import annotations

import functools
import itertools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from nnbake.boards.families import DIES, FAMILIES, Die

USE_THE_RUNNER = (
    "For any other chip, `nnbake generate --runner` writes C that goes into your own firmware, and "
    "`--port DEVICE` with no --board then validates and times the model there"
)

FLASH_ORIGIN = 0x0800_0000
# A part number such as STM32L476RGT6 gives the series and line (L476), the pins, the size of flash and the package.
_FLASH_KIB = {"8": 64, "b": 128, "c": 256, "d": 384, "e": 512, "g": 1024, "h": 1536, "i": 2048}
_UP_TO_FLASH, _UP_TO_PACKAGE = 6, 7
_WITH_SMPS = re.compile(r"stm32h7([234]5|[45]7|55).*|stm32h7.*q")
_L47X = 0x415
_F413 = 0x463
# The blocks that are offered to the arena, best first, by modm's names. A bank that follows one of them joins it.
_BLOCK_NAMES = {
    "sram": "sram",
    "sram1": "sram",
    "ccm": "ccm",
    "dtcm": "dtcm",
    "d1_sram": "axi",
    "d2_sram1": "d2",
    "d3_sram": "sram4",
}


class Bank(NamedTuple):
    name: str
    origin: int
    size: int

    @property
    def end(self) -> int:
        return self.origin + self.size


class Memories(NamedTuple):
    flash: Bank  # as far as it goes without a gap
    ram: tuple[Bank, ...]  # the blocks for a board file, best first
    banks: tuple[Bank, ...]  # all of flash and RAM, with neighbours joined
    mirror: tuple[Bank, int] | None  # a bank that has two addresses, and its origin in `banks`

    def problem(self, used: Sequence[range]) -> str | None:
        spans = sorted(map(self._unmirrored, used), key=lambda span: span.start)
        for span in spans:
            if not any(bank.origin <= span.start and span.stop <= bank.end for bank in self.banks):
                return f"does not have all of {span.start:#010x} to {span.stop - 1:#010x}, which the image uses"
        for one, following in itertools.pairwise(spans):
            if following.start < one.stop:
                return f"has its RAM at {following.start:#010x} at a second address too, and the image uses both"
        return None

    def _unmirrored(self, span: range) -> range:
        """Move addresses in the mirrored bank to where `banks` has them."""
        if self.mirror:
            bank, origin = self.mirror
            if bank.origin <= span.start and span.stop <= bank.end:
                return range(span.start - bank.origin + origin, span.stop - bank.origin + origin)
        return span


@dataclass(frozen=True)
class Chip:
    """What is known of the chips that a part number may mean. It has every pin that any of them has."""

    family: str
    device_id: int
    die: Die | None  # None: the port cannot drive it
    memories: frozenset[Memories]  # several, if the name leaves the sizes open
    interrupts: Mapping[str, int]
    pins: frozenset[str]
    functions: Mapping[str, Mapping[str, int]]  # for a signal such as USART2_TX, each pin's alternate function
    part: str | None  # up to the letter for its package, if the name says enough

    def function(self, signal: str, pin: str) -> int | None:
        return self.functions.get(signal, {}).get(pin)

    @property
    def uarts(self) -> list[str]:
        """The UARTs that have a driver and reach the chip's pins."""
        return [name for name in FAMILIES[self.family].uarts if {f"{name}_TX", f"{name}_RX"} <= self.functions.keys()]

    def pins_of(self, uart: str) -> str:
        """Say in a sentence which pins a UART can use."""
        sends, receives = (" or ".join(self.functions[f"{uart}_{way}"]) for way in ("TX", "RX"))
        return f"{uart} sends on {sends}, and receives on {receives}."


def no_drivers_for(chip: str) -> str:
    return (
        f"nnbake has no drivers for the {chip}. It has them for every STM32L4 and F4, and for the STM32H723, H733, "
        f"H742, H743, H750, H753 and those H730 that have no SMPS. {USE_THE_RUNNER}"
    )


def family_of(name: str) -> str | None:
    family = "stm32" + name.lower().removeprefix("stm32")[:2]
    return family if family in FAMILIES else None


def find_chip(name: str, device_id: int | None = None) -> Chip:
    """Look up a part number, in which X stands for any letter. `device_id` settles what the name leaves open."""
    family, code = family_of(name), name.lower().removeprefix("stm32")
    if not family:
        raise ValueError(no_drivers_for(name))
    chips = _chips(family, code[:_UP_TO_PACKAGE]) or _chips(family, code[:_UP_TO_FLASH])
    if len(chips) == 1:
        return chips[0]
    if device_id is not None:
        for chip in chips or _chips(family, ""):
            if chip.device_id == device_id:
                return chip
    problem = "could be several chips" if chips else "is no chip that nnbake knows"
    raise ValueError(f"chip: {name} {problem}. Give the part number that is printed on it, such as STM32F446RE")


@functools.cache
def _chips(family: str, code: str) -> list[Chip]:
    """Return a Chip for each die among the part numbers that start with `code`."""
    by_die: dict[int, list[Any]] = {}
    for device in _matching(family, code):
        by_die.setdefault(_device_id(device), []).append(device)
    return [_described(family, device_id, devices) for device_id, devices in by_die.items()]


def _matching(family: str, code: str) -> list[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # It calls pkgutil.get_loader.
        import modm_devices

        parser = modm_devices.parser.DeviceParser()
    files = sorted(Path(modm_devices.__file__).with_name("resources").glob(f"devices/stm32/{family}-*.xml"))
    of_the_line = [file for file in files if code[2:4] in re.findall(r"[a-z\d]+", file.stem)]
    pattern = re.compile("stm32" + re.escape(code).replace("x", "."))
    devices = [device for file in of_the_line or files for device in parser.parse(str(file)).get_devices()]
    devices = [device for device in devices if pattern.match(device.partname) and not device.partname.endswith("@m4")]
    # A name that gives no line, such as STM32H7, is taken for one of those that have drivers.
    return [device for device in devices if of_the_line or not _WITH_SMPS.fullmatch(device.partname)]


def _elements(path: str, devices: Sequence[Any]) -> Iterator[Any]:
    """Yield the elements that apply to any of the devices. Building each one's whole tree would take far longer."""
    for file in dict.fromkeys(device.device_file for device in devices):
        identifiers = [device.identifier for device in devices if device.device_file is file]
        for element in file.rootnode.iterfind(f"device/{path}"):
            nested = (element, element.getparent())
            if any(all(file.is_valid(each, identifier) for each in nested) for identifier in identifiers):
                yield element


def _device_id(device: Any) -> int:
    return int(next(_elements("attribute-die", [device])).get("value").removeprefix("DIE"), 16)


def _described(family: str, device_id: int, devices: Sequence[Any]) -> Chip:
    def pin(gpio: Any) -> str:
        return f"P{gpio.get('port').upper()}{gpio.get('pin')}"

    functions: dict[str, dict[str, int]] = {}
    for driver in ("usart", "uart", "lpuart", "i2c", "dcmi", "rcc"):
        for signal in _elements(f"driver[@name='gpio']/gpio/signal[@driver='{driver}'][@af]", devices):
            name = f"{driver}{signal.get('instance', '')}_{signal.get('name')}".upper()
            functions.setdefault(name, {})[pin(signal.getparent())] = int(signal.get("af"))

    names = [device.partname for device in devices]
    sizes = {(device.identifier["name"], device.identifier["size"]): device for device in devices}
    # Of several packages, the LQFP is the one on most boards. Any of them has the same flash.
    parts = sorted({name[: len("stm32") + _UP_TO_PACKAGE] for name in names}, key=lambda part: (part[-1] != "t", part))
    return Chip(
        family=family,
        device_id=device_id,
        # Starting a chip on another supply than its board has would lock the probe out, so those are left alone.
        die=None if any(map(_WITH_SMPS.fullmatch, names)) else DIES.get(device_id),
        memories=frozenset(_memories(family, device_id, device) for device in sizes.values()),
        interrupts={each.get("name"): int(each.get("position")) for each in _elements("driver/vector", devices)},
        pins=frozenset(map(pin, _elements("driver[@name='gpio']/gpio", devices))),
        functions=functions,
        part=parts[0] if len(sizes) == 1 else None,
    )


def _memories(family: str, device_id: int, device: Any) -> Memories:
    listed = _elements("driver[@name='core']/memory", [device])
    banks = {
        each.get("name"): Bank(each.get("name"), int(each.get("start"), 16), int(each.get("size"))) for each in listed
    }
    banks.pop("backup", None)  # The firmware does not switch it on.

    # modm calls SRAM2 "ccm" wherever it lies at 0x10000000. On most chips it also follows SRAM1, as one block with it.
    mirror = None
    if family == "stm32l4" and device_id != _L47X:
        sram2 = banks.pop("ccm")
        mirror = sram2, banks["sram1"].end
        banks["sram2"] = Bank("sram2", banks["sram1"].end, sram2.size)
    elif device_id == _F413:  # Here it is counted in "sram" already.
        sram2 = banks.pop("ccm")
        mirror = sram2, banks["sram"].end - sram2.size

    joined: dict[str, Bank] = {}
    for bank in sorted(banks.values(), key=lambda bank: bank.origin):
        before = next((other for other in joined.values() if other.end == bank.origin), None)
        longer = before._replace(size=before.size + bank.size) if before else bank
        joined[longer.name] = longer

    flash = next(bank for bank in joined.values() if bank.origin == FLASH_ORIGIN)
    size = min(flash.size, 1024 * _FLASH_KIB[device.identifier["size"]])  # modm gives the L496xE too much
    flash = joined[flash.name] = Bank("flash", FLASH_ORIGIN, size)
    names = {"sram1": "sram1", "ccm": "sram2"} if device_id == _L47X else _BLOCK_NAMES
    ram = tuple(joined[theirs]._replace(name=ours) for theirs, ours in names.items() if theirs in joined)
    return Memories(flash, ram, tuple(joined.values()), mirror)
