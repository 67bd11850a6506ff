"""NAME_STACK_SIZE in the builds that test_sizes.py leaves out, and the analysis that proves it.

These are the models with the largest frames. `benchmarks/stack.py` tries every model in every build.
"""

import re
import shutil
import subprocess

import pytest

from budget.call_graph import CallGraph, Unbounded
from budget.cases import kernel_cases
from budget.stack_builds import Build
from nnbake.compiler import Options, Target, compile_model
from nnbake.tflite import write_model
from synthetic import kernels, large
from synthetic.networks import random_network

pytestmark = [
    pytest.mark.skipif(not shutil.which(tool), reason=f"needs {tool}")
    for tool in ("arm-none-eabi-gcc", "clang", "llvm-objdump")
]


@pytest.mark.parametrize(
    ("build", "made_for", "models"),
    [
        (Build("gcc", "cortex-m0", "-O3"), "cortex-m0", "int16 signed_block"),
        (Build("clang", "cortex-m0", "-O2"), "cortex-m0", "float_layers depthwise"),
        (Build("zig", "riscv32", "-O2"), "riscv32", "int16 float_recurrent"),
        (Build("gcc", "cortex-m7", "-Og"), "cortex-m7", "convolutions lstm"),
        (Build("clang", "cortex-m33", "-O3 -mno-unaligned-access"), "cortex-m33", "convolutions float_layers"),
        (Build("clang", "cortex-m7", "-O3"), "cortex-m7", "long_dense"),
        (Build("gcc", "cortex-m4", "-O2 -ffixed-r9"), "cortex-m4", "few_weight_values"),
        (Build("gcc", "cortex-m4", "-O0"), "cortex-m4", "functions float_recurrent"),
        (Build("clang", "cortex-m3", "-O0"), "cortex-m3", "lstm float_recurrent"),
        (Build("gcc", "cortex-m0", "-Os"), "cortex-m4", "convolutions"),
    ],
    ids=str,
)
def test_the_header_has_a_bound_for_each_build(build, made_for, models):
    cases = {case.model_name: case for case in kernel_cases(made_for)}
    for name in models.split():
        proof = build.prove(cases[name].compile().files)
        assert proof.spare >= 0, f"{name} {proof}"


def test_the_bound_is_what_ram_counts_and_takes_in_the_self_test():
    compiled = compile_model(write_model(kernels.float_recurrent()), Options(target=Target(), self_test=True))
    proof = Build("gcc", "cortex-m4", "-O2").prove(compiled.files)
    assert proof.bound == compiled.stack_size and proof.spare >= 0
    assert proof.deepest.frames[0][0] == "net_self_test" and proof.deepest.frames[-1][0].startswith("net.")


@pytest.mark.parametrize("build", [Build("gcc", "cortex-m0", "-O3"), Build("gcc", "cortex-m7", "-Og")], ids=str)
def test_the_bound_takes_in_a_push(build):
    options = Options(target=Target(build.core), hop=2, self_test=True)
    compiled = compile_model(write_model(random_network(0, "separable")), options)
    proof = build.prove(compiled.files)
    assert proof.bound == compiled.stack_size and proof.spare >= 0


def test_the_frame_of_a_run_does_not_grow_with_the_model():
    files = compile_model(write_model(large.varied_chain(24)), Options(target=Target("cortex-m4"))).files
    (entry, frame), *_ = Build("clang", "cortex-m4", "-O2").prove(files).deepest.frames
    assert entry == "net_run" and frame <= 64


def graph_of(source, folder, core="cortex-m4"):
    (folder / "a.c").write_text(source)
    flags = f"-mthumb -mcpu={core} -O1 -fno-inline -fstack-usage"
    for words in ("-c a.c", "-nostartfiles -e top a.o -o a.elf"):
        subprocess.run(f"arm-none-eabi-gcc {flags} {words}".split(), cwd=folder, check=True)
    return CallGraph(folder / "a.elf")


@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m4"])
def test_frames_are_those_that_gcc_reports_and_assembly_counts_too(core, tmp_path):
    source = """
        __attribute__((naked)) void routine(void) {
            __asm__("push {r4, r5, lr}; sub sp, #40; add sp, #40; pop {r4, r5, pc}");
        }
        int large(int n) { volatile char bytes[5000]; bytes[n] = 1; routine(); return bytes[0]; }
        int small(int n) { volatile char bytes[50]; bytes[n] = 1; return bytes[0]; }
        int top(int n) { return n ? small(n) + 1 : large(n) + 2; }
    """
    deepest = graph_of(source, tmp_path, core).deepest("top")
    usage = {name: int(size) for name, size in re.findall(r":(\w+)\t(\d+)", (tmp_path / "a.su").read_text())}
    assert usage["routine"] == 0
    assert deepest.frames == (("top", usage["top"]), ("large", usage["large"]), ("routine", 52))


@pytest.mark.parametrize(
    "source",
    [
        "int top(int n) { return n < 2 ? n : top(n - 1) + top(n - 2); }",
        "int top(int (*other)(void)) { return other() + 1; }",
        "int top(int n) { volatile char bytes[n]; return bytes[0]; }",
    ],
)
def test_code_without_a_bound_is_refused(source, tmp_path):
    with pytest.raises(Unbounded):
        graph_of(source, tmp_path).deepest("top")
