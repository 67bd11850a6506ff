"""--core, --ram and --flash: their words, the plans that they give, and the trade that `analyze` shows."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from nnbake.apps.activity.front_end import FrontEnd
from nnbake.backends import BACKENDS
from nnbake.boards import load_board
from nnbake.cli import main
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.paths import MODELS
from nnbake.common.targets import CORES, parse_size
from nnbake.compiler import Options, Target, compile_model
from nnbake.generation import generate
from nnbake.report.analysis import analyze
from nnbake.report.trade import MOST_POINTS, trade
from nnbake.tflite import read_model
from support.pages import Page
from support.signals import write_csv

CNN, WITH_FRONT_END = MODELS / "ucagenet.tflite", MODELS / "har_best.tflite"
COMPILING = {
    "analyze": [CNN],
    "generate": [CNN, "-o", "out"],
    "sources": [CNN, "-o", "out"],
    "validate": [CNN],
    "bench": [CNN],
    "flash": [CNN, "--port", "virtual"],
    "cage": [],
    "replay": [WITH_FRONT_END, "recording.csv"],
}


def nnbake(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def figures(model, *words):
    return json.loads(nnbake("analyze", model, *words, "--json").stdout)


@pytest.mark.parametrize(
    ("size", "spellings"),
    [
        (20_000, [20_000, "20000", "20,000", " 20000 B", "0x4E20"]),
        (20_480, ["20k", "20K", "20kB", "20KB", "20 KiB"]),
        (1 << 20, ["1M", "1m", "1MB", "1024k"]),
        (1536, ["1.5k"]),
        (102, ["0.1k"]),
        (None, [None]),
    ],
)
def test_sizes_as_people_write_them(size, spellings):
    assert [parse_size(each) for each in spellings] == [size] * len(spellings)


@pytest.mark.parametrize("text", ["", "k", "0", "-1", -1, True, "20.000", "1,5k", "20,00", "20kk", "20%", "9" * 5000])
def test_what_is_not_clearly_a_size_is_refused(text):
    with pytest.raises(BadInput, match="is not a size"):
        parse_size(text)


@settings(derandomize=True, max_examples=300, database=None)
@given(st.text("0123456789.,kKmMiBx -e", max_size=8) | st.text(max_size=8))
def test_any_text_is_refused_or_gives_a_size_that_reads_back_as_printed(text):
    try:
        size = parse_size(text)
    except BadInput:
        return
    assert size > 0 and (size >= 10**12 or parse_size(f"{size:,}") == size)


def test_a_hop_given_as_text_becomes_a_number():
    assert Options.asked("speed", "auto", None, None, False, "4").hop == 4


def test_every_core_has_a_back_end():
    assert tuple(BACKENDS) == CORES


@pytest.mark.parametrize("command", COMPILING)
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--ram lots", 2, "'lots' is not a size"),
        ("--flash 0", 2, "'0' is not a size"),
        ("--core z80", 2, "cortex-m33"),
        ("--core cortex-m0", 2, "cloudjam has a cortex-m4, not a cortex-m0"),
        ("--core Cortex-M4 --ram 1k", 1, "bytes of RAM, stack included"),
        ("--flash 1k", 1, "bytes of flash and"),
    ],
)
def test_every_command_takes_the_same_words(command, words, status, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if command == "replay":
        layout = FrontEnd.of_model(read_model(WITH_FRONT_END).graph.metadata).layout
        values = np.random.default_rng(0).normal([0, 0, 9.8], size=(layout.window, 3))
        write_csv(tmp_path / "recording.csv", values, ",".join(layout.channels))
    done = nnbake(command, *COMPILING[command], "--board", "cloudjam", *words.split())
    assert done.exit_code == status and message in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("core", CORES)
def test_generate_writes_the_cores_own_code(core, tmp_path):
    assert nnbake("generate", CNN, "-o", tmp_path, "--core", core).exit_code == 0
    assert (tmp_path / "net.c").read_text() == compile_model(CNN, Options(target=Target(core))).files["net.c"]


@pytest.mark.parametrize(
    ("core", "ending"),
    [
        ("cortex-m4", "a Cortex-M4 with STM32L4 flash"),
        ("cortex-m33", "a Cortex-M4 with STM32L4 flash, as it has none for cortex-m33"),
        ("cortex-m3", "a Cortex-M3 with STM32L4 flash"),
        ("riscv32", "a Cortex-M3 with STM32L4 flash, as it has none for riscv32"),
    ],
)
def test_estimates_say_whose_cycles_they_are(core, ending):
    assert figures(CNN, "--core", core)["cycles_are"].endswith(ending)
    assert f"{ending}." in nnbake("analyze", CNN, "--core", core).stdout


def test_a_limit_tightens_a_boards_room_and_never_widens_it(tmp_path):
    least = figures(CNN)["trade"][0]["ram"]
    tight = generate(CNN, tmp_path, board="cloudjam", ram=least).compiled
    assert tight.arena_size + tight.stack_size == least
    board = load_board("cloudjam")
    small = board.model_copy(update={"ram": (board.ram[0].model_copy(update={"kib": 14}),)})
    on_board = analyze(CNN, small, ram="1M", flash="1M")
    assert not on_board.misfit and on_board.ram <= small.target().ram < analyze(CNN, ram="1M").ram
    assert trade(on_board)[-1].chosen


def test_the_front_end_counts_against_both_limits(tmp_path):
    least = figures(WITH_FRONT_END)["trade"][0]["ram"]
    result = generate(WITH_FRONT_END, tmp_path, ram=least)
    assert result.compiled.arena_size + result.compiled.stack_size + result.front_end.ram == least
    for limit in ({"ram": least - 1}, {"flash": result.front_end.flash + 100}):
        with pytest.raises(CheckFailed, match=f"front end takes another {result.front_end.ram:,} bytes"):
            generate(WITH_FRONT_END, tmp_path, **limit)


@pytest.mark.parametrize("model", [CNN, WITH_FRONT_END], ids=lambda path: path.stem)
@pytest.mark.parametrize("words", ["", "--core cortex-m0", "--board cloudjam_f401"])
def test_each_figure_of_the_trade_typed_as_ram_gives_its_cycles(model, words):
    whole = figures(model, *words.split())
    points, text = whole["trade"], nnbake("analyze", model, *words.split()).stdout
    assert 3 <= len(points) <= MOST_POINTS
    assert [point["cycles"] for point in points if point["chosen"]] == [whole["cycles"]]
    assert [point["cycles"] for point in points] == sorted({point["cycles"] for point in points}, reverse=True)
    printed = re.findall(r"^[A-Za-z, ]* ([\d,]+) +([\d,]+) +(?:\+\S+ +)?[\d,]+ *$", text.partition("--ram")[2], re.M)
    assert printed == [(f"{point['ram']:,}", f"{point['cycles']:,}") for point in points]

    target = dict(zip([word.strip("-") for word in words.split()[:1]], words.split()[1:], strict=True))
    for (typed, _), point in zip(printed, points, strict=True):
        asked = analyze(model, ram=typed, **target)
        assert (asked.misfit, asked.cycles, asked.flash) == (None, point["cycles"], point["flash"])
    assert analyze(model, ram=points[0]["ram"] - 1, **target).misfit
    assert analyze(model, ram="1M", **target).cycles == points[-1]["cycles"]


def test_the_trade_keeps_within_the_limit_on_flash():
    limit = figures(CNN)["flash"] * 9 // 10
    points = figures(CNN, "--flash", limit)["trade"]
    assert len(points) > 1 and all(point["flash"] <= limit for point in points)


def test_a_model_over_the_limit_exits_1_and_shows_what_it_needs():
    done = nnbake("analyze", CNN, "--ram", "1k", "--json")
    whole = json.loads(done.stdout)
    assert (done.exit_code, whole["fits"], whole["limits"]) == (1, False, {"ram": 1024, "flash": None})
    assert f"needs {whole['trade'][0]['ram']:,} bytes" in done.stderr
    assert not any(point["chosen"] for point in whole["trade"])


def test_the_report_charts_the_trade(tmp_path):
    points = figures(CNN, "--ram", "8k", "--report", tmp_path / "cnn.html")["trade"]
    page = Page(tmp_path / "cnn.html")
    assert [fields["class"] == "chosen" for tag, fields in page.elements if tag == "circle"] == [
        point["chosen"] for point in points
    ]
    assert all(f"{point['ram']:,} {point['cycles']:,}" in page.text["trade"] for point in points)
    assert "8,192 bytes of RAM" in page.text["summary"] and "too large" not in page.text["boards"]
