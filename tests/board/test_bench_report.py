import json

from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.paths import MODELS
from support.pages import Page


def test_the_report_shows_what_the_board_counted(tmp_path):
    words = ["bench", MODELS / "ucagenet.tflite", "--board", "cloudjam", "--json", "--report", tmp_path / "bench.html"]
    figures = json.loads(CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).stdout)
    page = Page(tmp_path / "bench.html")
    assert page.self_contained and "Run on a virtual" in page.text[""]
    assert f"{figures['cycles']:,} modelled cycles" in page.text["summary"]
    assert all(f"{kernel['cycles']:,}" in page.text["layers"] for kernel in figures["kernels"])
