"""A board file of three lines gives a firmware that starts on the chip's twin, at its full clock."""

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.boards import load_board
from nnbake.build import build_image
from nnbake.cli import main
from nnbake.compiler import Options
from nnbake.device import Device, bench, deploy
from nnbake.device.origin import compile_again
from nnbake.device.ports import open_port
from nnbake.importers import load_model
from nnbake.report.analysis import analyze
from nnbake.tflite import write_model
from nnbake.virtual import Rejected, VirtualBoard
from support.board_files import board_file
from support.small_models import save_small_cnn
from support.toy_models import INVERT, toy_app
from synthetic import Builder

# One chip for each way of starting, with each UART at least once: the pins, and what the reference manual leads to.
CHIPS = [
    ("STM32L432KC", "PA2", "PA15", "USART2", 80, 4),  # The two pins have different functions.
    ("STM32L496ZG", "PG7", "PG8", "LPUART1", 80, 4),
    ("STM32L4P5ZG", "PC12", "PD2", "UART5", 120, 5),
    ("STM32F407VG", "PA0", "PA1", "UART4", 168, 5),
    ("STM32F413ZH", "PE8", "PE7", "UART7", 100, 3),
    ("STM32F429ZI", "PD8", "PD9", "USART3", 180, 5),
    ("STM32F469NI", "PG14", "PG9", "USART6", 180, 5),
    ("STM32H723ZG", "PE1", "PE0", "UART8", 520, 3),
    ("STM32H742VI", "PB14", "PB15", "USART1", 480, 4),
]


def started(board, arena=None):
    """Return the twin, once the runner has computed on it with the largest arena, or with that one."""
    image = build_image(board, toy_app(invert=(INVERT, 64), arena=arena or board.target().ram))
    with open_port(image) as connection:
        values = np.arange(64, dtype=np.uint8)
        np.testing.assert_array_equal(Device(connection).models["invert"].run(values).outputs[0][0], ~values)
        assert connection.identity.clock_hz == connection.virtual.clocks.tree.core == board.clock_mhz * 1e6
        return connection.virtual


@pytest.mark.parametrize(("chip", "tx", "rx", "uart", "mhz", "wait_states"), CHIPS, ids=[row[0] for row in CHIPS])
def test_a_chip_starts_at_its_full_clock(tmp_path, chip, tx, rx, uart, mhz, wait_states):
    twin = started(load_board(board_file(tmp_path, chip, tx, rx)))
    assert (twin.console.site.name, twin.board.clock_mhz) == (uart, mhz)
    assert twin.clocks.flash.registers[0] & 15 == wait_states


@pytest.mark.parametrize(
    ("chip", "mhz", "pins", "uart"),
    [
        ("STM32L4R5ZI", 82, ("PG7", "PG8"), "baud = 38400"),  # the least that needs boost mode
        ("STM32F446RE", 90, ("PA2", "PA3"), ""),  # Half of it would suit APB1 only with over-drive.
        ("STM32F446RE", 109, ("PA2", "PA3"), ""),  # the least that needs the PLL's smaller divider
        ("STM32H750VB", 400, ("PA9", "PA10"), 'peripheral = "LPUART1"'),
    ],
)
def test_a_chip_starts_at_a_lower_clock(tmp_path, chip, mhz, pins, uart):
    assert started(load_board(board_file(tmp_path, chip, *pins, f"clock_mhz = {mhz}", uart))).board.clock_mhz == mhz


@pytest.mark.parametrize(
    ("chip", "ram", "arena", "message"),
    [
        ("STM32F411RE", [(0x2000_0000, 256)], 200_000, "STM32F411RE does not have all of 0x2000"),
        ("STM32L476RG", [(0x2000_0000, 128)], 100_000, "STM32L476RG does not have all of 0x2000"),
        ("STM32L432KC", [(0x2000_0000, 64), (0x1000_0000, 16)], 65_536, "0x2000c000 at a second address too"),
    ],
)
def test_the_twin_refuses_an_image_in_memory_that_only_the_file_has(tmp_path, chip, ram, arena, message):
    blocks = ", ".join(f'{{ name = "ram{n}", origin = {origin}, kib = {kib} }}' for n, (origin, kib) in enumerate(ram))
    board = load_board(board_file(tmp_path, chip, top=f"ram = [{blocks}]"))
    VirtualBoard(board, build_image(board, toy_app(invert=(INVERT, 64))).elf)  # A small image stays in what is there.
    with pytest.raises(Rejected, match=message):
        started(board, arena)


def test_the_twin_and_the_estimate_both_stall_for_the_boards_own_wait_states(tmp_path):
    b, model = Builder(0), tmp_path / "dense.tflite"
    b.dense(b.input((1, 256)), 64)
    model.write_bytes(write_model(b.graph()))
    cycles = {}
    for board in ("nucleo_l476", "nucleo_l4r5", "nucleo_f411", "nucleo_f446"):
        cycles[board] = bench(model, board, runs=1).cycles
        assert analyze(model, board).cycles == pytest.approx(cycles[board], rel=0.03)
    weights = 256 * 64
    assert cycles["nucleo_l4r5"] - cycles["nucleo_l476"] == pytest.approx((5 - 4) * weights / 8, rel=0.15)
    assert cycles["nucleo_f446"] - cycles["nucleo_f411"] == pytest.approx((5 - 3) * weights / 16, rel=0.15)


def test_a_plan_for_a_boards_wait_states_can_be_made_again_from_what_its_firmware_says(tmp_path):
    path = save_small_cnn(tmp_path / "m.tflite")
    with deploy(path, "nucleo_f446") as device:
        origin = device.model(path).description.origin
    assert compile_again(load_model(path), origin, None, Options()).cycles_of.endswith("128-bit flash at 5 wait states")


@pytest.mark.parametrize("name", ["f411", "f429", "f446", "l432", "l4r5"])
def test_files_that_users_wrote_in_full_validate(shared, tmp_path, name):
    path = shared / "faults" / "boards" / f"{name}.toml"
    result = CliRunner().invoke(main, ["validate", str(save_small_cnn(tmp_path / "m.tflite")), "--board", str(path)])
    assert result.exit_code == 0, result.output
    assert f"at {load_board(path).clock_mhz} MHz" in result.stdout and "Exact" in result.stdout
