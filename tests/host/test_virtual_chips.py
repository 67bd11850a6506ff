"""What each twin accepts and rejects, register by register. The set-ups follow ST's manuals, not firmware/."""

import pytest
import serial
from unicorn import arm_const

from nnbake import boards
from nnbake.common import paths
from nnbake.virtual import Rejected, VirtualBoard, hooks

L4_RCC, F4_RCC, H7_RCC = 0x4002_1000, 0x4002_3800, 0x5802_4400


def f4_uart(divisor):
    return [
        ("GPIO clock", F4_RCC + 0x30, 1),
        ("functions", 0x4002_0020, 0x7700),
        ("modes", 0x4002_0000, 0xA800_00A0),
        ("divisor", 0x4000_4408, divisor),
        ("UART on", 0x4000_440C, 0x200C),
        ("send", 0x4000_4404, ord("!")),
    ]


# From reset to the top clock, with the UART at 921600 baud: name, address, value. A value of None is for a mistake.
SET_UPS = {
    "cloudjam": [
        ("APB1 clocks", L4_RCC + 0x58, 1 << 28 | 1 << 17),
        ("voltage", 0x4000_7000, 1 << 9),
        ("wait states", 0x4002_2000, 0x704),
        ("HSI", L4_RCC, 0x161),
        ("PLL", L4_RCC + 0x0C, 1 << 25 | 1 << 24 | 20 << 8 | 2),
        ("PLL on", L4_RCC, 1 << 24 | 0x161),
        ("switch", L4_RCC + 0x08, 3),
        ("GPIO clock", L4_RCC + 0x4C, 1),
        ("functions", 0x4800_0020, 0x7700),
        ("modes", 0x4800_0000, 0xABFF_FFAF),
        ("divisor", 0x4000_440C, 87),
        ("UART on", 0x4000_4400, 0xD),
        ("send", 0x4000_4428, ord("!")),
    ],
    "cloudjam_f401": [
        ("APB1 clocks", F4_RCC + 0x40, 1 << 28 | 1 << 17),
        ("voltage", 0x4000_7000, 2 << 14),
        ("wait states", 0x4002_3C00, 0x702),
        ("PLL", F4_RCC + 0x04, 7 << 24 | 1 << 16 | 336 << 6 | 16),
        ("PLL on", F4_RCC, 1 << 24 | 0x81),
        ("switch", F4_RCC + 0x08, 4 << 10 | 2),
        *f4_uart(46),
    ],
    "nucleo_l4r5": [
        ("APB1 clocks", L4_RCC + 0x58, 1 << 28),
        ("boost", 0x4000_7080, 0),
        ("wait states", 0x4002_2000, 0x705),
        ("HSI", L4_RCC, 0x161),
        ("PLL", L4_RCC + 0x0C, 1 << 24 | 30 << 8 | 1 << 4 | 2),
        ("PLL on", L4_RCC, 1 << 24 | 0x161),
        ("switch", L4_RCC + 0x08, 8 << 4 | 3),
        ("pause", 0, 2e-6),
        ("full speed", L4_RCC + 0x08, 3),
        ("VDDIO2", 0x4000_7004, 1 << 9),
        ("GPIO clock", L4_RCC + 0x4C, 1 << 6),
        ("TX function", 0x4800_1820, 8 << 28),
        ("RX function", 0x4800_1824, 8),
        ("modes", 0x4800_1800, 0xFFFE_BFFF),
        ("LPUART clock", L4_RCC + 0x5C, 1),
        ("divisor", 0x4000_800C, 33_333),
        ("UART on", 0x4000_8000, 0xD),
        ("send", 0x4000_8028, ord("!")),
    ],
    "nucleo_f411": [
        ("APB1 clocks", F4_RCC + 0x40, 1 << 28 | 1 << 17),
        ("voltage", 0x4000_7000, 3 << 14),
        ("wait states", 0x4002_3C00, 0x703),
        ("PLL", F4_RCC + 0x04, 5 << 24 | 100 << 6 | 8),
        ("PLL on", F4_RCC, 1 << 24 | 0x81),
        ("late voltage", 0x4000_7000, None),
        ("switch", F4_RCC + 0x08, 4 << 10 | 2),
        *f4_uart(54),
    ],
    "nucleo_f446": [
        ("APB1 clocks", F4_RCC + 0x40, 1 << 28 | 1 << 17),
        ("PLL", F4_RCC + 0x04, 2 << 28 | 8 << 24 | 180 << 6 | 8),
        ("PLL on", F4_RCC, 1 << 24 | 0x81),
        ("over-drive", 0x4000_7000, 1 << 16 | 3 << 14),
        ("over-drive switch", 0x4000_7000, 3 << 16 | 3 << 14),
        ("wait states", 0x4002_3C00, 0x705),
        ("switch", F4_RCC + 0x08, 4 << 13 | 5 << 10 | 2),
        ("late over-drive", 0x4000_7000, None),
        *f4_uart(49),
    ],
    "nucleo_h743": [
        ("supply", 0x5802_480C, 2),
        ("voltage", 0x5802_4818, 3 << 14),
        ("SYSCFG clock", H7_RCC + 0xF4, 2),
        ("overdrive", 0x5800_042C, 1),
        ("wait states", 0x5200_2000, 0x24),
        ("PLL source", H7_RCC + 0x28, 16 << 4),
        ("PLL range", H7_RCC + 0x2C, 1 << 16 | 2 << 2),
        ("PLL", H7_RCC + 0x30, 1 << 9 | 239),
        ("PLL on", H7_RCC, 1 << 24 | 1),
        ("D1 dividers", H7_RCC + 0x18, 4 << 4 | 8),
        ("D2 dividers", H7_RCC + 0x1C, 4 << 8 | 4 << 4),
        ("D3 dividers", H7_RCC + 0x20, 4 << 4),
        ("switch", H7_RCC + 0x10, 3),
        ("APB1 clocks", H7_RCC + 0xE8, 1 << 18),
        ("GPIO clock", H7_RCC + 0xE0, 8),
        ("functions", 0x5802_0C24, 0x77),
        ("modes", 0x5802_0C00, 0xFFFA_FFFF),
        ("divisor", 0x4000_480C, 130),
        ("UART on", 0x4000_4800, 0xD),
        ("send", 0x4000_4828, ord("!")),
        ("trace on", 0xE000_EDFC, 1 << 24),
        ("DWT key", 0xE000_1FB0, 0xC5AC_CE55),
        ("count", 0xE000_1000, 1),
    ],
}
SEND = bytes.fromhex("0160 30bf fde7")  # str r1, [r0]; wfi; b back to the wfi
SPIN = bytes.fromhex("fee7")  # b to itself


