"""The files that `generate --runner` writes, as other people's builds meet them."""

import subprocess

import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.device import frames
from nnbake.device.link import HELLO, Status
from nnbake.generation import generate
from support.folders import contents
from support.own_firmware import STRICT, build
from support.small_models import save_small_cnn

# The names are those of parts of the runner, with whose own names the models' must not clash.
TWO_RUNNERS = """
#include <cstdio>
#include "link_runner.h"
#include "runner.h"
#include "runner_runner.h"

static int read_byte() { return getchar(); }
static void write_bytes(const uint8_t *bytes, size_t count) { fwrite(bytes, 1, count, stdout); }
static int read_nothing() { return -1; }

int main(int arguments, char **)
{
    const nnbake_port busy = {read_byte, write_bytes, nullptr, 0}, quiet = {read_nothing, write_bytes, nullptr, 0};
    link_serve(arguments == 1 ? &busy : &quiet);
    runner_serve(arguments == 1 ? &quiet : &busy);
}
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_small_cnn(tmp_path_factory.mktemp("model") / "cnn.tflite")


def test_two_runners_link_into_one_cxx_program_and_export_only_their_own_names(model, tmp_path):
    for name in ("link", "runner"):
        generate(model, tmp_path, name=name, core="generic", runner=True)
    (tmp_path / "main.cpp").write_text(TWO_RUNNERS)
    build(f"cc {STRICT} -Wconversion -Wshadow -Wundef -Wmissing-prototypes -O1 -c *_runner.c", tmp_path)
    build(f"cc {STRICT} -c link.c runner.c", tmp_path)
    build("c++ -Wall -Wextra -pedantic -Werror main.cpp *.o -o both", tmp_path)
    symbols = subprocess.check_output(["nm", "-g", "--defined-only", "-j", "link_runner.o"], cwd=tmp_path, text=True)
    assert symbols.split() == ["link_serve", "link_serve_with"]

    hello = frames.encode(frames.Frame(HELLO, 1))
    answers = [
        subprocess.check_output(words, input=hello, cwd=tmp_path) for words in (["./both"], ["./both", "second"])
    ]
    first, second = (frames.decode(answer.strip(frames.END)) for answer in answers)
    assert first.code == second.code == Status.OK
    assert first.payload != second.payload


def test_the_code_that_is_checked_is_the_code_that_ships(model, tmp_path):
    plain, served = (generate(model, tmp_path / str(runner), runner=runner).compiled.files for runner in (False, True))
    assert [name for name in served if served[name] != plain.get(name)] == ["net.h", "net_runner.h", "net_runner.c"]


def test_a_runner_does_not_build_with_other_code_than_its_own(model, tmp_path):
    generate(model, tmp_path, runner=True)
    stale = (tmp_path / "net_runner.c").read_text()
    generate(save_small_cnn(tmp_path / "cnn.tflite", seed=1), tmp_path, runner=True)
    (tmp_path / "net_runner.c").write_text(stale)
    with pytest.raises(AssertionError, match="was not generated together"):
        build("cc -fsyntax-only net_runner.c", tmp_path)


def test_generating_without_the_runner_removes_it_and_nothing_else(model, tmp_path):
    generate(model, tmp_path, runner=True)
    generate(model, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.c", "net.h", "net_weights.h"]

    generate(model, tmp_path, name="net_runner")
    (tmp_path / "net_runner.h").write_text("mine")
    before = contents(tmp_path)
    generate(model, tmp_path)
    result = CliRunner().invoke(main, ["generate", str(model), "-o", str(tmp_path), "--runner"])
    assert result.exit_code == 2
    assert contents(tmp_path) == before
