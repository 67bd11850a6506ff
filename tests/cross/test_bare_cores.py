"""The runner on each bare core: what it counts, and that it stops where such a core would."""

import numpy as np
import pytest

from nnbake.apps.runner import on_bare_core
from nnbake.boards import BareCore
from nnbake.build import build_image, sources
from nnbake.common.errors import BadInput
from nnbake.device import Device, open_port
from nnbake.device.link import Link
from nnbake.device.ports import Connection
from nnbake.virtual import BareRunner, Rejected
from support.toy_models import toy_app

CORES = ("cortex-m0", "cortex-m3", "cortex-m4", "cortex-m7", "cortex-m33", "riscv32")
ASM = "__asm__ volatile"

# in[0] picks a deed, and in[1] is its argument. They are all in one image, as building it takes most of the time.
DEEDS = {
    "invert": "EACH out[i] = ~in[i]",
    "load a word": "out[0] = *(volatile uint32_t *)(in + in[1])",
    "store a word": "*(volatile uint32_t *)(out + in[1]) = 1",
    "load a halfword": "out[0] = *(volatile uint16_t *)(in + in[1])",
    "store a halfword": "*(volatile uint16_t *)(out + in[1]) = 1",
    "take stack": "volatile uint8_t room[in[1] * 64]; room[0] = 1; out[0] = room[0]",
    "read nothing": "out[0] = *(volatile uint8_t *)(uintptr_t)in[1]",
    "read a peripheral": "out[0] = *(volatile uint8_t *)(0x40020000 + in[1])",
    "write flash": "*(volatile uint8_t *)(0x08000000 + in[1]) = 0",
    "jump to nothing": "((void (*)(void))(0x70000001 + in[1]))()",
    "spin": f'for (;;) {ASM}("")',
}
ARM_DEEDS = {
    "idle": f'if (in[1]) {ASM}(".rept 100; nop; .endr")',
    "load two words": f'{ASM}("mov r0, %0; ldm r0, {{r0, r1}}" : : "h"(in + in[1]) : "r0", "r1")',
    "divide": f'{ASM}(".short 0xFBB0, 0xF0F0" : : : "r0")',  # udiv r0, r0, r0
    "use the DSP": f'{ASM}(".short 0xFB20, 0x0000" : : : "r0")',  # smlad r0, r0, r0, r0
    "add floats": f'{ASM}(".short 0xEE30, 0x0A00")',  # vadd.f32 s0, s0, s0
    "add doubles": f'{ASM}(".short 0xEE30, 0x0B00")',  # vadd.f64 d0, d0, d0
}
RISCV_DEEDS = {
    "idle": f'if (in[1]) {ASM}(".rept 100; nop; .endr")',
    "load at an offset": f'{ASM}("lw t0, -1(%0)" : : "r"(in + in[1]) : "t0")',
    "store at an offset": f'{ASM}("sw zero, 3(%0)" : : "r"(out + in[1]))',
    "add floats": f'{ASM}(".word 0x00007053")',  # fadd.s ft0, ft0, ft0
}


class Bare:
    def __init__(self, core):
        self.deeds = DEEDS | (RISCV_DEEDS if core == "riscv32" else ARM_DEEDS)
        body = " else ".join(f"if (in[0] == {number}) {{ {text}; }}" for number, text in enumerate(self.deeds.values()))
        self.image = build_image(BareCore(core), on_bare_core(toy_app(toy=(body, 16)), BareCore(core)))

    def do(self, deed, argument=0):
        values = np.array([list(self.deeds).index(deed), argument, *range(14)], np.uint8)
        with BareRunner(self.image.hardware, self.image.elf, max_cycles=1_000_000) as line:
            link = Link(line)
            return Device(Connection(link, link.hello(), line)).models["toy"].run(values)

    def fault(self, deed, argument=0):
        try:
            self.do(deed, argument)
        except Rejected as rejected:
            return str(rejected).partition(", on ")[2]
        return None


@pytest.fixture(scope="module", params=CORES)
def bare(request):
    return Bare(request.param)


@pytest.mark.parametrize("core", CORES)
def test_each_compiler_builds_a_clean_runner_for_each_core(core, compiler, monkeypatch):
    monkeypatch.setattr(sources, "CFLAGS", (*sources.CFLAGS, "-Werror"))
    image = build_image(BareCore(core), on_bare_core(toy_app(toy=(DEEDS["invert"] + ";", 3000)), BareCore(core)))
    assert image.compiler.startswith("zig" if core == "riscv32" else compiler)
    values = np.random.default_rng(0).integers(0, 256, 3000, np.uint8)
    with open_port(image) as connection:
        np.testing.assert_array_equal(Device(connection).models["toy"].trace(values).outputs[0][0], ~values)
        assert connection.link.resends == 0


def test_only_a_core_with_a_timing_model_gives_a_time(bare):
    short, long = bare.do("idle", 0), bare.do("idle", 1)
    if timing := bare.image.hardware.timing:
        assert long.milliseconds == pytest.approx(long.cycles / timing.clock_mhz / 1000)
    else:
        assert long.milliseconds is None
        assert long.cycles - short.cycles == pytest.approx(100, abs=2)


def test_the_stack_is_measured_and_its_overflow_is_named(bare):
    assert bare.do("take stack", 11).stack - bare.do("take stack", 1).stack == 640
    assert bare.fault("take stack", 80) == "an overflow of the stack"


@pytest.mark.parametrize("deed", ["load a word", "store a word", "load a halfword", "store a halfword"])
def test_an_unaligned_access_stops_only_the_cores_that_fault_on_it(bare, deed):
    strict = bare.image.hardware.core in ("cortex-m0", "riscv32")
    assert bare.fault(deed, 1) == ("an unaligned access" if strict else None)
    assert bare.fault(deed, 2) == ("an unaligned access" if strict and "a word" in deed else None)


def test_an_offset_or_a_second_word_counts_towards_alignment(bare):
    if bare.image.hardware.core == "riscv32":
        for deed in ("load at an offset", "store at an offset"):
            assert (bare.fault(deed, 1), bare.fault(deed, 4)) == (None, "an unaligned access")
    else:
        assert bare.fault("load two words", 4) is None and "unaligned" in bare.fault("load two words", 2)


def test_each_core_lacks_the_instructions_that_the_real_one_does(bare):
    optional = ["divide", "use the DSP", "add floats", "add doubles"]
    has = {"cortex-m0": 0, "cortex-m3": 1, "cortex-m4": 3, "cortex-m33": 3, "cortex-m7": 4, "riscv32": 0}
    working = [deed for deed in optional if deed in bare.deeds and bare.fault(deed) is None]
    assert working == optional[: has[bare.image.hardware.core]]


def test_stray_addresses_and_endless_loops_are_reported(bare):
    assert bare.fault("read nothing") == "an access to an address with no memory"
    assert bare.fault("read a peripheral") == "a read of 0x40020000, where there is no memory"
    assert bare.fault("jump to nothing") == "a jump to an address with no code"
    with pytest.raises(Rejected, match=r"stopped at 0x0800\w{4} in toy_run, on a store to flash"):
        bare.do("write flash")
    with pytest.raises(Rejected, match="has not answered within 1,000,000"):
        bare.do("spin")


def test_a_bare_cores_image_is_never_flashed(bare):
    with pytest.raises(BadInput, match="only emulated"), open_port(bare.image, "auto"):
        pass
