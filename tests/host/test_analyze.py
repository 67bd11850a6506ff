"""`analyze`: its table, its JSON, its verdict on the fit and its HTML report."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.apps.activity.front_end import FrontEnd, cost
from nnbake.boards import board_names, load_board
from nnbake.cli import main
from nnbake.common.paths import MODELS
from nnbake.compiler import compile_model
from nnbake.ir.labels import LABELS_KEY
from nnbake.ir.steps import Step
from nnbake.reference import run_reference
from nnbake.report import analysis
from nnbake.report.entries import entries, spans
from nnbake.tflite import read_model, write_model
from support.pages import Page
from synthetic import Builder, in_float

CLASSES = ["<script>cat</script>", "[bold]dog", "gnu"]


def analyze(*words):
    return CliRunner().invoke(main, ["analyze", *map(str, words)], catch_exceptions=False)


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    b = Builder(1)
    x = b.conv(b.conv(b.input((1, 24, 24, 3)), 16, 3, activation="relu"), 8, 3, activation="relu")
    x = b.pool(x, "max")
    b.dense(b.reshape(x, (1, x.size)), 3)
    graph = b.graph()
    graph.metadata[LABELS_KEY] = json.dumps({"animal": CLASSES}).encode()
    path = tmp_path_factory.mktemp("models") / "[red]a&lt;b.tflite"
    path.write_bytes(write_model(graph))
    return path


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Its input alone is larger than an F401's RAM, and smaller than an H743's."""
    b = Builder(2)
    b.pool(b.input((1, 200, 200, 4)), "max")
    path = tmp_path_factory.mktemp("models") / "wide.tflite"
    path.write_bytes(write_model(b.graph()))
    return path


def test_the_figures_are_the_compilers_and_every_layer_is_accounted_for(cnn):
    compiled, figures = compile_model(cnn), json.loads(analyze(cnn, "--json").stdout)
    assert (figures["ram"], figures["flash"]) == (compiled.arena_size, compiled.flash)
    assert figures["cycles"] == sum(kernel["cycles"] for kernel in figures["kernels"]) == compiled.cycles
    assert figures["macs"] == compiled.macs and figures["fits"] is None and "estimates" in figures["cycles_are"]
    in_kernels = {layer for kernel in figures["kernels"] for layer in kernel["layers"]}
    assert sorted([*in_kernels, *figures["free_layers"]]) == list(range(5))


def test_the_table_has_a_row_a_kernel_and_one_figure_of_ram_a_group(cnn):
    done, steps = analyze(cnn, "--board", "cloudjam"), compile_model(cnn).steps
    assert done.exit_code == 0 and done.stdout.startswith(cnn.name)
    assert "estimates for a Cortex-M4" in done.stdout and "Fits" in done.stdout
    rows = [line.split() for line in done.stdout.partition("* Modelled")[0].splitlines() if "%" in line]
    assert len(rows) == len(steps) > len({step.group for step in steps})
    for number, (row, step) in enumerate(zip(rows, steps, strict=True)):
        assert {spans(step.layers), f"{step.macs:,}", f"{step.cycles:,}"} <= set(row) and row[-1] == f"{step.flash:,}"
        first = number == 0 or steps[number - 1].group != step.group
        assert (row[-2] == f"{step.ram:,}") == first


def test_a_float_model_says_what_quantizing_would_save(cnn, tmp_path):
    path = tmp_path / "float.tflite"
    path.write_bytes(write_model(in_float(read_model(cnn).graph)))
    as_int8, as_float = (json.loads(analyze(model, "--json").stdout) for model in (cnn, path))
    assert as_int8["quantized"] is None and "In int8" not in analyze(cnn).stdout
    for key in ("cycles", "ram", "flash"):
        assert as_float["quantized"][key] == pytest.approx(as_int8[key], rel=0.1)
    assert f"{as_float['quantized']['cycles']:,} cycles (-" in analyze(path).stdout


def test_layer_numbers_are_shortened_to_spans():
    assert spans([7, 0, 1, 2, 9, 10]) == "0-2,7,9-10"
    assert spans(range(0, 100, 2), most=4) == "0,2,...,98"


def test_unrolled_steps_are_added_up_in_the_tables_but_not_in_json(tmp_path):
    b = Builder(1)
    x = b.dense(b.input((1, 3)), 8)
    for _ in range(20):
        x = b.dense(b.dense(x, 12), 8)
    model = tmp_path / "steps.tflite"
    model.write_bytes(write_model(b.graph()))
    kernels = json.loads(analyze(model, "--json").stdout)["kernels"]
    table = analyze(model, "--report", tmp_path / "steps.html").stdout.partition("* Modelled")[0]
    rows, page = [line.split() for line in table.splitlines() if "%" in line], Page(tmp_path / "steps.html")
    assert len(kernels) == 41 and [row[0] for row in rows] == ["0", "1,...,39", "2,...,40"]
    for row, alike in zip(rows[1:], (kernels[1::2], kernels[2::2]), strict=True):
        macs, cycles, flash = (f"{sum(kernel[key] for kernel in alike):,}" for key in ("macs", "cycles", "flash"))
        assert row[1:4] == ["20", "x", "FULLY_CONNECTED"] and row[5:7] == [macs, cycles]
        assert row[-2:] == [f"{max(kernel['ram'] for kernel in alike):,}", flash]
        assert " ".join(row) in page.text["layers"] and cycles in page.text["cycles"]
    assert "added up" in page.text["layers"] and "0.00 ms" not in page.text["boards"]


