"""Exceptions, the NVIC, SysTick and sleep on the virtual core, as small programs see them."""

import os
import signal

import pytest

from nnbake.boards import load_board
from nnbake.common.errors import BadInput
from nnbake.virtual import Peripheral, Rejected, Site, VirtualBoard
from support.bare_programs import build_program

NOTES = 0x2001_0000
HARD_FAULT, BUS_FAULT, USAGE_FAULT, SV_CALL, PEND_SV, SYS_TICK, IRQ0, IRQ1, IRQ2 = 3, 5, 6, 11, 14, 15, 16, 17, 18
FORCED = 1 << 30


@pytest.fixture
def boot(tmp_path):
    def boot(main, handler="void handler(void) { note(exception()); }", board="cloudjam"):
        source = f'#include "core_test.h"\n{handler}\nint main(void) {{ {main}; return 0; }}'
        return VirtualBoard(board, build_program(source, tmp_path, core=load_board(board).core))

    return boot


def notes(twin, seconds=1.0):
    twin.run(seconds)
    return [twin.core.word(NOTES + 4 + 4 * index) for index in range(twin.core.word(NOTES))]


FAULTS = {
    "unaligned ldrd": ('ASM("ldrd r2, r3, [%0]" :: "r"(0x20000002) : "r2", "r3")', 1 << 24, b"\xe9"),
    "unaligned stm": ('ASM("stmdb %0, {r2, r3}" :: "r"(0x20000101))', 1 << 24, b"\xe9"),
    "conditional ldrd": (
        'ASM("cmp r0, r0; it eq; ldrdeq r2, r3, [%0]" :: "r"(0x20000002) : "r2", "r3")',
        1 << 24,
        b"\xe9",
    ),
    "undefined instruction": ('ASM("udf #1")', 1 << 16, b"\xde"),
    "FPU off": ('ASM("vadd.f32 s0, s0, s0")', 1 << 19, b"\xee"),
}


