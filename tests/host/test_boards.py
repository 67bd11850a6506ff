import itertools
import random
import re

import pytest
from click.testing import CliRunner

from nnbake.boards import FAMILIES, RUNNER_RAM, board_names, chips, load_board
from nnbake.boards.drivers import require_drivers, wiring_problem
from nnbake.build import App
from nnbake.build.layout import lay_out
from nnbake.cli import main
from nnbake.common import paths
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.virtual.families import FAMILIES as TWINS
from support.board_files import RELEASED, board_file

CLOUDJAM = (RELEASED / "cloudjam.toml").read_text()
MODEL = str(paths.MODELS / "ucagenet.tflite")
TO_THE_RUNNER = "`nnbake generate --runner`.*`--port DEVICE`"


@pytest.fixture(params=board_names())
def board(request):
    return load_board(request.param)


def changed(tmp_path, *replacements):
    text = CLOUDJAM
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "mine.toml").write_text(text)
    return tmp_path / "mine.toml"


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.toml")), ids=lambda path: path.stem)
def test_a_released_file_means_what_its_short_form_does(path):
    released = load_board(path)
    require_drivers(released)
    assert released.model_dump(exclude={"path"}) == load_board(path.stem).model_dump(exclude={"path"})


@pytest.mark.parametrize(
    ("chip", "device_id", "mhz", "flash", "ram", "pyocd"),
    [  # by ST's data sheets
        ("STM32L412KB", 0x464, 80, 128, {"sram": 40}, "stm32l412kbtx"),
        ("STM32L432KCU6", 0x435, 80, 256, {"sram": 64}, "stm32l432kc"),
        ("STM32L452RE", 0x462, 80, 512, {"sram": 160}, "stm32l452retx"),
        ("STM32L496VE", 0x461, 80, 512, {"sram": 320}, "stm32l496vetx"),
        ("STM32L4Q5ZG", 0x471, 120, 1024, {"sram": 320}, "stm32l4q5zgtx"),
        ("STM32L4R5ZIT6P", 0x470, 120, 2048, {"sram": 640}, "stm32l4r5zitx"),
        ("STM32F401CC", 0x423, 84, 256, {"sram": 64}, "stm32f401ccfx"),
        ("stm32f411ceu6", 0x431, 100, 512, {"sram": 128}, "stm32f411ceux"),
        ("STM32F413ZH", 0x463, 100, 1536, {"sram": 320}, "stm32f413zhtx"),
        ("F407VG", 0x413, 168, 1024, {"sram": 128, "ccm": 64}, "stm32f407vgtx"),
        ("STM32F429xI", 0x419, 180, 2048, {"sram": 192, "ccm": 64}, "stm32f429xi"),
        ("STM32H743VG", 0x450, 480, 512, {"dtcm": 128, "axi": 512, "d2": 288, "sram4": 64}, "stm32h743vgtx"),
        ("STM32H723ZG", 0x483, 520, 1024, {"dtcm": 128, "axi": 320, "d2": 32, "sram4": 16}, "stm32h723xx"),
    ],
)
def test_the_chip_gives_what_the_file_leaves_out(tmp_path, chip, device_id, mhz, flash, ram, pyocd):
    board = load_board(board_file(tmp_path, chip))
    assert (board.device_id, board.clock_mhz, board.flash.kib, board.probe.pyocd) == (device_id, mhz, flash, pyocd)
    assert {block.name: block.kib for block in board.ram} == ram
    assert (board.title, board.uart.peripheral, board.uart.af) == ("mine", "USART2", 7)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_drivers_and_the_twin_agree_with_modm_on_every_die(family):
    twin = {site.name: site for site in TWINS[family].uart_sites}
    assert {name: (site.base, site.clock_bit) for name, site in FAMILIES[family].uarts.items()} == {
        name: (site.base, site.gate.bit) for name, site in twin.items()
    }
    dies = chips._chips(family, "")
    assert {chip.device_id for chip in dies if not chip.die} == ({0x480, 0x485} if family == "stm32h7" else set())
    for chip in (chip for chip in dies if chip.die):
        assert chip.uarts and all(chip.interrupts[name] == twin[name].irq for name in chip.uarts)
        assert {pin[1] for pin in chip.pins} <= set(TWINS[family].gpio_ports)


def test_the_shipped_boards_are_wired_as_their_chips_allow(board):
    require_drivers(board)
    for role, sensor in board.sensors.items():
        assert wiring_problem(board, role) is None
        for name, signal in sensor.signals.items():
            function = "RCC_MCO_1" if name == "xclk" else f"DCMI_{name.upper()}"
            assert board.silicon.function(function, signal.pin) == signal.af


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
        ('"USART2"', '"USART6"', "choose from USART1"),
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
    with pytest.raises(BadInput, match=f"(?s)cloudjam, cloudjam_f401, iot01a, nucleo_f411, .*{TO_THE_RUNNER}"):
        load_board("nucleo")


@pytest.mark.parametrize("text", [CLOUDJAM, (paths.BOARDS / "nucleo_h743.toml").read_text()], ids=["full", "short"])
def test_mutated_files_load_or_are_refused(tmp_path, text):
    rng, path, refused = random.Random(0), tmp_path / "fuzzed.toml", 0
    lines = text.splitlines()
    values = ["[]", "{}", "-1", "1e400", "nan", '""', "true", "[1]", "1979-05-27", '"\\u0000"', "[" * 2000]
    for number, value in itertools.product(range(len(lines)), values):
        if rng.random() < 0.4:
            path.write_text(
                "\n".join([*lines[:number], f"{lines[number].split('=')[0]}={value}", *lines[number + 1 :]])
            )
            try:
                load_board(path).target()
                require_drivers(load_board(path))
            except BadInput:
                refused += 1
    assert refused > 100


