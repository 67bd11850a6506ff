import functools
import itertools
import random
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from nnbake.boards import FAMILIES, RUNNER_RAM, board_names, load_board
from nnbake.build import App
from nnbake.build.layout import lay_out
from nnbake.cli import main
from nnbake.common import paths
from nnbake.common.errors import BadInput, CheckFailed

CLOUDJAM = (paths.BOARDS / "cloudjam.toml").read_text()


@functools.cache
def modm_device(chip):
    """modm-devices derives its tables from ST's own data."""
    modm = pytest.importorskip("modm_devices")
    parser = pytest.importorskip("modm_devices.parser").DeviceParser()
    chip = chip.lower()
    for file in Path(modm.__file__).parent.rglob(f"{chip[:7]}-*{chip[7:9]}*.xml"):
        for device in parser.parse(str(file)).get_devices():
            if device.partname.startswith(f"{chip}t"):  # all four boards have the LQFP package
                return device
    raise AssertionError(f"modm-devices does not know {chip}")


def alternate_functions(board, pin):
    pins = modm_device(board.chip).get_driver("gpio")["gpio"]
    (found,) = (gpio for gpio in pins if f"p{gpio['port']}{gpio['pin']}" == pin.lower())
    return {
        ((signal["driver"] + signal.get("instance", "")).upper(), signal["name"]): int(signal["af"])
        for signal in found["signal"]
        if "af" in signal
    }


@pytest.fixture(params=board_names())
def board(request):
    return load_board(request.param)


def test_memories_and_clock_agree_with_modm(board):
    device = modm_device(board.chip)
    core = device.get_driver("core")
    spans = [(int(block["start"], 16), int(block["size"])) for block in core["memory"]]
    for block in (board.flash, *board.ram):
        parts = [size for start, size in spans if block.origin <= start < block.end]
        assert sum(parts) == block.size
        assert block.origin in dict(spans)
    assert core["type"].startswith(board.core)
    assert board.clock_mhz * 10**6 == int(device.get_driver("rcc")["max-frequency"][0])


def test_pins_agree_with_modm(board):
    for signal in ("tx", "rx"):
        assert alternate_functions(board, getattr(board.uart, signal))[board.uart.peripheral, signal] == board.uart.af
    for sensor in board.sensors.values():
        for signal in ("scl", "sda"):
            functions = alternate_functions(board, getattr(sensor, signal))
            assert sensor.bus == "GPIO" or functions[sensor.bus, signal] == sensor.af
        for name, signal in sensor.signals.items():
            function = ("RCC", "mco_1") if name == "xclk" else ("DCMI", name)
            assert alternate_functions(board, signal.pin)[function] == signal.af


def test_uart_interrupts_agree_with_modm(board):
    vectors = {v["name"]: v["position"] for v in modm_device(board.chip).get_driver("core")["vector"]}
    registers = (paths.FIRMWARE / "ports/stm32/chips" / board.family / "registers.h").read_text()
    assert dict(re.findall(r"(USART\d)_IRQ (\d+)", registers)) == {u: vectors[u] for u in FAMILIES[board.family].uarts}


@pytest.mark.parametrize(
    ("name", "arena", "blocks"),
    [
        ("cloudjam", 20_000, ("sram1", "sram1")),
        ("cloudjam", 96 * 1024, ("sram1", "sram2")),
        ("nucleo_h743", 100_000, ("dtcm", "dtcm")),
        ("nucleo_h743", 128 * 1024, ("dtcm", "axi")),
        ("nucleo_h743", 128 * 1024 + 1, ("axi", "dtcm")),
    ],
)
def test_the_arena_gets_the_best_block_that_it_fits(name, arena, blocks):
    layout = lay_out(load_board(name), App("app", [], arena, RUNNER_RAM))
    assert (layout.arena.name, layout.system.name) == blocks


def test_the_target_offers_exactly_the_ram_that_can_be_laid_out(board):
    lay_out(board, App("app", [], board.target().ram, RUNNER_RAM))
    with pytest.raises(CheckFailed, match="does not fit"):
        lay_out(board, App("app", [], board.target().ram + 1, RUNNER_RAM))


