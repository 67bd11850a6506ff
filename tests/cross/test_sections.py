"""NAME_WEIGHTS_SECTION and NAME_CODE_SECTION: where things land in a linked program, and that it still runs."""

import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile

from nnbake.common.files import write_files
from nnbake.compiler import Options, Target, compile_model
from nnbake.tflite import write_model
from support.platforms import CLANG, DRIVER, DSP, M4_FLAGS, WARNINGS
from synthetic import Builder, in_float

GCC = f"arm-none-eabi-gcc -mthumb {M4_FLAGS}"
OWN_CLANG = f"{CLANG} {M4_FLAGS} -munaligned-access"
LLD = f"{sys.executable} -m ziglang ld.lld"
# The kernels lie too far from the other code for a plain branch.
SCRIPT = """ENTRY(start)
MEMORY { low : ORIGIN = 0, LENGTH = 4M  high : ORIGIN = 0x20000000, LENGTH = 4M }
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > low
    .tables : { *(.tables) } > low
    .own : { *(.own) } > low
    .fast : { *(.fast) } > high
    .data : { *(.data*) *(.bss*) } > high
    free_memory = .;
    stack_top = 0x20400000;
    /DISCARD/ : { *(.ARM.exidx*) }
}
"""
MACROS = '-DNNBAKE_CODE_SECTION=".fast" -DNNBAKE_WEIGHTS_SECTION=".tables" -DPLAIN_WEIGHTS_SECTION=".own"'
MAIN = """#include "tuned.h"
#include "floats.h"
#include "plain.h"
static uint64_t arena[(TUNED_ARENA_SIZE + FLOATS_ARENA_SIZE + PLAIN_ARENA_SIZE) / 8];
void run_script(void) {
    if (tuned_self_test(arena) || floats_self_test(arena) || plain_self_test(arena)) __builtin_trap();
}
"""


@pytest.fixture(scope="module")
def files():
    b = Builder(0)
    b.softmax(b.dense(b.conv(b.input((1, 6, 6, 3)), 8, activation="relu"), 5))
    models = {"tuned": b.graph(), "floats": in_float(b.graph()), "plain": b.graph()}
    found = {"main.c": MAIN, "link.ld": SCRIPT}
    for name, graph in models.items():
        target = Target("cortex-m3" if name == "plain" else "cortex-m4")
        found |= compile_model(write_model(graph), Options(name, target=target, self_test=True)).files
    return found


def run(command, folder):
    done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, f"{command}\n{done.stderr[:3000]}"
    return done.stdout.strip()


def sections_of_symbols(path):
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        return [
            (symbol.name, elf.get_section(symbol["st_shndx"]).name)
            for symbol in elf.get_section_by_name(".symtab").iter_symbols()
            if symbol["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT") and isinstance(symbol["st_shndx"], int)
        ]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (GCC, "-Os"),
        (GCC, "-O2 -flto"),
        (GCC, "-Os -mno-unaligned-access"),
        (OWN_CLANG, "-Os -flto"),
        (OWN_CLANG, "-Os -flto=thin"),
    ],
)
def test_weights_and_kernels_lie_in_their_sections_and_run_there(compiler, flags, files, tmp_path):
    DSP.using(compiler).require()
    write_files(tmp_path, files)
    run(f"{compiler} {flags} {WARNINGS} {MACROS} -ffunction-sections -c main.c tuned.c floats.c plain.c", tmp_path)
    run(f"{GCC} -c {DRIVER}/mps2.c", tmp_path)
    rest = "-T link.ld main.o tuned.o floats.o plain.o mps2.o -o program"
    if compiler == GCC:
        run(f"{GCC} {flags} -ffunction-sections -nostartfiles -Wl,--gc-sections {rest}", tmp_path)
    else:
        libraries = " ".join(run(f"{GCC} -print-file-name={name}", tmp_path) for name in ("libc.a", "libgcc.a"))
        run(f"{LLD} --gc-sections {rest} {libraries}", tmp_path)
    run(DSP.run_commands()["mps2-an386"], tmp_path)

    symbols = [(name, place) for name, place in sections_of_symbols(tmp_path / "program") if not name.startswith("_")]

    def places(*starts):
        return sorted(place for name, place in symbols if name.startswith(starts) and "_in_c" not in name)

    assert places("all_weights") == [".own", ".tables", ".tables"]
    for starts in (("tuned.",), ("floats.",), ("softmax_",), ("conv", "float_")):
        assert set(places(*starts)) == {".fast"}, starts
    twins = {place for name, place in symbols if "_in_c" in name}
    assert twins == ({".text"} if "no-unaligned" in flags else set())


def test_twins_take_the_section_where_there_is_no_assembly(files, tmp_path):
    DSP.require()
    write_files(tmp_path, files)
    run(f"{GCC} -O1 -DNNBAKE_PORTABLE {MACROS} -c floats.c", tmp_path)
    assert {place for name, place in sections_of_symbols(tmp_path / "floats.o") if "_in_c" in name} == {".fast"}