def test_an_unknown_board_is_answered_with_a_board_file_that_works(tmp_path):
    with pytest.raises(BadInput, match="three lines") as refusal:
        load_board("uno")
    (tmp_path / "mine.toml").write_text("\n".join(str(refusal.value).splitlines()[1:4]))
    require_drivers(load_board(tmp_path / "mine.toml"))


def test_the_manuals_examples_are_board_files(tmp_path, pytestconfig):
    examples = re.findall(r"```toml\n(.*?)```", (pytestconfig.rootpath / "docs/boards.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "mine.toml").write_text(example)
        require_drivers(load_board(tmp_path / "mine.toml"))


@pytest.mark.parametrize(
    "chip",
    ["STM32G474RE", "STM32U575ZI-Q", "nRF52840", "RP2350", "i.MX RT1062", "STM32H7A3ZI", "STM32H755ZI", "H725ZG"],
)
def test_a_chip_with_no_drivers_is_pointed_to_the_runner(tmp_path, chip):
    result = CliRunner().invoke(main, ["validate", MODEL, "--board", str(board_file(tmp_path, chip))])
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.search(f"no drivers for the {chip.upper()}.*{TO_THE_RUNNER}", result.stderr)


def test_a_full_file_for_an_h7_with_no_drivers_still_serves_to_plan(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text((RELEASED / "nucleo_h743.toml").read_text().replace("STM32H743ZI", "STM32H755ZI"))
    assert CliRunner().invoke(main, ["analyze", MODEL, "--board", str(path)]).exit_code == 0
    result = CliRunner().invoke(main, ["validate", MODEL, "--board", str(path)])
    assert result.exit_code == 2 and re.search(TO_THE_RUNNER, result.stderr)


@pytest.mark.parametrize(
    ("chip", "more", "message"),
    [
        ("STM32F499ZI", {}, "STM32F499ZI is no chip that nnbake knows"),
        ("STM32F411RZ", {}, "is no chip that nnbake knows"),
        ("STM32F401", {}, "could be several chips"),
        ("STM32F446", {}, "leaves the size of flash open"),
        ("STM32F446RE", {"tx": "PA3", "rx": "PA2"}, "no UART of the STM32F446RE sends on PA3.*USART2 sends on PA2,"),
        ("STM32F446RE", {"tx": "PD8", "rx": "PD9"}, "no UART"),  # A larger package has them.
        ("STM32F411RE", {"top": "clock_mhz = 101"}, "STM32F411RE runs at 48 to 100"),
        ("STM32F411RE", {"top": 'family = "stm32l4"'}, "not of the family stm32l4. Leave `family` out"),
        ("STM32F411RE", {"top": "device_id = 0x433"}, "STM32F411RE has 0x431, not 0x433"),
        ("STM32F411RE", {"uart": 'peripheral = "USART3"'}, "has no USART3; choose from USART1, USART2, USART6$"),
        ("STM32F411RE", {"uart": 'peripheral = "USART1"'}, "uart.tx: not PA2.*USART1 sends on PA9"),
        ("STM32F411RE", {"uart": "af = 8"}, "USART2 is function 7 of PA2, not 8"),
        ("STM32L4R5ZI", {"tx": "PG7", "rx": "PG8", "uart": "baud = 9600"}, "choose a higher rate"),
    ],
)
def test_what_the_chip_cannot_do_is_refused_with_the_cause(tmp_path, chip, more, message):
    with pytest.raises(BadInput, match=message):
        require_drivers(load_board(board_file(tmp_path, chip, **more)))


def test_sensors_left_in_a_copied_file_matter_only_to_their_application(tmp_path):
    board = load_board(changed(tmp_path, '"STM32L476RG"', '"STM32L432KC"', "0x415", "0x435"))
    require_drivers(board)
    assert wiring_problem(board, "ppg") == "the ppg is on PC9, which the STM32L432KC does not have"
    miswired = load_board(changed(tmp_path, 'bus = "gpio"', 'bus = "I2C3"'))
    assert "PA8, which cannot be SCL of I2C3" in wiring_problem(miswired, "ppg")


@pytest.mark.parametrize("chip", ["nRF52840", "STM32F401RE", "STM32L073RZ", "RP2040"])
def test_a_chip_of_another_family_is_refused(tmp_path, chip):
    (tmp_path / "mine.toml").write_text(CLOUDJAM.replace('chip = "STM32L476RG"', f'chip = "{chip}"'))
    with pytest.raises(BadInput, match=f"chip: {chip.upper()} is not of the family stm32l4"):
        load_board(tmp_path / "mine.toml")


@pytest.mark.parametrize("chip", ["stm32l486rgt6", "L476RG", "STM32L476", "STM32L476xx", "STM32L485JG", "STM32L4"])
def test_a_chip_of_the_family_may_be_spelt_freely(tmp_path, chip):
    (tmp_path / "mine.toml").write_text(CLOUDJAM.replace('chip = "STM32L476RG"', f'chip = "{chip}"'))
    board = load_board(tmp_path / "mine.toml")
    require_drivers(board)
    assert board.chip == chip.upper()


def test_validate_refuses_an_nrf52_described_as_an_stm32f4(shared):
    board = shared / "faults" / "boards" / "nrf_as_f4.toml"
    result = CliRunner().invoke(main, ["validate", str(paths.MODELS / "ucagenet.tflite"), "--board", str(board)])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "NRF52840 is not of the family stm32f4" in result.stderr and re.search(TO_THE_RUNNER, result.stderr)
