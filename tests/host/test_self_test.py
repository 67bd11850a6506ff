"""`generate --self-test`: it passes on right code, and fails on wrong weights or wrong arithmetic."""

import re
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.files import write_files
from nnbake.compiler import Options, compile_model
from nnbake.ir import Quantization
from nnbake.reference.known_answers import known_answers
from nnbake.tflite import read_model, write_model
from support.platforms import HOST, WARNINGS
from support.small_models import biased_dense, save_small_cnn
from synthetic import Builder, in_float, kernels

MAIN = '#include "net.h"\nstatic uint64_t arena[NET_ARENA_SIZE / 8];\nint main(void) { return net_self_test(arena); }\n'


def classifier():
    b = Builder(0)
    b.softmax(b.dense(b.conv(b.input((1, 12, 12, 3)), 4, activation="relu"), 5))
    return b.graph()


def two_of_each():
    b = Builder(0)
    first, second = b.input((1, 300), "int16"), b.input((1, 2, 3))
    return b.graph(b.dense(first, 3), b.lstm(second, 4))


def rounding_between_floats():
    """Each float of the first layer lies halfway between two integers, so another order of sums rounds otherwise."""
    b = Builder(0)
    x = b.input((1, 1), "float32")
    halves = b.op("ADD", b.op("MUL", x, b.constant([[0.0] * 8], "float32")), b.constant([[0.5] * 8], "float32"))
    steps = b.quantize(halves)
    steps.quantization = Quantization.of(1, 0)
    return b.graph(b.dequantize(steps), b.op("MUL", x, x))


def verdict(files, folder):
    write_files(folder, files | {"main.c": MAIN})
    subprocess.run(f"{HOST.compile} {WARNINGS} main.c net.c -o program".split(), cwd=folder, check=True)
    done = subprocess.run("./program", cwd=folder, capture_output=True, text=True)
    assert not done.stderr
    return done.returncode


def with_test(graph, **options):
    return compile_model(write_model(graph), Options(self_test=True, **options))


@pytest.mark.parametrize(
    ("graph", "state"), [(two_of_each, "keep"), (two_of_each, "reset"), (kernels.variables, "auto")]
)
def test_it_passes_with_state_and_with_several_inputs_and_outputs(graph, state, tmp_path):
    assert verdict(with_test(graph(), state=state).files, tmp_path) == 0


@pytest.mark.parametrize("hop", [2, 14])
def test_it_pushes_the_rows_of_a_stream(hop, tmp_path):
    files = with_test(classifier(), hop=hop).files
    assert verdict(files, tmp_path) == 0
    faulty = files["net.c"].replace("row + (offset)", "row + (offset) + 1")
    assert verdict(files | {"net.c": faulty}, tmp_path) == 2


@pytest.mark.parametrize("as_float", [False, True])
def test_it_tells_wrong_weights_from_wrong_arithmetic(as_float, tmp_path):
    files = with_test(in_float(classifier()) if as_float else classifier()).files
    assert verdict(files, tmp_path) == 0
    flipped = re.sub(r"0x(\w+)", lambda word: hex(int(word[1], 16) ^ 1), files["net_weights.h"], count=1)
    assert verdict(files | {"net_weights.h": flipped}, tmp_path) == 1
    # One value of the input is changed before the kernels see it.
    fault = "*(float *)net_input(arena, 0) += 0.1f;" if as_float else "*(uint8_t *)net_input(arena, 0) ^= 128;"
    faulty = files["net.c"].replace("void net_run(void *arena) {", f"void net_run(void *arena) {{ {fault}")
    assert verdict(files | {"net.c": faulty}, tmp_path) == 2


def test_floats_are_held_to_the_tolerance_and_a_doubtful_rounding_widens_it():
    for answer in known_answers(read_model(write_model(rounding_between_floats())), exact=False, reset=False):
        assert 1 <= answer.errors[0] < 3
        assert answer.errors[1] == pytest.approx(1e-4 * np.abs(answer.outputs[1]).max())


def test_it_says_when_no_input_moves_the_outputs():
    assert "self-test is weak" in compile_model(biased_dense(0.9), Options(self_test=True)).notes[0]
    assert not with_test(classifier()).notes


def test_it_is_there_only_when_asked_for_and_counts_in_the_sizes(tmp_path):
    model = save_small_cnn(tmp_path / "m.tflite")
    for words in (["--self-test"], []):
        assert CliRunner().invoke(main, ["generate", str(model), "-o", str(tmp_path / "c"), *words]).exit_code == 0
        assert any("self_test" in path.read_text() for path in (tmp_path / "c").iterdir()) == bool(words)
    plain, tested = compile_model(model), compile_model(model, Options(self_test=True))
    assert tested.flash > plain.flash and tested.stack_size > plain.stack_size and tested.arena_size == plain.arena_size