def test_counted_cycles_are_added_up_and_layers_that_give_pictures_are_not():
    step = Step("ADD", (), (1, 8), group=0, macs=0, cycles=1, ram=8, flash=0, probe=None)
    steps = [replace(step, group=number) for number in range(40)]
    assert [entry.cycles for entry in entries(steps, range(40))] == [sum(range(40))]
    assert len(entries([replace(step, shape=(1, 4, 4, 8)) for step in steps])) == 40


def test_a_model_too_large_gets_its_figures_and_exit_1(wide):
    done = analyze(wide, "--board", "cloudjam_f401", "--json")
    figures = json.loads(done.stdout)
    assert done.exit_code == 1 and "does not fit cloudjam_f401" in done.stderr
    assert figures["fits"] is False and figures["arena"] >= 160_000 > figures["room"]["arena"]
    assert analyze(wide, "--board", "nucleo_h743").exit_code == 0


def test_the_front_end_counts_in_the_totals_and_in_the_fit():
    path = MODELS / "har_tiny.tflite"
    own, network = cost(FrontEnd.of_model(read_model(path).graph.metadata)), compile_model(path)
    figures = json.loads(analyze(path, "--board", "cloudjam", "--json").stdout)
    assert figures["cycles"] == network.cycles + own.cycles and figures["milliseconds"] == figures["cycles"] / 80 / 1000
    assert (figures["ram"], figures["flash"]) == (network.arena_size + own.ram, network.flash + own.flash)
    assert figures["room"]["flash"] < (1 << 20) - own.flash
    (row,) = (line for line in analyze(path).stdout.splitlines() if line.strip().startswith("front end"))
    assert f"{own.cycles:,}" in row and f"{own.flash:,}" in row


def test_the_report_has_the_layers_the_arena_and_the_metrics(cnn, tmp_path):
    inputs = np.random.default_rng(0).integers(-128, 128, (8, 1, 24, 24, 3), np.int8)
    labels = np.array([run.outputs[0].argmax() for run in run_reference(cnn.read_bytes(), [[x] for x in inputs])])
    labels[:2] = (labels[:2] + 1) % 3
    np.savez(tmp_path / "data.npz", x=inputs, y=labels)
    done = analyze(cnn, "--data", tmp_path / "data.npz", "--report", tmp_path / "cnn.html")
    page, compiled = Page(tmp_path / "cnn.html"), compile_model(cnn)

    assert page.self_contained and cnn.name in page.text[""] and "Nothing here was measured on a chip" in page.text[""]
    assert "Accuracy 75.00%" in done.stdout and "Accuracy 75.00%" in page.text["metrics"]
    assert all(name in page.text["metrics"] and name in done.stdout for name in CLASSES)
    for step in compiled.steps:
        assert f"{step.cycles:,}" in page.text["layers"] and f"{step.cycles:,}" in page.text["cycles"]
    assert all(f"{block.size:,} bytes at {block.offset:,}" in page.text["arena"] for block in compiled.blocks)


def test_the_report_marks_the_peak_of_ram_and_gives_the_other_kernels_no_bar(tmp_path):
    b = Builder(1)
    x = b.input((1, 4))
    for units in [4] * 7 + [200] + [4] * 8:
        x = b.dense(x, units, activation="relu")
    model = tmp_path / "deep.tflite"
    model.write_bytes(write_model(b.graph()))
    analyze(model, "--report", tmp_path / "deep.html")
    page, steps = Page(tmp_path / "deep.html"), compile_model(model).steps
    peak = max(steps, key=lambda step: step.ram)
    assert peak.layers in ((7,), (8,))
    assert f"RAM peaks at {peak.ram:,} bytes, in {peak.label} ({peak.layers[0]})" in page.text["arena"]
    marked = re.findall(r"<tr class=marked><td></td><td>(\d+)", (tmp_path / "deep.html").read_text("utf-8"))
    assert marked == [str(step.layers[0]) for step in steps if step.ram == peak.ram]
    rest = re.search(r'<tr class="rest">.*?</tr>', (tmp_path / "deep.html").read_text("utf-8"), re.DOTALL)[0]
    assert "The other 4 together" in rest and "<svg" not in rest


def test_the_report_judges_each_board(wide, tmp_path):
    assert analyze(wide, "--board", "cloudjam", "--report", tmp_path / "wide.html").exit_code == 1
    page = Page(tmp_path / "wide.html")
    assert sorted(fields["data-board"] for _, fields in page.elements if "data-board" in fields) == board_names()
    assert page.text["boards"].count("✓ fits") == 2 and "480 MHz ✓ fits" in page.text["boards"]
    assert "metrics" not in page.text


def test_a_report_never_overwrites_another_kind_of_file(cnn):
    before = cnn.read_bytes()
    assert analyze(cnn, "--report", cnn).exit_code == 2 and cnn.read_bytes() == before


@pytest.mark.parametrize("name", ["har_best", "har_rnn"])  # the second needs another plan on the smallest board
def test_the_fit_on_another_board_is_what_analyzing_for_it_gives(name):
    model, board = MODELS / f"{name}.tflite", load_board("cloudjam_f401")
    assert analysis.analyze(model).on(board).as_dict() == analysis.analyze(model, board).as_dict()
