"""What real chips and debuggers do to firmware that would pass on a plain emulator."""

import functools

import numpy as np
import pytest

from nnbake.boards import load_board
from nnbake.build import App, build_image
from nnbake.common.elf import flash_contents
from nnbake.device import Device, open_port
from nnbake.device.link import Link
from nnbake.virtual import Rejected, VirtualBoard, field
from support.board_files import ONE_OF_EACH_FAMILY
from support.toy_models import INVERT, toy_app

MPU_CTRL, MPU_RASR, DEMCR, H7_PLLCFGR = 0xE000_ED94, 0xE000_EDA0, 0xE000_EDFC, 0x5802_442C
DSB, WFI, ISB = bytes.fromhex("bff34f8f"), bytes.fromhex("30bf"), bytes.fromhex("bff36f8f")

DELAY = """
#include "hal/core.h"
#include "hal/print.h"
int main(void)
{
    delay_us(4000);
    print("done\\n");
    return 0;
}
"""


@functools.cache
def runner(board):
    return build_image(load_board(board), toy_app(invert=(INVERT, 64)))


def booted(image):
    twin = VirtualBoard(image.board, image.elf)
    twin.run(0.002)
    return twin


def let_go(twin):
    """As pyOCD does at the end of a session, when the new firmware is already running."""
    twin.write_register(DEMCR, 4, 0)


@pytest.mark.parametrize("board", ["cloudjam", "nucleo_h743"])
def test_cycles_are_counted_after_a_debugger_has_stopped_the_counter(board):
    with open_port(runner(board)) as connection:
        twin, values = connection.virtual, np.zeros(64, np.uint8)
        model = Device(connection).models["invert"]
        expected = model.run(values).cycles
        let_go(twin)
        assert model.run(values).cycles == 0
        connection.link.hello()
        assert model.run(values).cycles == pytest.approx(expected, rel=0.2)


def test_a_delay_ends_though_a_debugger_stops_the_counter_during_it():
    twin = booted(build_image(load_board("cloudjam"), App("delay", [], 4, 8192, generated={"main.c": DELAY})))
    let_go(twin)
    assert Link(twin.serial()).read_line(0.01) == "done"


@pytest.mark.parametrize("board", ONE_OF_EACH_FAMILY)
def test_the_prefetched_instructions_are_dropped_after_each_sleep(board):
    code = b"".join(data for _, data in flash_contents(runner(board).elf))
    assert code.count(DSB + WFI + ISB) == code.count(DSB + WFI) > 0


def test_the_m7_may_not_read_ahead_into_external_memory_and_its_own_stays_normal():
    twin = booted(runner("nucleo_h743"))
    region = twin.read_register(MPU_RASR, 4)
    assert field(twin.read_register(MPU_CTRL, 4), 0) and field(region, 0)
    eighth = (2 << field(region, 1, 5)) // 8
    assert [n * eighth for n in range(8) if not field(region, 8 + n)] == [0x6000_0000, 0x8000_0000]
    never_executed, memory_type = field(region, 28), field(region, 16, 6)
    assert (never_executed, memory_type) == (1, 0)


def test_the_h743s_trace_clock_runs_on_the_pll():
    assert field(booted(runner("nucleo_h743")).read_register(H7_PLLCFGR, 4), 18)


@pytest.mark.parametrize(("register", "value"), [(MPU_CTRL, 1), (MPU_RASR, 0x3F)])
def test_the_twin_rejects_an_mpu_that_it_would_not_enforce(register, value):
    with pytest.raises(Rejected, match="MPU that denies"):
        VirtualBoard("nucleo_h743", None).write_register(register, 4, value)
