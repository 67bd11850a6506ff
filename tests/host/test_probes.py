"""Choosing a probe, and what users are told when flashing cannot start. The computer's own ports are never seen."""

import json

import pytest
from click.testing import CliRunner

from nnbake.boards import board_names
from nnbake.cli import main
from nnbake.device import openocd, probes, programming
from nnbake.device.probes import FlashFailed, find_port, serial_behind
from support.fake_ports import plug_in, port

FIRST, SECOND = port("/dev/ttyACM0", "0670FF3132", 0x374B), port("/dev/ttyACM1", "003A00AB32", 0x3753)
SECONDS_BRIDGE, ADAPTER = port("/dev/ttyACM2", "003A00AB32", 0x3753), port("/dev/ttyUSB0", "A1", 0x6001, vendor=0x0403)


def test_auto_takes_the_only_probe(monkeypatch):
    plug_in(monkeypatch, ADAPTER, SECONDS_BRIDGE, SECOND)
    assert find_port("auto") == "/dev/ttyACM1"
    plug_in(monkeypatch, ADAPTER)
    with pytest.raises(FlashFailed, match="no probe found"):
        find_port("auto")


def test_several_probes_are_told_apart_by_serial_number(monkeypatch):
    plug_in(monkeypatch, FIRST, SECOND, ADAPTER)
    for ambiguous in ("auto", "32"):
        with pytest.raises(FlashFailed, match=r"(?s)several probes.*0670FF3132 on /dev/ttyACM0.*003A00AB32"):
            find_port(ambiguous)
    assert [find_port(name) for name in ("0670FF3132", "ab32", "/dev/ttyUSB0")] == [
        "/dev/ttyACM0",
        "/dev/ttyACM1",
        "/dev/ttyUSB0",
    ]
    for unknown in ("/dev/ttyACM7", "", __file__):
        with pytest.raises(FlashFailed, match="neither a serial device nor"):
            find_port(unknown)


def test_the_probe_follows_from_the_port_and_is_never_guessed(monkeypatch, tmp_path):
    plug_in(monkeypatch, FIRST, SECOND, ADAPTER)
    (tmp_path / "by-id").symlink_to("/dev/ttyACM1")
    assert serial_behind(str(tmp_path / "by-id")) == "003A00AB32"
    with pytest.raises(FlashFailed, match="belongs to no probe"):
        serial_behind("/dev/ttyUSB0")
    plug_in(monkeypatch, ADAPTER)
    assert serial_behind("/dev/ttyUSB0") is None


def test_boards_lists_the_boards_and_the_probes(monkeypatch):
    plug_in(monkeypatch, FIRST)
    text = CliRunner().invoke(main, ["boards"]).output
    assert all(name in text for name in board_names())
    assert "ST-LINK/V2-1 0670FF3132 on /dev/ttyACM0" in text
    listed = json.loads(CliRunner().invoke(main, ["boards", "--json"]).output)
    assert listed["boards"]["cloudjam"]["chip"] == "STM32L476RG"
    assert listed["probes"] == [{"kind": "ST-LINK/V2-1", "serial": "0670FF3132", "port": "/dev/ttyACM0"}]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("Error: libusb_open() failed with LIBUSB_ERROR_ACCESS\nError: open failed", probes.NO_PERMISSION),
        ("Info : clock speed 500 kHz\nError: open failed", probes.NO_PROBE),
        ("Info : No device matches the serial string\nError: open failed", "no probe has that serial number"),
        ("Error: claim interface failed", "the probe is in use"),
        ("Error: init mode failed (unable to connect to the target)", "no chip answers"),
        ("Error: something new", "OpenOCD failed:\n  Error: something new"),
    ],
)
def test_each_of_openocds_failures_has_its_own_message(log, expected):
    assert expected in str(openocd.failure_in(log))
    assert isinstance(openocd.failure_in(log), probes.NoAnswer) == expected.startswith(("no chip", "OpenOCD failed"))


def test_macos_has_two_names_for_a_probes_port(monkeypatch):
    plug_in(monkeypatch, port("/dev/cu.usbmodem1103", "0670", 0x374B), port("/dev/cu.usbmodem2103", "003A", 0x374E))
    for name in ("/dev/tty.usbmodem2103", "/dev/cu.usbmodem2103"):
        assert (find_port(name), serial_behind(name)) == ("/dev/cu.usbmodem2103", "003A")
    with pytest.raises(FlashFailed, match="neither a serial device nor"):
        find_port("/dev/tty.usbmodem3103")


def test_the_stlink_v3pwr_is_found_and_goes_to_a_tool_that_knows_it(monkeypatch):
    plug_in(monkeypatch, port("/dev/ttyACM0", "0021", 0x3757), port("/dev/ttyACM1", "0021", 0x3757))
    assert (find_port("auto"), serial_behind("/dev/ttyACM0")) == ("/dev/ttyACM0", "0021")
    for tool in programming.TOOLS.values():
        monkeypatch.setattr(tool, "installed", lambda: True)
    kind = probes.kind_of("0021")
    chosen = [programming._choose(*given).name for given in ((None, kind), ("openocd", kind), (None, "STLINK-V3"))]
    assert chosen == ["pyOCD", "OpenOCD", "OpenOCD"]
    assert "does not know the STLINK-V3PWR: use pyOCD" in str(openocd.failure_in("Error: open failed", kind))