def set_up(board, changes=None, **options):
    """A change of None leaves the step out. The core does the sending, since the hooks move the bytes."""
    twin, changes = VirtualBoard(board, None, **options), changes or {}
    twin.core.cpu.mem_write(0x2000_0000, SEND)
    twin.core.cpu.mem_write(0x2000_0100, SPIN)
    twin.core.jump(0x2000_0100)
    for name, address, value in SET_UPS[board]:
        if name == "pause":
            twin.run(changes.get(name, value))
        elif name == "send":
            twin.core.jump(0x2000_0000)
            twin.core.cpu.reg_write(arm_const.UC_ARM_REG_R0, address)
            twin.core.cpu.reg_write(arm_const.UC_ARM_REG_R1, value)
            twin.run(0.001)
        elif changes.get(name, value) is not None:
            twin.write_register(address, 4, changes.get(name, value))
    return twin


@pytest.mark.parametrize("board", SET_UPS)
def test_a_sound_set_up_reaches_the_top_clock_and_the_host(board):
    twin = set_up(board)
    assert twin.clocks.tree.core == twin.board.clock_mhz * 1e6
    assert twin.serial().read(2) == b"!"
    assert twin.read_register(boards.FAMILIES[twin.board.family].id_register, 2) & 0xFFF == twin.board.device_id