@pytest.mark.parametrize("board", ["cloudjam", "nucleo_h743"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_usage_fault_escalates_with_its_cause_and_address(boot, board, name):
    statement, cause, opcode = FAULTS[name]
    twin = boot(statement, board=board)
    exception, cfsr, hfsr, _, pc = notes(twin)
    assert (exception, cfsr, hfsr) == (HARD_FAULT, cause, FORCED)
    assert twin.core.cpu.mem_read(pc + 1, 1) == opcode


@pytest.mark.parametrize(
    ("board", "address"),
    [
        ("cloudjam", 0x2001_8000),
        ("cloudjam", 0x1000_8000),
        ("cloudjam_f401", 0x1000_0000),
        ("nucleo_h743", 0x3000_0000),
    ],
)
def test_memory_that_is_absent_or_has_no_clock_gives_a_bus_fault(boot, board, address):
    twin = boot(f"SHCSR = 1 << 17; REG({address}) = 1", board=board)
    assert notes(twin)[:4] == [BUS_FAULT, 1 << 15 | 1 << 9, 0, address]


def test_the_h743s_second_ram_works_once_it_has_its_clock(boot):
    twin = boot("REG(0x580244DC) = 1 << 29; REG(0x30000000) = 7; note(REG(0x30000000))", board="nucleo_h743")
    assert notes(twin) == [7]


@pytest.mark.parametrize(("target", "cause"), [(0x0800_0400, 1 << 17), (0x6000_0001, 1 << 8)])
def test_a_jump_to_an_even_address_or_to_nowhere_faults(boot, target, cause):
    exception, cfsr, *_, pc = notes(boot(f'ASM("blx %0" :: "r"({target}))'))
    assert (exception, cfsr, pc) == (HARD_FAULT, cause, target & ~1)


def test_what_no_handler_can_take_is_rejected(boot):
    with pytest.raises(Rejected, match=r"locked up at 0x08\w+ on an undefined instruction"):
        notes(boot('ASM("cpsid f; udf #0")'))
    with pytest.raises(Rejected, match="stores to flash, at 0x08001000"):
        notes(boot("REG(0x08001000) = 0"))
    with pytest.raises(Rejected, match="locked up"):
        VirtualBoard("cloudjam", None).run(0.1)


def test_interrupts_wait_for_their_masks_and_go_by_priority(boot):
    main = """
        NVIC_IPR(0) = 0x80, NVIC_IPR(1) = 0x40, NVIC_IPR(2) = 0xC0;
        NVIC_ISPR = 15; note(100);
        ASM("cpsid i"); NVIC_ISER = 7; note(101);
        ASM("msr basepri, %0; cpsie i" :: "r"(0xC0)); note(102);
        ASM("msr basepri, %0" :: "r"(0)); note(103);
        ASM("svc 0"); ICSR = 1 << 28; note(NVIC_ISPR); NVIC_ICPR = 8; note(NVIC_ISPR)
    """
    assert notes(boot(main)) == [100, 101, IRQ1, IRQ0, 102, IRQ2, 103, SV_CALL, PEND_SV, 8, 0]


def test_only_a_more_urgent_interrupt_nests(boot):
    handler = "void handler(void) { note(exception()); if (exception() == 16) NVIC_ISPR = 6; note(exception() + 100); }"
    main = "NVIC_IPR(0) = NVIC_IPR(2) = 0x80; NVIC_ISER = 7; NVIC_ISPR = 1"
    assert notes(boot(main, handler)) == [IRQ0, IRQ1, 100 + IRQ1, 100 + IRQ0, IRQ2, 100 + IRQ2]


WORK = """
    volatile uint32_t ticks;
    volatile float scratch;
    void handler(void) {
        ticks++;
        scratch = ticks * 1.5f + 3;
        ASM("sadd8 r0, r1, r2; cmp r0, #0" ::: "r0", "cc");
    }
    __attribute__((noinline)) uint32_t work(void) {
        uint32_t x = 1;
        float sum = 0;
        for (int i = 0; i < 5000; i++) {
            x = x * 1664525 + 1013904223;
            ASM("usub8 r2, %0, %1; nop; sel %0, %0, %1; cmp %0, %1; ite hi; addhi %0, #3; subls %0, #7"
                : "+r"(x) : "r"(i * 0x01020304) : "r2", "cc");
            sum = sum * 0.5f + (x >> 20);
        }
        return x + (uint32_t)sum;
    }
"""


@pytest.mark.parametrize("stack", ["", 'ASM("msr psp, %0; msr control, %1; isb" :: "r"(0x20004004), "r"(2))'])
def test_interrupted_code_keeps_its_registers_flags_and_floats(boot, stack):
    main = f"ENABLE_FPU(); ticks = 0; {stack}; note(work()); START_TICKS(101); note(work()); note(ticks); finish()"
    undisturbed, interrupted, ticks = notes(boot(main, WORK))
    assert interrupted == undisturbed
    assert ticks > 1000


@pytest.mark.parametrize("address", [0x2000_3000, 0x0800_3000, 0xE000_E014], ids=["RAM", "flash", "register"])
def test_the_first_load_from_a_page_leaves_no_condition_behind(boot, address):
    """Unicorn writes out the state of an IT block when a load in it misses the TLB, and does not clear it again."""
    count = "adds %0, #1; " * 4
    block = f"cmp r0, r0; itete eq; ldreq r2, [%1]; movne r2, #0; moveq r2, #1; movne r2, #2; b 1f; 1: {count}"
    assert notes(boot(f'uint32_t n = 0; ASM("{block}" : "+l"(n) : "l"({address}) : "r2", "cc"); note(n)')) == [4]


def test_sleep_skips_time_and_stops_the_cycle_counter(boot):
    handler = "volatile uint32_t ticks; void handler(void) { ticks++; }"
    main = 'ticks = 0; START_CYCCNT(); START_TICKS(4000); while (ticks < 10000) ASM("wfi"); note(CYCCNT)'
    twin = boot(main, handler)  # at the 4 MHz that an L4 starts with, a tick a millisecond
    assert notes(twin, 9.99) == []
    (awake,) = notes(twin, 0.02)
    assert 10_000 * 25 < awake < 10_000 * 60


def test_a_masked_interrupt_ends_wfi_without_being_taken(boot):
    main = 'ASM("cpsid i"); START_TICKS(4000); ASM("wfi"); note(SYST_CSR >> 16); note(SYST_CSR >> 16); ASM("cpsie i")'
    assert notes(boot(main)) == [1, 0, SYS_TICK]


def test_polling_a_flag_takes_the_right_time_in_few_instructions(boot):
    main = "START_CYCCNT(); SYST_RVR = 999999; SYST_CVR = 0; SYST_CSR = 5; while (!(SYST_CSR >> 16)) {} note(CYCCNT)"
    twin = boot(main)
    assert notes(twin) == [pytest.approx(1_000_000, abs=50)]
    assert twin.core.state.instructions < 500


def test_the_counter_follows_each_cores_timing_model(boot):
    main = """
        REG(0xE000EDFC) = 1 << 24; REG(0xE0001FB0) = 0xC5ACCE55; START_CYCCNT(); CYCCNT = -500;
        ASM("movw r2, #1000; 1: udiv r3, r2, r2; subs r2, #1; bne 1b" ::: "r2", "r3", "cc"); note(CYCCNT + 500)
    """
    m7, m4 = boot(main, board="nucleo_h743"), boot(main)
    assert (m7.counts, notes(m7)) == ("cycles", [pytest.approx(8_000, rel=0.02)])
    assert (m4.counts, notes(m4)) == ("cycles", [pytest.approx(10_000, rel=0.11)])


def test_the_h743s_reads_follow_its_caches_and_wait_states(boot):
    """Each figure is for 64 loads, from as many lines."""
    main = """
        REG(0xE000EDFC) = 1 << 24; REG(0xE0001FB0) = 0xC5ACCE55; START_CYCCNT(); REG(0xE000ED14) = 1 << 17;
        static const uint32_t from[] = {0x20000000, 0x20000000, 0x24000000, 0x24000000, 0x24000000, 0x24000000,
                                        0x08010000, 0x08020000};
        for (volatile int turn = 0; turn < 8; turn++) {
            if (turn == 4) REG(0xE000ED14) = 3 << 16;
            if (turn == 7) REG(0x52002000) = 2;
            uint32_t address = from[turn], start = CYCCNT;
            ASM(".rept 64; ldr r2, [%0], #32; .endr" : "+r"(address) : : "r2");
            note(CYCCNT - start);
        }
    """
    _, dtcm, _, uncached, cold, warm, slow_flash, fast_flash = notes(boot(main, board="nucleo_h743"))
    assert dtcm == pytest.approx(64, abs=8) and warm == pytest.approx(dtcm, abs=2)
    assert uncached == pytest.approx(cold, abs=2) and cold == pytest.approx(dtcm + 64 * 5, rel=0.05)
    assert slow_flash - fast_flash == pytest.approx(64 * (7 - 2), abs=8)


def test_a_reset_keeps_ram_and_clears_the_core(boot):
    main = """
        if (REG(0x20000000) != 42) {
            REG(0x20000000) = 42; NVIC_ISER = 1; ASM("cpsid i"); AIRCR = 0x05FA0004; for (;;) {}
        }
        note(NVIC_ISER); ICSR = 1 << 28
    """
    assert notes(boot(main)) == [0, PEND_SV]


def test_ctrl_c_inside_a_peripheral_stops_the_run(boot, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    class Interrupting(Peripheral):
        def write(self, offset, value):
            os.kill(os.getpid(), signal.SIGINT)

    twin = boot("for (;;) REG(0x40000000) = 1")
    twin.attach(Interrupting(twin, Site("TIM2", 0x4000_0000)))
    with pytest.raises(KeyboardInterrupt):
        twin.run(1000)


def test_an_image_must_be_an_elf_file_that_fits(tmp_path):
    with pytest.raises(BadInput, match="not an ELF file"):
        VirtualBoard("cloudjam", load_board("cloudjam").path)
    small = load_board("cloudjam")
    small = small.model_copy(update={"flash": small.flash.model_copy(update={"kib": 4})})
    with pytest.raises(Rejected, match="outside the STM32L476RG's flash"):
        VirtualBoard(small, build_program("const char reset[5000] = {1};", tmp_path))
