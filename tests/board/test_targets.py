"""Running a model for a core with no board, and within limits."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake import device
from nnbake.boards import RUNNER_FLASH
from nnbake.cli import main
from nnbake.common.paths import MODELS
from nnbake.common.targets import CORES
from nnbake.generation import generate
from nnbake.report.analysis import analyze
from nnbake.report.trade import trade
from nnbake.tflite import read_model, write_model
from support.pages import Page
from support.small_models import save_small_cnn
from synthetic import Builder, in_float

TIMED = ("cortex-m4", "cortex-m7")


def nnbake(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def cnn(tmp_path):
    return save_small_cnn(tmp_path / "cnn.tflite")


@pytest.mark.parametrize("core", CORES)
def test_validate_runs_the_code_that_generate_writes_and_names_the_core_that_ran_it(core, cnn, tmp_path):
    result = device.validate(cnn, core=core)
    assert result.exact and result.compiled.files == generate(cnn, tmp_path, name="model0", core=core).compiled.files
    ran_on = "riscv32" if core == "generic" else core
    assert (result.as_dict()["core"], result.as_dict()["code_for"]) == (ran_on, core)
    assert (result.setting.caveat is None) == (ran_on == core)


@pytest.mark.parametrize("core", CORES)
def test_bench_says_what_a_bare_core_counts(core, cnn):
    figures, modelled = json.loads(nnbake("bench", cnn, "--core", core, "--json").stdout), core in TIMED
    assert figures["counts"] == ("modelled cycles" if modelled else "instructions")
    assert (figures["milliseconds"] is not None, figures["energy_estimate"]) == (modelled, None)
    assert sum(kernel["cycles"] for kernel in figures["kernels"]) == pytest.approx(figures["cycles"], rel=0.1)
    assert figures["stack_measured"] and figures["stack"] > 0
    assert 3000 < figures["image"]["flash"] - figures["flash"] < RUNNER_FLASH


def test_floats_are_computed_by_the_compilers_routines_on_a_core_with_no_fpu(cnn, tmp_path):
    (model := tmp_path / "float.tflite").write_bytes(write_model(in_float(read_model(cnn).graph)))
    for core in ("cortex-m0", "riscv32"):
        result = device.validate(model, core=core, runs=2)
        assert result.passed and not result.exact


def test_instructions_never_pass_for_cycles_nor_one_core_for_another(cnn, tmp_path):
    done = nnbake("bench", cnn, "--core", "generic", "--report", tmp_path / "cnn.html")
    for text in (done.stdout, " ".join(Page(tmp_path / "cnn.html").text.values())):
        assert "The generic C was built for riscv32" in text and "instructions on riscv32" in text
        assert "Energy" not in text and "modelled cycles" not in text


def test_no_chips_memory_limits_a_bare_core(tmp_path):
    b = Builder(2)
    b.pool(b.input((1, 200, 200, 4)), "max")
    (model := tmp_path / "wide.tflite").write_bytes(write_model(b.graph()))
    assert analyze(model, "cloudjam").misfit
    with device.deploy(model, core="cortex-m4") as bare:
        assert (bare.model(model).run(np.full((200, 200, 4), 7, np.int8)).outputs[0] == 7).all()


@pytest.mark.parametrize(
    ("words", "message"), [("", "give a board or a core"), ("--core cortex-m4 --baud 9600", "your own firmware")]
)
def test_the_virtual_port_needs_a_board_or_a_core(cnn, words, message):
    done = nnbake("validate", cnn, *words.split())
    assert (done.exit_code, done.stdout) == (2, "") and message in done.stderr


@pytest.mark.parametrize("name", ["ucagenet", "har_best"])
def test_what_bench_measures_is_within_the_ram_asked_for(name):
    model = MODELS / f"{name}.tflite"
    least = trade(analyze(model))[0].ram
    measured = json.loads(nnbake("bench", model, "--board", "cloudjam", "--ram", least, "--json").stdout)
    front_end = measured["front_end_estimate"] or {"ram": 0}
    assert measured["ram"] + front_end["ram"] <= least < analyze(model).ram_with_stack
