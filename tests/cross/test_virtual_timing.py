"""The timing models: against cycles counted from their stated rules, and against the ruler that they come from."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from budget.cases import kernel_cases
from budget.program import built
from nnbake.common.errors import BadInput
from nnbake.virtual import BareMachine, Rejected
from nnbake.virtual.bare import DTCM_FOR_DATA
from support.bare_programs import PROGRAMS, build_program

WORKLOADS = ("dense_from_flash", "branches_and_tables", "loop_larger_than_the_cache", "floats_and_pairs")
FIGURES = {"cortex-m4": "cycles_l4", "cortex-m7": "cycles_h7"}  # the ruler's names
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

# The Cortex-M7's cycles for one turn of these instructions in a long row of them, with no cache misses.
M7_RULES = {
    "two instructions a cycle": ("adds r2, #1; eors r3, r0", 1),
    "one multiply a pair": ("smlad r2, r0, r0, r2; smlad r3, r0, r0, r3", 2),
    "a load rides beside a multiply": ("smlad r2, r0, r0, r2; ldr r3, [r0]", 1),
    "a store does not": ("smlad r2, r0, r0, r2; str r3, [r0]", 2),
    "an extend must come first": ("sxtb16 r2, r0; sxtb16 r3, r0", 2),
    "one shifted operand a pair": ("add r2, r0, r0, lsl #1; add r3, r0, r0, lsl #1", 2),
    "a product is late as a factor": ("mul r2, r2, r0", 2),
    "a loaded factor comes after two": ("ldr r2, [r0]; smlad r3, r2, r2, r3", 2),
    "two loads from one bank": ("ldr r2, [r0]; ldr r3, [r0, #8]", 2),
    "two loads from both banks": ("ldr r2, [r0]; ldr r3, [r0, #4]", 1),
    "an unaligned load": ("ldr r2, [r0, #1]; adds r3, #1", 4),
    "a load from a word just stored": ("str r3, [r0]; ldr r2, [r0]", 5),
    "a byte store holds its bank": ("strb r2, [r0]", 4),
    "several registers, two a cycle": ("ldm r0, {r1, r2, r3, r12}", 2),
    "division": ("udiv r2, r0, r0", 7),
    "a float result": ("vadd.f32 s0, s0, s1", 3),
    "a fused product as a factor": ("vfma.f32 s0, s0, s1", 5),
    "a fused product as an addend": ("vfma.f32 s0, s1, s1", 3),
}


def machine_with(folder, core="cortex-m4", preloads=True, **bodies):
    text = "".join(
        f'__attribute__((naked, aligned(8))) void {name}(void) {{ __asm__(".syntax unified; {body}; bx lr"); }}\n'
        for name, body in bodies.items()
    )
    return BareMachine(build_program(text, folder, core=core, keep=list(bodies)), core, preloads=preloads)


def test_each_rule_gives_its_cycles(tmp_path):
    machine = machine_with(tmp_path, **{f"f{number}": body for number, (body, _) in enumerate(RULES.values())})
    counted = {rule: machine.call(f"f{number}", RAM, RAM).cycles_0ws - RETURN for number, rule in enumerate(RULES)}
    assert counted == {rule: cycles for rule, (_, cycles) in RULES.items()}


def test_each_rule_of_the_m7_gives_its_cycles(tmp_path):
    bodies = {
        f"f{number}_{turns}": f".rept {turns}; {body}; .endr"
        for number, (body, _) in enumerate(M7_RULES.values())
        for turns in (20, 40)
    }
    machine = machine_with(tmp_path, "cortex-m7", **bodies)
    cycles = {name: machine.call(name, RAM).cycles_0ws for name in bodies}
    counted = {rule: (cycles[f"f{number}_40"] - cycles[f"f{number}_20"]) / 20 for number, rule in enumerate(M7_RULES)}
    assert counted == {rule: cycles for rule, (_, cycles) in M7_RULES.items()}


def test_the_m7_pays_for_a_branch_only_when_it_mispredicts(tmp_path):
    loop = "1: ands r2, r0, r1; beq 2f; nop; 2: subs r0, #1; bne 1b"
    machine = machine_with(tmp_path, "cortex-m7", loop=loop)
    always, alternating = (machine.call("loop", 1000, mask).cycles for mask in (0, 1))
    assert always < 4 * 1000 and alternating > always + 8 * 500


def test_pld_hides_the_misses_of_the_m7_unless_it_is_switched_off(tmp_path):
    loop = "1: pld [r0, #64]; ldr r2, [r0], #32; .rept 12; mla r3, r1, r1, r3; .endr; subs r1, #1; bne 1b"
    with_pld, without = (
        machine_with(tmp_path, "cortex-m7", preloads, stream=loop).call("stream", 0x0810_0000, 1000)
        for preloads in (True, False)
    )
    assert with_pld.cycles_0ws == without.cycles_0ws
    assert with_pld.cycles - with_pld.cycles_0ws < 200
    assert without.cycles - without.cycles_0ws == pytest.approx(18 * 1000, rel=0.01)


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


def test_saved_float_registers_count_as_stack(tmp_path):
    assert machine_with(tmp_path, saves="vpush {d8-d15}; vpop {d8-d15}").call("saves").stack == 64


def workloads(folder, level, core):
    source = (PROGRAMS / "workloads.c").read_text()
    return build_program(source, folder, level, core=core, keep=("bench_run", "bench_init", *WORKLOADS))


@pytest.mark.parametrize("core", FIGURES)
def test_the_profile_and_the_stack_add_up(tmp_path, core):
    machine = BareMachine(workloads(tmp_path, "-O2", core), core)
    machine.call("bench_init")
    call = machine.call("bench_run")
    assert sum(call.profile.values()) == call.cycles
    assert next(iter(call.profile)) == "dense_from_flash"
    assert set(WORKLOADS) <= set(call.profile)
    assert 40 * 8 <= call.stack <= 40 * 8 + 128


def assert_as_on_the_ruler(shared, elf, core, names, *last_steps):
    """Both start from the ELF's own data, and call these functions in turn."""
    ruler = [sys.executable, shared / "ruler" / "m4cycles", f"--core={core.removeprefix('cortex-')}", elf]
    report = json.loads(subprocess.check_output([*ruler, *(f"call:{name}" for name in names), *last_steps]))
    machine = BareMachine(elf, core)
    for name, figures in zip(names, report["calls"], strict=True):
        call = machine.call(name)
        assert (call.cycles, call.cycles_0ws) == (figures[FIGURES[core]], figures["cycles_0ws"])
        assert (call.instructions, call.stack) == (figures["instructions"], figures["stack"])
    return machine


