"""The real OpenOCD and pyOCD, against a simulated STM32L476."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import serial
from click.testing import CliRunner

from nnbake.boards import board_names, load_board
from nnbake.boards.files import _PYOCD_TARGETS
from nnbake.build import build_image
from nnbake.cli import main
from nnbake.common.elf import flash_contents
from nnbake.device import failures, validate
from nnbake.device.flash import flash
from nnbake.device.openocd import OpenOcd, configuration
from nnbake.device.probes import FlashFailed
from nnbake.device.programming import TOOLS, program
from support.board_files import board_file
from support.fake_ports import plug_in, port
from support.small_models import save_small_cnn
from support.toy_models import ACCUMULATE, INVERT, toy_app

needs_openocd = pytest.mark.skipif(not shutil.which("openocd"), reason="needs openocd")
TARGETS = {"stm32l4": "stm32l4x", "stm32f4": "stm32f4x", "stm32h7": "stm32h7x_dual_bank"}


@pytest.fixture(autouse=True)
def no_real_probe(monkeypatch):
    plug_in(monkeypatch)


@pytest.fixture
def model(tmp_path):
    return save_small_cnn(tmp_path / "cnn.tflite")


@pytest.fixture
def old_image():
    return build_image(load_board("cloudjam"), toy_app(old=(INVERT, 16)))


@pytest.fixture
def desk(old_image):
    """A Cloud-JAM L4 that already holds a firmware."""
    if not hasattr(os, "openpty"):
        pytest.skip("needs pseudo-terminals")
    from support.simulated_probe import SimulatedBoard

    with SimulatedBoard(old_image.elf) as simulated:
        yield simulated


@pytest.fixture(params=[pytest.param("openocd", marks=needs_openocd), "pyocd"])
def tool(request, desk, monkeypatch):
    if request.param == "pyocd":
        aggregator = pytest.importorskip("pyocd.probe.aggregator", reason="needs pyocd")
        from support.pyocd_probe import probe_class

        monkeypatch.setattr(aggregator, "PROBE_CLASSES", {"simulated": probe_class(desk)})
    return request.param


@pytest.fixture
def board_like(desk, tmp_path):
    return lambda name: load_board(desk.board_file(tmp_path, name, TARGETS[load_board(name).family]))


def holds(desk, image):
    with desk.lock:
        read = desk.chip.twin.core.cpu.mem_read
        return all(read(address, len(data)) == data for address, data in flash_contents(image.elf))


def run_flash(*words):
    return CliRunner().invoke(main, ["flash", *map(str, words)])


def test_the_programmed_image_validates(desk, tool, board_like, model, old_image):
    board = board_like("cloudjam")
    result = run_flash(model, "--board", board.path, "--port", desk.device, "--tool", tool, "--json")
    assert result.exit_code == 0, result.output
    flashed = json.loads(result.output)
    assert (flashed["tool"], flashed["clock_hz"]) == (TOOLS[tool].name, 80_000_000)
    assert not holds(desk, old_image)
    validation = validate(model, board, desk.device, program=False, runs=3)
    assert validation.exact
    assert (validation.setting.build_id, validation.setting.virtual) == (flashed["build_id"], False)


@needs_openocd
def test_validate_finds_the_probe_and_replaces_another_build(desk, board_like, model, monkeypatch):
    plug_in(monkeypatch, port(desk.device, "066E [FF] $30", 0x374B))
    assert validate(model, board_like("cloudjam"), "auto", runs=2).exact


@pytest.mark.parametrize("wrong", ["cloudjam_f401", "nucleo_h743"])
def test_a_wrong_chip_is_left_alone_and_the_right_board_named(desk, tool, board_like, old_image, wrong):
    image = build_image(board_like(wrong), toy_app(old=(INVERT, 16)))
    with pytest.raises(FlashFailed, match=r"has id 0x415.*nothing was written. The right board is cloudjam \("):
        flash(image, desk.device, tool)
    assert holds(desk, old_image)
    assert desk.chip.resets == 0


@pytest.mark.parametrize("sleep", ["light", "deep"])
def test_a_chip_whose_firmware_sleeps_is_programmed_under_reset(desk, tool, board_like, sleep, capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("pyocd"), "propagate", False)  # or pytest would take what it logs
    desk.chip.sleep = sleep
    image = build_image(board_like("cloudjam"), toy_app(new=(ACCUMULATE, 16)))
    assert flash(image, desk.device, tool).build_id == image.build_id
    assert holds(desk, image)
    assert desk.chip.resets > 0
    assert capsys.readouterr().err == ""


def test_a_wrong_chip_that_sleeps_is_named_and_left_running(desk, tool, board_like, old_image):
    desk.chip.sleep = "deep"
    with pytest.raises(FlashFailed, match=r"^the chip has id 0x415.*nothing was written"):
        flash(build_image(board_like("cloudjam_f401"), toy_app(old=(INVERT, 16))), desk.device, tool)
    assert holds(desk, old_image)
    assert not desk.chip.halted and not desk.chip.in_reset


def test_without_a_reset_line_a_sleeping_chip_gets_a_message(desk, tool, board_like, old_image):
    desk.chip.sleep, desk.chip.drive_reset = "deep", lambda asserted: None
    with pytest.raises(FlashFailed, match="A second try, with the chip held in reset"):
        flash(build_image(board_like("cloudjam"), toy_app(new=(ACCUMULATE, 16))), desk.device, tool)
    assert holds(desk, old_image)


def test_flash_that_does_not_take_fails_to_verify(desk, tool, board_like):
    desk.chip.flash.stuck_byte = 0x0800_0003  # the top of the initial stack pointer
    with pytest.raises(FlashFailed, match="differs from the image"):
        flash(build_image(board_like("cloudjam"), toy_app(new=(ACCUMULATE, 16))), desk.device, tool)


@needs_openocd
def test_the_same_chip_on_another_board_is_suggested(desk, board_like):
    with pytest.raises(failures.Silent, match=r"in flash, but does not answer.*also suits cloudjam and nucleo_l476,"):
        flash(build_image(board_like("iot01a"), toy_app(old=(INVERT, 16))), desk.device)


def test_a_busy_port_shows_before_anything_is_erased(desk, board_like, old_image):
    image = build_image(board_like("cloudjam"), toy_app(new=(ACCUMULATE, 16)))
    with serial.Serial(desk.device, exclusive=True), pytest.raises(failures.PortBusy):
        flash(image, desk.device)
    assert holds(desk, old_image)


def test_a_missing_tool_is_named_with_its_fix(desk, board_like, monkeypatch):
    image = build_image(board_like("cloudjam"), toy_app(old=(INVERT, 16)))
    for tool in TOOLS.values():
        monkeypatch.setattr(tool, "installed", lambda: False)
    with pytest.raises(FlashFailed, match=r"apt install openocd.*pip install pyocd"):
        flash(image, desk.device)


def test_with_no_probe_it_fails_and_never_turns_virtual(model):
    result = run_flash(model, "--board", "cloudjam")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "no probe found" in result.stderr


@pytest.mark.parametrize("board", board_names())
def test_the_virtual_port_boots_the_image_and_says_so(model, board):
    result = run_flash(model, "--board", board, "--port", "virtual")
    assert result.exit_code == 0
    assert "a virtual board, not a real one" in result.output
    assert f"at {load_board(board).clock_mhz} MHz" in result.output


@needs_openocd
def test_the_suite_for_a_real_board_leaves_a_report(desk, board_like, tmp_path):
    words = [Path(__file__).parents[1] / "board", "--board", board_like("nucleo_l476").path, "--port", desk.device]
    words = [sys.executable, "-m", "pytest", "-k", "near_the_modelled and dense or every_virtual_board", *words]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    report = (tmp_path / "build" / "report-nucleo_l476.md").read_text()
    assert all(text in report for text in ("STM32L476RG", "Tests: 1 passed, 0 failed", "| Measured cycles | Modelled"))
    measured, modelled = re.search(r"dense\*\* \| all \| ([\d,]+) \| ([\d,]+) ", report).groups()
    assert int(measured.replace(",", "")) == pytest.approx(int(modelled.replace(",", "")), rel=0.01)
    assert desk.device not in report and str(tmp_path) not in report


@pytest.mark.parametrize(
    ("idcode", "message"),
    [
        (0x1001_6470, r"has id 0x470.*The right board is nucleo_l4r5 \("),
        (0x1001_6435, "has id 0x435.*It needs a board file for the STM32L43x"),
        (0x2003_6469, "has id 0x469.*no drivers.*generate --runner"),  # an STM32G474
    ],
)
def test_any_wrong_chip_is_named_as_far_as_it_is_known(old_image, monkeypatch, idcode, message):
    monkeypatch.setattr(OpenOcd, "installed", lambda: True)
    monkeypatch.setattr(OpenOcd, "read_words", lambda self, addresses: dict.fromkeys(addresses, idcode))
    monkeypatch.setattr(OpenOcd, "program", None)
    with pytest.raises(FlashFailed, match=message):
        program(old_image, "unused", "openocd", "0670")


def test_pyocd_has_each_target_that_needs_no_pack():
    built_in = pytest.importorskip("pyocd.target.builtin", reason="needs pyocd").BUILTIN_TARGETS
    for (_, flash_kib), name in _PYOCD_TARGETS.items():
        regions = built_in[name].MEMORY_MAP.regions
        assert sum(each.length for each in regions if each.is_flash and each.start >> 24 == 8) == 1024 * flash_kib


@needs_openocd
@pytest.mark.parametrize("board", [*board_names(), "STM32H723ZG"])
def test_openocd_knows_each_boards_configuration_and_takes_a_serial_number(board, tmp_path):
    board = load_board(board if board in board_names() else board_file(tmp_path, board))
    words = ["openocd", "-c", "set CPUTAPID 0", *configuration(board)]
    done = subprocess.run([*words, "-c", "adapter serial 0670", "-c", "shutdown"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