@pytest.mark.parametrize(
    ("board", "changes", "message"),
    [
        ("cloudjam", {"APB1 clocks": 1 << 17}, "PWR was used without its clock"),
        ("cloudjam", {"APB1 clocks": 1 << 28}, "USART2 was used without its clock"),
        ("cloudjam", {"GPIO clock": 2}, "GPIOA was used without its clock"),
        ("cloudjam", {"wait states": 0x703}, "needs 4 wait states at 80 MHz and this voltage, and has 3"),
        ("cloudjam", {"voltage": 2 << 9}, "VCO is 320 MHz, and must be 64 to 128"),
        ("cloudjam", {"voltage": 2 << 9, "PLL": 1 << 25 | 1 << 24 | 8 << 8 | 2}, "voltage range 2 is 32 MHz"),
        ("cloudjam", {"PLL": 1 << 24 | 40 << 8 | 7 << 4 | 2}, "input is 2 MHz"),
        ("cloudjam", {"PLL": 1 << 24 | 12 << 8 | 2}, "96 MHz, and must be 0 to 80"),
        ("cloudjam", {"PLL": 1 << 25 | 20 << 8 | 2}, "source that is not running"),
        ("cloudjam", {"HSI": 1 << 16 | 0x61}, "no external oscillator"),
        ("cloudjam", {"functions": 0x7800}, "PA2, which leads to the host, is not set"),
        ("cloudjam", {"modes": None}, "PA2, which leads to the host, is not set"),
        ("cloudjam", {"divisor": 83}, "gives 963855 baud, and the host uses 921600"),
        ("cloudjam", {"UART on": 1 << 10 | 0xD}, "eight data bits and no parity"),
        ("cloudjam", {"UART on": 5}, "not enabled"),
        ("cloudjam_f401", {"wait states": 0x701}, "needs 2 wait states"),
        ("cloudjam_f401", {"voltage": 1 << 14}, "voltage scale 3 is 84 MHz"),
        ("cloudjam_f401", {"switch": 2}, "APB1 is 84 MHz"),
        ("cloudjam_f401", {"PLL": 84 << 6 | 8}, "VCO is 168 MHz"),
        ("cloudjam_f401", {"divisor": 91}, "gives 461538 baud"),
        ("cloudjam_f401", {"UART on": 0xD}, "not enabled"),
        ("cloudjam_f401", {"voltage": 1 << 16 | 2 << 14}, "STM32F401RE has no over-drive"),
        ("nucleo_l4r5", {"boost": None}, "without boost mode is 120 MHz"),
        ("nucleo_l4r5", {"wait states": 0x704}, "needs 5 wait states at 120 MHz"),
        ("nucleo_l4r5", {"switch": 3}, "divided for the first microsecond"),
        ("nucleo_l4r5", {"pause": 0.5e-6}, "divided for the first microsecond"),
        ("nucleo_l4r5", {"PLL": 1 << 24 | 31 << 8 | 1 << 4 | 2}, "124 MHz, and must be 0 to 120"),
        ("nucleo_l4r5", {"VDDIO2": None}, "PG7 is supplied by VDDIO2"),
        ("nucleo_l4r5", {"LPUART clock": None}, "LPUART1 was used without its clock"),
        ("nucleo_l4r5", {"divisor": 130}, "gives 0 baud"),
        ("nucleo_f411", {"voltage": None}, "voltage scale 2 is 100 MHz"),
        ("nucleo_f411", {"voltage": None, "late voltage": 3 << 14}, "voltage scale 2 is 100 MHz"),
        ("nucleo_f411", {"wait states": 0x702}, "needs 3 wait states"),
        ("nucleo_f446", {"over-drive switch": None}, "scale 1 without over-drive is 180 MHz"),
        ("nucleo_f446", {"over-drive": None}, "before that was enabled"),
        ("nucleo_f446", {"late over-drive": 3 << 14}, "while the system clock came from the PLL"),
        ("nucleo_f446", {"wait states": 0x704}, "needs 5 wait states"),
        ("nucleo_f446", {"switch": 4 << 13 | 4 << 10 | 2}, "APB1 is 90 MHz"),
        ("nucleo_f446", {"switch": 5 << 10 | 2}, "APB2 is 180 MHz"),
        ("nucleo_h743", {"supply": None}, "before the supply was chosen"),
        ("nucleo_h743", {"supply": 1}, "supplied by the LDO"),
        ("nucleo_h743", {"SYSCFG clock": None}, "SYSCFG was used without its clock"),
        ("nucleo_h743", {"overdrive": None}, "voltage scale 1 is 480 MHz"),
        ("nucleo_h743", {"wait states": 0x23}, "needs 4 wait states at 240 MHz"),
        ("nucleo_h743", {"PLL range": 1 << 16}, "PLL1RGE"),
        ("nucleo_h743", {"PLL": 2 << 9 | 239}, "odd number"),
        ("nucleo_h743", {"D1 dividers": 4 << 4}, "AHB in voltage scale 0 is 480 MHz"),
        ("nucleo_h743", {"D3 dividers": None}, "APB4 is 240 MHz"),
        ("nucleo_h743", {"DWT key": None}, "written while locked"),
        ("nucleo_h743", {"trace on": None}, "before TRCENA"),
    ],
)
def test_one_mistake_is_rejected_by_name(board, changes, message):
    with pytest.raises(Rejected, match=message):
        set_up(board, changes)


