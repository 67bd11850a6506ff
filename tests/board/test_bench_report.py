import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.paths import MODELS
from nnbake.compiler import Compiler
from support.pages import Page


def test_the_report_shows_what_the_board_counted(tmp_path):
    words = ["bench", MODELS / "ucagenet.tflite", "--board", "cloudjam", "--json", "--report", tmp_path / "bench.html"]
    figures = json.loads(CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).stdout)
    page = Page(tmp_path / "bench.html")
    assert page.self_contained and "Run on a virtual" in page.text[""]
    assert f"{figures['cycles']:,} modelled cycles" in page.text["summary"]
    assert all(f"{kernel['cycles']:,}" in page.text["layers"] for kernel in figures["kernels"])


@pytest.mark.parametrize("command", ["bench", "validate"])
def test_the_report_reuses_the_plan_that_ran(command, tmp_path, monkeypatch):
    """The report also plans for other boards and other amounts of RAM, but those have other options."""
    plans, compile_model = [], Compiler.compile

    def counted(compiler, options):
        plans.append(replace(options, name=""))
        return compile_model(compiler, options)

    monkeypatch.setattr(Compiler, "compile", counted)
    words = [command, MODELS / "ubottlenet.tflite", "--board", "cloudjam", "--report", tmp_path / "page.html"]
    assert CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).exit_code == 0
    assert plans.count(plans[0]) == 1
