"""Random straight code computes the same after it is ordered for the Cortex-M7."""

import random
import re
import subprocess

import unicorn
from unicorn import arm_const

from nnbake.backends.dsp.issue_order import for_dual_issue
from nnbake.compiler import Options, Target, compile_model
from nnbake.tflite import write_model
from support.platforms import DSP
from synthetic import kernels

RAM, CODE = 0x2000_0000, 0x0800_0000
REGISTERS = ("r3", "r4", "r5", "r6", "r12", "lr")
# r0 and r1 point at the same bytes, and r2 at constants. A semicolon joins lines that belong together.
FORMS = """\
ldr {a}, [{p}, #{word}] | ldrsb {a}, [{p}, #{n}] | ldrh {a}, [{p}], #4 | ldr {a}, [{p}, #4]!
ldr {a}, [r2, #{word}] | str {a}, [{p}, #{word}] | strb {a}, [{p}, #{n}] | strh {a}, [{p}], #4
str {a}, [sp, #{word}] | ldr {a}, [sp, #{word}] | ldm {p}!, {{r3-r5}} | stm {p}!, {{r4, r6, lr}} | adds {p}, #4
pld [r2, #96] | uxtb r7, {b}; ldrb {a}, [r2, r7] | smlad {a}, {b}, {c}, {d} | smuad {a}, {b}, {c}
smlabt {a}, {b}, {c}, {d} | smmlar {a}, {b}, {c}, {d} | mul {a}, {b}, {c} | smlal r3, r4, {b}, {c}
smull r5, r6, {b}, {c} | ssat {a}, #8, {b}, asr #3 | ssat16 {a}, #8, {b} | bfi {a}, {b}, #8, #8
sxtb16 {a}, {b}, ror #8 | sxtab16 {a}, {b}, {c} | pkhbt {a}, {b}, {c}, lsl #16 | shadd16 {a}, {b}, {c}
sadd16 {a}, {b}, {c} | ssub8 {a}, {b}, {c}; sel {d}, {b}, {c} | add {a}, {b} | add {a}, {b}, {c}, asr #31
subs {a}, {b}, #1 | mvn {a}, {b}, lsr #9 | movw {a}, #{n} | movt {a}, #{n} | asr {a}, {b}, #8 | eor {a}, {b}, {c}
mov {a}, {b} | cmp {a}, {b} | it lt; movlt {a}, {b} | it gt; subgt {a}, {b}, #3 | adc {a}, {b}, {c}
udiv {a}, {b}, {c}"""


def random_code(seed):
    rng, forms, lines = random.Random(seed), FORMS.replace("\n", " | ").split(" | "), []
    for form in rng.choices(forms, k=60):
        names = dict(zip("abcd", rng.choices(REGISTERS, k=4), strict=True))
        names |= {"p": rng.choice(("r0", "r1")), "n": rng.randrange(12), "word": 4 * rng.randrange(3)}
        lines += form.format(**names).split("; ")
    return lines


def assembled(routines, folder):
    text = "".join("\n".join([".balign 512", *lines, "mrs r8, apsr", "bx r9", ""]) for lines in routines)
    (folder / "code.s").write_text(f".syntax unified\n.thumb\n{text}")
    subprocess.run(["arm-none-eabi-as", "-mcpu=cortex-m7", "code.s", "-o", "code.o"], cwd=folder, check=True)
    subprocess.run(["arm-none-eabi-objcopy", "-O", "binary", "code.o", "code.bin"], cwd=folder, check=True)
    return (folder / "code.bin").read_bytes()


def state_after(cpu, routine, seed):
    rng, numbers = random.Random(seed), [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(15)]
    cpu.mem_write(RAM, rng.randbytes(4096))
    values = [RAM, RAM + 4, RAM + 2048, *(rng.getrandbits(32) for _ in range(12))]
    values[9], values[13] = CODE - 3, RAM + 3072
    for number, value in zip(numbers, values, strict=True):
        cpu.reg_write(number, value)
    cpu.reg_write(arm_const.UC_ARM_REG_APSR_NZCVQG, 0)
    cpu.emu_start(CODE + 512 * routine + 1, CODE - 4)
    state = [cpu.reg_read(number) for number in numbers]
    state[8] >>= 28  # of the flags, only those for conditions last beyond a routine's straight code
    return state, cpu.mem_read(RAM, 4096)


def test_random_code_computes_the_same_in_its_new_order(tmp_path):
    DSP.require()
    written = [random_code(seed) for seed in range(300)]
    ordered = [for_dual_issue(lines, read_only=frozenset({"r2"})) for lines in written]
    assert all(sorted(new) == sorted(old) and new != old for new, old in zip(ordered, written, strict=True))
    cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M7)
    cpu.mem_map(RAM, 4096)
    cpu.mem_map(CODE - 4096, 1 << 20)
    cpu.mem_write(CODE, assembled(written + ordered, tmp_path))
    for seed, lines in enumerate(written):
        assert state_after(cpu, seed, seed) == state_after(cpu, len(written) + seed, seed), lines


def test_only_the_cortex_m7_gets_the_new_order_whichever_core_came_first():
    model = write_model(kernels.arithmetic())
    cores = ("cortex-m4", "cortex-m7") * 2
    sources = (compile_model(model, Options(target=Target(core))).files["net.c"] for core in cores)
    m4, m7, m4_again, m7_again = (re.findall(r'^    "  (\w+)', source, re.MULTILINE) for source in sources)
    assert m4 == m4_again != m7 == m7_again
