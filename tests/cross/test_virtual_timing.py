"""The timing model: against cycles counted from its stated rules, and against the ruler that it was adapted from."""

import json
import subprocess
import sys

import pytest

from nnbake.common.errors import BadInput
from nnbake.virtual import BareMachine, Rejected
from support.bare_programs import PROGRAMS, build_program

WORKLOADS = ("dense_from_flash", "branches_and_tables", "loop_larger_than_the_cache", "floats_and_pairs")
RETURN = 3  # bx lr
RAM = 0x2000_0100

# Instructions, with r0 and r1 pointing to RAM, and their cycles with no wait states.
RULES = {
    "arithmetic": ("adds r2, r3; smlad r2, r3, r3, r2", 2),
    "division": ("udiv r2, r0, r1", 7),
    "one load": ("ldr r2, [r0]", 2),
    "loads pipeline": ("ldr r2, [r0]; ldr r3, [r0, #4]; ldr r3, [r1]", 4),
    "a written-back base breaks the pipeline": ("ldr r2, [r0], #4; ldr r3, [r0]", 4),
    "an address from the last result": ("adds r0, #4; ldr r2, [r0]", 4),
    "a load after a store": ("str r2, [r0]; ldr r3, [r1]", 4),
    "a word at an odd address": ("ldr r2, [r0, #1]", 4),
    "a word at an even address": ("ldr r2, [r0, #2]", 3),
    "several registers": ("ldm r0, {r1, r2, r3}; strd r2, r3, [r0]", 7),
    "it folds into a 16-bit instruction": ("cmp r0, r0; it eq; moveq r2, r3", 2),
    "a load that fails its condition": ("cmp r0, r0; it ne; ldrne r2, [r0]", 2),
    "a taken branch": ("b 1f; nop; 1:", 2),
    "independent float arithmetic": ("vadd.f32 s0, s1, s2; vmul.f32 s3, s1, s2", 2),
    "a float result takes one cycle more": ("vadd.f32 s0, s1, s2; vmul.f32 s3, s0, s2", 3),
    "a double register is two single ones": ("vadd.f32 s1, s2, s2; vmov r2, r3, d0", 4),
    "an addend is ready in time": ("vfma.f32 s0, s1, s2; vfma.f32 s0, s1, s2; vmov r2, s3", 7),
    "a float division holds the FPU": ("vdiv.f32 s0, s1, s2; vmov r2, s0", 16),
    "integer instructions go on meanwhile": ("vdiv.f32 s0, s1, s2; .rept 9; adds r2, r3; .endr; vmov r2, s0", 16),
    "a float store waits for its value": ("vmul.f32 s0, s1, s2; vstr s0, [r0]", 4),
}


def machine_with(folder, **bodies):
    text = "".join(
        f'__attribute__((naked, aligned(8))) void {name}(void) {{ __asm__(".syntax unified; {body}; bx lr"); }}\n'
        for name, body in bodies.items()
    )
    return BareMachine(build_program(text, folder, keep=list(bodies)))


def test_each_rule_gives_its_cycles(tmp_path):
    machine = machine_with(tmp_path, **{f"f{number}": body for number, (body, _) in enumerate(RULES.values())})
    counted = {rule: machine.call(f"f{number}", RAM, RAM).cycles_0ws - RETURN for number, rule in enumerate(RULES)}
    assert counted == {rule: cycles for rule, (_, cycles) in RULES.items()}


def test_a_loop_slows_down_once_it_outgrows_the_instruction_cache(tmp_path):
    loop = "1: .rept {}; add.w r2, r2, #1; .endr; subs r0, #1; bne.w 1b"
    machine = machine_with(tmp_path, fits=loop.format(240), spills=loop.format(280))
    fits, spills = machine.call("fits", 100), machine.call("spills", 100)
    assert fits.cycles / fits.cycles_0ws < 1.03
    assert spills.cycles / spills.cycles_0ws == pytest.approx(2.5, rel=0.03)  # five cycles for two instructions


def test_faults_and_endless_loops_are_reported(tmp_path):
    machine = machine_with(tmp_path, pair="ldrd r2, r3, [r0]", store="str r1, [r0]", endless="1: b 1b")
    with pytest.raises(Rejected, match=f"{machine.symbol('pair')[0] - 1:#010x} on an unaligned multi-word access"):
        machine.call("pair", RAM + 2)
    with pytest.raises(Rejected, match="no memory"):
        machine.call("store", 0x6000_0000)
    with pytest.raises(Rejected, match="store to flash"):
        machine.call("store", 0x0800_0000)
    with pytest.raises(Rejected, match="did not return within 1,000 cycles"):
        machine.call("endless", max_cycles=1000)
    with pytest.raises(BadInput, match="no symbol absent"):
        machine.call("absent")
    assert machine.call("pair", RAM).instructions == 2


def workloads(folder, level):
    source = (PROGRAMS / "workloads.c").read_text()
    return build_program(source, folder, level, keep=("bench_run", "bench_init", *WORKLOADS))


def test_the_profile_and_the_stack_add_up(tmp_path):
    machine = BareMachine(workloads(tmp_path, "-O2"))
    machine.call("bench_init")
    call = machine.call("bench_run")
    assert sum(call.profile.values()) == call.cycles
    assert next(iter(call.profile)) == "dense_from_flash"
    assert set(WORKLOADS) <= set(call.profile)
    assert 40 * 8 <= call.stack <= 40 * 8 + 128


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
def test_it_agrees_with_the_ruler(shared, tmp_path, level):
    elf, names = workloads(tmp_path, level), ["bench_init", *WORKLOADS]
    steps = [f"call:{name}" for name in names] + [f"dump:bench_output={tmp_path / 'output'}"]
    report = json.loads(subprocess.check_output([sys.executable, shared / "ruler" / "m4cycles", elf, *steps]))
    machine = BareMachine(elf)
    for name, ruler in zip(names, report["calls"], strict=True):
        call = machine.call(name)
        assert (call.cycles, call.cycles_0ws) == (ruler["cycles_l4"], ruler["cycles_0ws"])
        assert (call.instructions, call.stack) == (ruler["instructions"], ruler["stack"])
    assert machine.peek("bench_output") == (tmp_path / "output").read_bytes()