@pytest.mark.parametrize("core", FIGURES)
@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
def test_it_agrees_with_the_ruler(shared, tmp_path, level, core):
    elf, dump = workloads(tmp_path, level, core), f"dump:bench_output={tmp_path / 'output'}"
    machine = assert_as_on_the_ruler(shared, elf, core, ["bench_init", *WORKLOADS], dump)
    assert machine.peek("bench_output") == (tmp_path / "output").read_bytes()


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")
@pytest.mark.parametrize("name", ["convolutions", "dense", "lstm", "float_layers"])
@pytest.mark.parametrize("in_dtcm", [True, False])
def test_the_m7_agrees_with_the_ruler_on_generated_kernels(shared, name, in_dtcm):
    compiled = next(case for case in kernel_cases("cortex-m7") if case.model_name == name).compile()
    if not in_dtcm:
        header = compiled.files["net.h"] + f"#undef NET_ARENA_SIZE\n#define NET_ARENA_SIZE {1 << 20}\n"
        compiled = replace(compiled, files=compiled.files | {"net.h": header})
    with built(compiled, "cortex-m7") as program:
        machine = assert_as_on_the_ruler(shared, program.elf, "cortex-m7", ["start", "run"])
    assert (machine.static_ram <= DTCM_FOR_DATA) == in_dtcm
