"""What all commands share: the help, and how they end when something goes wrong."""

import os
import pkgutil
import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from nnbake import cli
from nnbake.common.paths import MODELS

MODEL = str(MODELS / "ucagenet.tflite")


def nnbake(*words):
    return CliRunner().invoke(cli.main, list(map(str, words)), catch_exceptions=False)


def test_the_help_has_every_command_with_its_whole_summary():
    modules = {module.name for module in pkgutil.iter_modules(cli.__path__) if not module.name.startswith("_")}
    listing = nnbake("--help").output.partition("Options:")[2]
    assert all(f"\n  {name} " in listing for name in modules)
    assert "..." not in listing


def test_the_help_loads_nothing_heavy():
    script = "import sys, nnbake.cli; nnbake.cli.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pydantic", "rich", "jinja2"} & set(loaded)


def test_generate_loads_nothing_that_a_plain_model_does_not_need(tmp_path):
    script = "import sys, nnbake.cli; nnbake.cli.main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "generate", MODEL, "-o", tmp_path]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "nnbake.compiler" in loaded
    assert not {"pydantic", "rich", "importlib.metadata", "numpy.random", "nnbake.boards"} & set(loaded)


def test_a_misspelt_command_is_corrected():
    result = nnbake("analyse")
    assert result.exit_code == 2 and "Did you mean 'analyze'?" in result.stderr


def test_saving_a_run_cannot_overwrite_another_kind_of_file(tmp_path):
    (mine := tmp_path / "test.csv").write_text("1,2")
    result = nnbake("validate", MODEL, "--board", "cloudjam", "--save", mine)
    assert result.exit_code == 2 and "must end in .npz" in result.stderr
    assert mine.read_text() == "1,2"


@pytest.mark.parametrize(
    "line",
    [
        "generate MODEL -o file/c",
        "analyze MODEL --report file/page.html",
        "validate MODEL --board cloudjam --save file/run.npz",
        "sources MODEL --board cloudjam -o file/firmware",
        "scenes --count 1 -o file/frames",
    ],
)
def test_an_unwritable_output_is_one_plain_line(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    result = nnbake(*(MODEL if word == "MODEL" else word for word in line.split()))
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("nnbake: cannot write into file") and result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "extra"),
    [("gui", "gui"), ("train har_tiny -o out", "train")],
)
def test_a_missing_extra_is_named(line, extra, monkeypatch):
    for module in ("flask", "tensorflow"):
        monkeypatch.setitem(sys.modules, module, None)
    result = nnbake(*(MODEL if word == "MODEL" else word for word in line.split()))
    assert result.exit_code == 2 and f"pip install 'nnbake[{extra}]'" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_has_its_own_exit_code_and_leaves_nothing(tmp_path):
    command = [sys.executable, "-m", "nnbake", "scenes", "--count", "1000", "-o", tmp_path / "frames"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not any(tmp_path.rglob("*.png")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == "nnbake: interrupted"
    assert process.returncode == 130
    assert not any(tmp_path.iterdir())


def test_a_shipped_model_goes_by_its_name_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert nnbake("analyze", "ubottlenet").output.startswith("ubottlenet.tflite: ")
    (tmp_path / "ubottlenet").write_text("not a model")
    assert nnbake("analyze", "ubottlenet").exit_code == 2
