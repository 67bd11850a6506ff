"""The budget that CI checks has to notice what it promises to."""

import shutil
from dataclasses import replace

import pytest

from budget import baseline
from budget.baseline import breaches
from budget.cases import CORES, kernel_cases
from budget.program import Figures, built
from budget.templates import executed_templates, owned_templates
from nnbake.common.errors import CheckFailed

RECORDED = {"case": Figures(cycles=1000, ram=1000, flash=1000)}
EVERY_TEMPLATE = {name for core in CORES for name in owned_templates(core)}

needs_gcc = pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")


def compiled_case(name, core):
    return next(case for case in kernel_cases(core) if case.model_name == name).compile()


@pytest.mark.parametrize("figure", ["cycles", "ram", "flash"])
def test_each_figure_may_grow_by_two_percent_and_no_more(figure):
    def grown_to(value):
        return list(breaches({"case": replace(RECORDED["case"], **{figure: value})}, RECORDED, EVERY_TEMPLATE))

    assert grown_to(500) == grown_to(1020) == []
    assert grown_to(1021) == [f"case: {figure} grew from 1,000 to 1,021, by 2.1%"]


def test_cases_and_baseline_have_to_match():
    (unrecorded,), (gone,) = breaches(RECORDED, {}, EVERY_TEMPLATE), breaches({}, RECORDED, EVERY_TEMPLATE)
    assert "not in baseline.json" in unrecorded
    assert "no longer a case" in gone


@pytest.mark.parametrize("template", ["dsp/move.s.j2", "dsp/conv.c.j2", "portable/move.c.j2"])
def test_a_template_that_no_case_runs_is_named(template):
    (breach,) = breaches(RECORDED, RECORDED, EVERY_TEMPLATE - {template})
    assert template in breach


def test_one_core_alone_answers_only_for_the_templates_that_no_other_runs():
    executed = EVERY_TEMPLATE - {"dsp/move.s.j2", "portable/move.c.j2"}
    (breach,) = breaches(RECORDED, RECORDED, executed, ["cortex-m3"])
    assert "portable/move.c.j2" in breach


def test_recording_one_core_keeps_the_figures_of_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline, "PATH", tmp_path / "baseline.json")
    old, new = Figures(1, 1, 1), Figures(2, 2, 2)
    baseline.PATH.write_text("{}")
    baseline.record({"kept on cortex-m4": old, "gone on cortex-m7": old})
    baseline.record({"added on cortex-m7": new}, ["cortex-m7"])
    assert baseline.read() == {"kept on cortex-m4": old, "added on cortex-m7": new}
    assert baseline.read(["cortex-m7"]) == {"added on cortex-m7": new}


@needs_gcc
def test_a_template_counts_only_if_its_code_ran():
    def executed(*flags):
        with built(compiled, "cortex-m4", *flags) as program:
            program.measure()
            return executed_templates(program, "cortex-m4")

    compiled = compiled_case("svdf", "cortex-m4")
    assert {"fill.s.j2", "svdf_memory.s.j2"} <= compiled.templates
    with_assembly = executed()
    assert "dsp/svdf_memory.s.j2" in with_assembly
    assert "dsp/fill.s.j2" not in with_assembly  # only net_reset calls it
    assert executed("-DNNBAKE_PORTABLE") == {"dsp/project_tiles.c.j2"}


@needs_gcc
def test_wrong_outputs_give_no_figures():
    compiled = compiled_case("pools", "cortex-m3")
    source = compiled.files["net.c"].replace("x0 > total0", "x0 < total0")
    wrong = replace(compiled, files=compiled.files | {"net.c": source})
    with built(wrong, "cortex-m3") as program, pytest.raises(CheckFailed):
        program.measure()
