"""`nnbake generate`: the files, the header's promises, and fitting a target."""

import ctypes
import json
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.errors import CheckFailed
from nnbake.common.files import write_files
from nnbake.compiler import Options, Target, compile_model
from nnbake.ir import Quantization
from nnbake.ir.labels import LABELS_KEY
from nnbake.tflite import read_model, write_model
from support.harness import check
from support.platforms import HOST
from synthetic import Builder


@pytest.fixture(scope="module")
def cnn():
    b = Builder(0)
    x = b.conv(b.input((1, 32, 32, 3)), 16, activation="relu")
    b.dense(b.pool(b.conv(b.conv(x, 16, activation="relu"), 16, stride=2), "average", 16), 3)
    return write_model(b.graph())


def generate(model, folder, *words):
    (folder / "model.tflite").write_bytes(model)
    return CliRunner().invoke(main, ["generate", str(folder / "model.tflite"), "-o", str(folder / "out"), *words])


def test_three_files_that_are_the_same_every_time(cnn, tmp_path):
    assert generate(cnn, tmp_path, "--name", "wake").exit_code == 0
    written = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert sorted(written) == ["wake.c", "wake.h", "wake_weights.h"]
    assert written == compile_model(cnn, Options(name="wake")).files


@pytest.mark.parametrize("name", ["", "9lives", "a b", "../up", "x;y", "net\n", "_net", "stdint", "é", "n" * 49])
def test_a_name_that_is_no_identifier_writes_nothing(cnn, tmp_path, name):
    result = generate(cnn, tmp_path, "--name", name)
    assert (result.exit_code, "the name" in result.output, (tmp_path / "out").exists()) == (2, True, False)


def test_two_models_link_into_one_cxx_program_with_no_globals_or_libraries(cnn, tmp_path):
    for name in ("one", "two"):
        write_files(tmp_path, compile_model(cnn, Options(name=name)).files)
    (tmp_path / "main.cpp").write_text(
        '#include "one.h"\n#include "two.h"\nstatic uint64_t arena[ONE_ARENA_SIZE / 8];\n'
        "int main() { one_reset(arena); one_run(arena); two_run(arena); return one_input(arena, 1) != nullptr; }\n"
    )
    build = "cc -O1 -fno-stack-protector -c one.c two.c && c++ -Wall -Wextra -Werror main.cpp one.o two.o && ./a.out"
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    symbols = [
        line.split()[-2:] for line in subprocess.check_output(["nm", tmp_path / "one.o"], text=True).splitlines()
    ]
    assert {name for kind, name in symbols if kind == "T"} == {"one_reset", "one_input", "one_output", "one_run"}
    assert {name for kind, name in symbols if kind not in "TtRr"} <= {"memcpy", "memset", "memmove"}


def test_the_quantizing_helpers_round_and_saturate(tmp_path):
    b = Builder(0)
    x = b.input((1, 4))
    x.quantization = Quantization.of(0.5, -3)
    b.dense(x, 2)
    write_files(tmp_path, compile_model(write_model(b.graph())).files)
    (tmp_path / "helpers.c").write_text(
        '#include "net.h"\nint quantize(float x) { return net_quantize_input0(x); }\n'
        "float dequantize(int x) { return net_dequantize_input0(x); }\n"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "helpers.c", "-o", "helpers.so"], cwd=tmp_path, check=True)
    helpers = ctypes.CDLL(str(tmp_path / "helpers.so"))
    helpers.dequantize.restype = ctypes.c_float
    reals = [0, 0.24, 0.25, -0.25, -0.24, 64.9, 1e30, -62.6, -np.inf, np.nan]
    assert [helpers.quantize(ctypes.c_float(x)) for x in reals] == [-3, -3, -2, -4, -3, 127, 127, -128, -128, -128]
    assert helpers.dequantize(4) == 3.5


def test_a_tight_board_gets_a_slower_plan_that_is_still_exact(cnn):
    fast, small = compile_model(cnn), compile_model(cnn, Options(optimize="ram"))
    assert small.arena_size < 0.7 * fast.arena_size and not fast.notes
    target = Target(ram=(fast.arena_size + small.arena_size) // 2, name="tiny")
    fitted = check(cnn, Options(target=target), platforms=[HOST], runs=2)
    assert fitted.arena_size <= target.ram and fast.cycles < fitted.cycles < small.cycles
    assert "fastest that fits" in fitted.notes[0]


def test_a_tight_flash_gets_smaller_code(cnn):
    limit = compile_model(cnn).flash - 300
    assert compile_model(cnn, Options(target=Target(flash=limit))).flash <= limit


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (Target(ram=3000, name="tiny"), r"does not fit tiny:\s+it needs [\d,]+ bytes of RAM and 3,000 .* at layer \d"),
        (Target(flash=4000), r"needs [\d,]+ bytes of flash and 4,000 are available; .* layer \d \(CONV_2D\)"),
    ],
)
def test_a_model_that_cannot_fit_gets_the_bytes_and_the_layer(cnn, target, message):
    with pytest.raises(CheckFailed, match=message):
        compile_model(cnn, Options(target=target))


def test_the_header_names_the_classes_as_text(cnn, tmp_path):
    classes, graph = ["idle", 'a "café" */ ??/', "back\\slash"], read_model(cnn).graph
    graph.metadata[LABELS_KEY] = json.dumps({"sound": classes}).encode()
    assert generate(write_model(graph), tmp_path).exit_code == 0
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "out/net.h"\nstatic const char *const names[] = NET_OUTPUT0_CLASSES;\n'
        "int main(void) { for (int i = 0; i < NET_OUTPUT0_SIZE; i++) puts(names[i]); }\n"
    )
    printed = subprocess.check_output("cc -std=c99 -Wall -Werror main.c && ./a.out", shell=True, cwd=tmp_path)
    assert printed.decode().splitlines() == classes
