"""`pio run`, for real and offline. Its images run on the virtual board."""

import configparser
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.boards import board_names, load_board
from nnbake.cli import main
from nnbake.device import Device
from nnbake.device.link import Link
from nnbake.device.ports import Connection
from nnbake.packaging.library import PLATFORMIO_SCRIPT
from nnbake.reference import run_reference
from nnbake.virtual import BareMachine, VirtualBoard
from support.bare_programs import PROGRAMS
from support.board_files import ONE_OF_EACH_FAMILY
from support.small_models import save_small_cnn, save_small_onnx

pytest.importorskip("platformio", reason="needs platformio")
pytestmark = pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")

CHECKOUT = Path(__file__).parents[2]
MAIN = """
#include <string.h>
#include "net.h"
static uint64_t arena[NET_ARENA_SIZE / 8];
int8_t scores[NET_OUTPUT0_SIZE];
int main(void) {
    net_reset(arena);
    memset(net_input(arena, 0), 9, NET_INPUT0_BYTES);
    net_run(arena);
    memcpy(scores, net_output(arena, 0), sizeof scores);
    return scores[0];
}
"""


@pytest.fixture(scope="module")
def pio(tmp_path_factory):
    from support.offline_platformio import OfflinePlatformIO

    return OfflinePlatformIO(tmp_path_factory.mktemp("platformio"))


def users_config(**settings):
    config = configparser.ConfigParser(interpolation=None)
    bare = {"board_build.ldscript": str(PROGRAMS / "bare.ld"), "build_flags": "-Wl,-e,main -lnosys"}
    config.read_dict({"env": settings, "env:mine": {"board": "cloud_jam_l4", **bare}})
    return config


def expected_scores(model):
    (run,) = run_reference(model.read_bytes(), [[np.full((1, 6, 6, 2), 9, np.int8)]])
    return run.outputs[0].tobytes()


def scores_of(workspace):
    machine = BareMachine(workspace / "build" / "mine" / "program.elf")
    machine.call("main")
    return machine.peek("scores")


def test_the_script_regenerates_when_the_model_changes_and_only_then(pio, tmp_path):
    project, workspace = tmp_path / "my project", tmp_path / "workspace"
    (project / "src").mkdir(parents=True)
    (project / "src" / "main.c").write_text(MAIN)
    shutil.copy(PLATFORMIO_SCRIPT, project / "nnbake_script.py")
    config = users_config(extra_scripts="pre:nnbake_script.py", custom_nnbake='generate "my model.tflite"')

    results = []
    for seed, regenerates in ((1, True), (1, False), (2, True)):
        model = save_small_cnn(project / "my model.tflite", seed)
        done = pio.run(project, config, workspace)
        assert done.returncode == 0, done.stdout
        assert ("bytes of RAM" in done.stdout, "Compiling" in done.stdout) == (regenerates, regenerates)
        results.append(scores_of(workspace))
        assert results[-1] == expected_scores(model)
    assert results[0] != results[2]

    model.write_bytes(b"not a model")
    done = pio.run(project, config, workspace)
    assert done.returncode
    assert "nnbake: " in done.stdout
    assert "Traceback" not in done.stdout


def test_a_line_takes_the_core_and_the_limits(pio, tmp_path):
    project, workspace = tmp_path / "project", tmp_path / "workspace"
    (project / "src").mkdir(parents=True)
    (project / "src" / "main.c").write_text(MAIN)
    shutil.copy(PLATFORMIO_SCRIPT, project / "nnbake_script.py")
    model = save_small_cnn(project / "cnn.tflite")

    def run(words):
        config = users_config(extra_scripts="pre:nnbake_script.py", custom_nnbake=f"generate cnn.tflite {words}")
        return pio.run(project, config, workspace)

    done = run("--core generic --ram 20k --flash 1M")
    assert done.returncode == 0 and scores_of(workspace) == expected_scores(model), done.stdout
    done = run("--core generic --ram 100")
    assert done.returncode and "does not fit the limits given" in done.stdout


def test_the_library_builds_with_its_example(pio, tmp_path):
    project, workspace = tmp_path / "project", tmp_path / "workspace"
    library, model = project / "lib" / "net", save_small_cnn(tmp_path / "cnn.tflite")
    result = CliRunner().invoke(main, ["generate", str(model), "-o", str(library), "--package", "platformio"])
    assert result.exit_code == 0, result.output
    shutil.copytree(library / "examples" / "run", project / "src")
    done = pio.run(project, users_config(), workspace)
    assert done.returncode == 0, done.stdout
    assert "net @ 1.0.0" in done.stdout
    assert BareMachine(workspace / "build" / "mine" / "program.elf").symbol("net_run")[1]


def test_each_board_has_an_environment():
    config = configparser.ConfigParser(interpolation=None)
    config.read(CHECKOUT / "platformio.ini")
    for name in board_names():
        assert config[f"env:{name}"]["board"] == load_board(name).platformio
        assert config[f"env:{name}"]["custom_nnbake"].endswith(f"--board {name}")


@pytest.mark.parametrize("board", [*ONE_OF_EACH_FAMILY, "nucleo_l4r5"])
def test_the_runner_that_platformio_builds_is_exact_on_the_virtual_board(pio, tmp_path, board):
    config, model = configparser.ConfigParser(interpolation=None), save_small_cnn(tmp_path / "cnn.tflite")
    config.read(CHECKOUT / "platformio.ini")
    assert all((CHECKOUT / path).is_file() for path in config["runner"]["models"].split())
    config["runner"]["models"] = f'"{model}"'
    done = pio.run(CHECKOUT, config, tmp_path, "-e", board)
    assert done.returncode == 0, done.stdout
    assert "warning" not in done.stdout

    built = tmp_path / "build" / board
    twin = VirtualBoard(board, built / "program.elf")
    link = Link(twin.serial())
    device = Device(Connection(link, link.hello(), twin))
    assert device.identity.build_id == json.loads((built / "nnbake" / "0" / "build.json").read_text())["build_id"]
    assert device.models["cnn"].run(np.full((6, 6, 2), 9, np.int8)).outputs[0].tobytes() == expected_scores(model)


def test_the_script_follows_the_file_of_weights_beside_an_onnx_model(pio, tmp_path):
    project, workspace = tmp_path / "project", tmp_path / "workspace"
    (project / "src").mkdir(parents=True)
    (project / "src" / "main.c").write_text("int main(void) { return 0; }\n")
    shutil.copy(PLATFORMIO_SCRIPT, project / "nnbake_script.py")
    config = users_config(extra_scripts="pre:nnbake_script.py", custom_nnbake="generate m.onnx --channels-last")
    for seed in (0, 1):
        save_small_onnx(project / "m.onnx", seed, weight_file="weights.bin")
        done = pio.run(project, config, workspace)
        assert done.returncode == 0 and "bytes of RAM" in done.stdout, done.stdout
