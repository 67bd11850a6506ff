"""The generated C in other people's builds: other compilers, and flags that take registers or instructions away."""

import re
import subprocess

import pytest

from nnbake.common.files import write_files
from nnbake.compiler import Options, compile_model
from nnbake.tflite import write_model
from support.any_plan import choose_at_random
from support.harness import check
from support.platforms import CLANG, DSP, M4_FLAGS, STRICT_CLANG
from synthetic import Builder, random_network

GCC = "arm-none-eabi-gcc -mthumb"
MAIN = (
    '#include "net.h"\nuint64_t arena[NET_ARENA_SIZE / 8];\nvoid _start(void) { net_reset(arena); net_run(arena); }\n'
)


@pytest.fixture(scope="module")
def networks():
    return [random_network(seed) for seed in range(7)]


def linked(folder, compile, model):
    """The disassembly of a program that runs the model, with unused sections dropped."""
    DSP.using(compile).require()
    write_files(folder, compile_model(model).files | {"main.c": MAIN})
    for command in (
        f"{compile} {M4_FLAGS} -ffunction-sections -c net.c main.c",
        f"{GCC} {M4_FLAGS} -nostartfiles -Wl,--gc-sections,--unresolved-symbols=ignore-all net.o main.o -o net.elf",
    ):
        subprocess.run(command.split(), cwd=folder, check=True)
    command = ["arm-none-eabi-objdump", "-d", "--no-show-raw-insn", "net.elf"]
    return subprocess.check_output(command, cwd=folder, text=True)


def functions(disassembly):
    return dict(re.findall(r"^\w+ <(\S+)>:\n((?:.+\n)+)", disassembly, re.MULTILINE))


@pytest.mark.parametrize(
    "compile",
    [
        f"{GCC} -O0",
        f"{GCC} -Os -fipa-ra",
        f"{GCC} -O2 -ffixed-r9",
        f"{GCC} -O2 -mno-unaligned-access",
        f"{CLANG} -O0 -munaligned-access",
        f"{CLANG} -O3 -munaligned-access",
        f"{CLANG} -O2 -ffixed-r9",
    ],
)
def test_every_family_is_exact(compile, networks, monkeypatch):
    choose_at_random(monkeypatch, 4)
    assert check(networks, platforms=[STRICT_CLANG.using(f"{compile} {M4_FLAGS}")], runs=2)


def test_several_models_link_under_lto(networks):
    flags = f"{GCC} {M4_FLAGS} -O2 -flto -flto-partition=max"
    platform = DSP.using(flags).linked_with(f"{flags} -nostartfiles -T mps2.ld")
    assert check(networks[:2], platforms=[platform], runs=2)


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
@pytest.mark.parametrize("compiler", [GCC, f"{CLANG} -munaligned-access"])
def test_r9_is_used_only_where_it_is_free(compiler, level, networks, tmp_path):
    model = write_model(networks[2])
    free = functions(linked(tmp_path, f"{compiler} {level}", model))
    assert any("smlad" in code and "r9" in code for code in free.values())
    assert not any(name.endswith("_in_c") for name in free)
    reserved = functions(linked(tmp_path, f"{compiler} {level} -ffixed-r9", model))
    assert any(name.endswith("_in_c") for name in reserved)
    assert not [name for name, code in reserved.items() if re.search(r"\br9\b", code) and not name.startswith("_")]


@pytest.mark.parametrize("register", ["r9", "r10"])
def test_a_single_pic_base_is_never_written(register, networks, tmp_path):
    code = linked(tmp_path, f"{GCC} -O2 -fPIC -msingle-pic-base -mpic-register={register}", write_model(networks[2]))
    name = {"r9": "r9", "r10": "sl"}[register]
    ours = "".join(text for function, text in functions(code).items() if not function.startswith(("_", "mem")))
    assert "conv_tiles" in code and not re.search(rf"\t(?!str|cmp|tst)[a-z.0-9]+\t{name},", ours)


def test_the_compiler_sees_no_body_of_an_assembly_routine(networks, tmp_path):
    """GCC 7 and older assumed that a naked function keeps every register that its C does not write."""
    source = compile_model(write_model(networks[2])).files["net.c"]
    plain = functions(linked(tmp_path, f"{GCC} -O2", write_model(networks[2])))
    flags = "-fstack-protector-all -finstrument-functions -Wshadow -Werror"
    instrumented = functions(linked(tmp_path, f"{GCC} -O2 {flags}", write_model(networks[2])))

    def mnemonics(found):
        return {name: re.findall(r":\t(\S+)", code) for name, code in found.items() if name.startswith("net.")}

    assert "naked" not in source and len(mnemonics(plain)) > 3
    assert mnemonics(instrumented).items() >= mnemonics(plain).items()


def test_a_long_routine_with_conditional_clamps_assembles_under_clang():
    graphs = []
    for depth in range(8, 40, 2):  # the clamps' IT blocks then fall at many positions in the text
        b = Builder(depth)
        y = b.conv(b.input((1, 3, 4, depth)), 4, 1, activation="relu6")
        y.quantization = y.quantization.of(0.04, -100)
        graphs.append((b.graph(), Options()))
    assert all("it gt" in compiled.files[f"{compiled.name}.c"] for compiled in check(graphs, platforms=[STRICT_CLANG]))


def test_the_published_split_it_block(shared):
    assert check(shared / "faults/compile/split_it_block.tflite").steps