def test_early_h743_silicon_stops_at_400_mhz():
    with pytest.raises(Rejected, match="VCO is 960 MHz"):
        set_up("nucleo_h743", revision=0x1003)
    slower = set_up("nucleo_h743", {"PLL": 1 << 9 | 199, "divisor": 109}, revision=0x1003)
    assert slower.clocks.tree.core == 400e6


@pytest.mark.parametrize(
    ("address", "value", "message"),
    [
        (L4_RCC + 0x0C, 0, "reconfigured while it was on"),
        (0x4002_2000, 0x700, "needs 4 wait states"),
        (0x4000_440C, 694, "only while it is disabled"),
        (0x4000_7080, 0, "STM32L476RG has no PWR_CR5"),
        (0x4001_3000, 0, "no model of the register at 0x40013000"),
    ],
)
def test_a_running_chip_is_checked_too(address, value, message):
    with pytest.raises(Rejected, match=message):
        set_up("cloudjam").write_register(address, 4, value)


def test_a_chip_has_only_its_own_uarts():
    with pytest.raises(Rejected, match="STM32F411RE has no model of the register at 0x40004800"):
        VirtualBoard("nucleo_f411", None).write_register(0x4000_4800, 4, 0)


def test_a_port_says_why_the_chip_cannot_hear_it():
    port = set_up("cloudjam", {"functions": 0x0700}).serial()
    assert port.read(1) == b"!"
    with pytest.raises(Rejected, match="cannot hear the host: PA3"):
        port.read(1)
    port = set_up("cloudjam").serial(baudrate=115200)
    port.reset_input_buffer()
    with pytest.raises(Rejected, match="the host uses 115200"):
        port.read(1)


@pytest.mark.parametrize("board", SET_UPS)
def test_bytes_take_their_time_and_overrun_a_firmware_that_does_not_read(board):
    twin = set_up(board)
    with twin.serial(timeout=0.5) as port:
        port.write(bytes(1000))
        twin.run(10 * 500.5 / 921_600)
        assert twin.overruns == 499
        started = twin.now
        assert port.read(2) == b"!"
        assert (twin.now - started, twin.overruns) == (pytest.approx(0.5), 999)
    with pytest.raises(serial.PortNotOpenError):
        port.read()


def test_dma_misses_tightly_coupled_memory_and_hides_behind_the_cache():
    twin, axi = VirtualBoard("nucleo_h743", None), 0x2400_0000
    with pytest.raises(Rejected, match="DMA cannot reach"):
        twin.dma_write(0x2000_0000, b"frame")
    twin.dma_write(axi, bytes(64))
    twin.write_register(0xE000_ED14, 4, 1 << 16)
    twin.dma_write(axi + 30, b"frame")
    assert twin.core.cpu.mem_read(axi + 30, 5) == bytes(5)
    twin.write_register(0xE000_EF5C, 4, axi + 32)
    assert twin.core.cpu.mem_read(axi + 30, 5) == b"\0\0ame"


@pytest.mark.parametrize("compiler", ["the host's", "ziglang"])
def test_the_hooks_are_compiled_once_into_the_cache(tmp_path, monkeypatch, compiler):
    if compiler == "ziglang":
        monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(paths, "CACHE", tmp_path)
    assert hooks.load_hooks.__wrapped__().run
    (library,) = tmp_path.rglob("*.so")
    monkeypatch.setattr(hooks, "compile_hooks", None)
    assert hooks.load_hooks.__wrapped__().run
    assert list(library.parent.iterdir()) == [library]