def test_a_users_file_as_notepad_saves_it(tmp_path):
    path = tmp_path / "mine.toml"
    text = CLOUDJAM.replace('"PA2"', '"pa2"').replace('"stm32l4"', '"STM32L4"')
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    mine = load_board(str(path))
    assert mine.name == "mine"
    assert mine.model_dump(exclude={"path"}) == load_board("CloudJam").model_dump(exclude={"path"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "format"),
        ("clock_mhz = 80", "clock_mhz = 120", "16 to 80"),
        ("clock_mhz", "clock", "clock: unknown key"),
        ('"stm32l4"', '"nrf52"', "drivers for stm32l4"),
        ('"USART2"', '"LPUART1"', "choose from USART1"),
        ('"PA2"', '"PA2); evil("', "uart.tx: 'PA2\\); EVIL\\(' is not a pin"),
        ('"sram2"', '"x } INPUT(y)"', "ram.1.name"),
        ("0x1000_0000", "0x2001_0000", "overlap"),
        ('"sram2"', '"sram1"', "name of its own"),
        ("board/st_nucleo_l4.cfg", "-c exec", "probe.openocd"),
        ("af = 7", "af = 7\nbaud = 4_850_000", "cannot give 4850000 baud"),
        ("[uart]", "[uart", "line"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, old, new, message):
    path = tmp_path / "bad.toml"
    path.write_text(CLOUDJAM.replace(old, new))
    with pytest.raises(BadInput, match=message):
        load_board(path)


def test_an_unknown_name_lists_the_boards():
    with pytest.raises(BadInput, match="cloudjam, cloudjam_f401, iot01a, nucleo_h743"):
        load_board("nucleo")


def test_mutated_files_load_or_are_refused(tmp_path):
    rng, path, refused = random.Random(0), tmp_path / "fuzzed.toml", 0
    lines = CLOUDJAM.splitlines()
    values = ["[]", "{}", "-1", "1e400", "nan", '""', "true", "[1]", "1979-05-27", '"\\u0000"', "[" * 2000]
    for number, value in itertools.product(range(len(lines)), values):
        if rng.random() < 0.4:
            path.write_text(
                "\n".join([*lines[:number], f"{lines[number].split('=')[0]}={value}", *lines[number + 1 :]])
            )
            try:
                load_board(path).target()
            except BadInput:
                refused += 1
    assert refused > 100


def test_the_manuals_example_is_a_board_file(tmp_path, pytestconfig):
    (example,) = re.findall(r"```toml\n(.*?)```", (pytestconfig.rootpath / "docs/boards.md").read_text(), re.DOTALL)
    (tmp_path / "nucleo_l476.toml").write_text(example)
    assert load_board(tmp_path / "nucleo_l476.toml").target().ram == 96 * 1024


@pytest.mark.parametrize("chip", ["nRF52840", "STM32F401RE", "STM32L073RZ", "RP2040"])
def test_a_chip_of_another_family_is_refused(tmp_path, chip):
    (tmp_path / "mine.toml").write_text(CLOUDJAM.replace('chip = "STM32L476RG"', f'chip = "{chip}"'))
    with pytest.raises(BadInput, match=f"chip: {chip.upper()} is not of the family stm32l4"):
        load_board(tmp_path / "mine.toml")


@pytest.mark.parametrize("chip", ["stm32l486rgt6", "L476RG"])
def test_a_chip_of_the_family_may_be_spelt_freely(tmp_path, chip):
    (tmp_path / "mine.toml").write_text(CLOUDJAM.replace('chip = "STM32L476RG"', f'chip = "{chip}"'))
    assert load_board(tmp_path / "mine.toml").chip == chip.upper()


def test_validate_refuses_an_nrf52_described_as_an_stm32f4(shared):
    board = shared / "faults" / "boards" / "nrf_as_f4.toml"
    result = CliRunner().invoke(main, ["validate", str(paths.MODELS / "ucagenet.tflite"), "--board", str(board)])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "NRF52840 is not of the family stm32f4" in result.stderr
