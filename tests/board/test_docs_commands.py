"""The manual's sh blocks, run page by page beside stand-ins for the reader's own files."""

import shutil
import subprocess
import sys
import textwrap
import tomllib
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from nnbake.cli import main
from nnbake.importers import load_model
from nnbake.tflite import write_model
from support.manual import PAGES, ROOT, blocks, shell_commands
from support.own_firmware import FIRMWARES, STRICT, build, on_a_port
from support.small_models import save_small_cnn
from synthetic import Builder

PYTHON_FOR = {"scons": ["-m", "SCons"], "pytest": ["-m", "pytest"], "python": []}
NEEDS_TENSORFLOW = {"init", "train", "evaluate", "export"}

# A command with one of these words is only parsed, by tests/host/test_docs.py.
LEFT_OUT = {
    *("python3", ".", "pip", "fetch"),  # these install or download
    *("wrist", "../shared", "../shared/data/watch/watch.npz"),  # others' data
    "tests/board",  # this very folder; test_flashing.py runs it on a simulated board
    "gui",  # runs until it is stopped
    *("pio", "-n", "--check"),  # test_platformio.py and .ci/run run these
    *("benchmarks/commands.py", "ubottlenet", "ufoodnet", "cage_shared", "cnrpark", "mobilenet_v2"),  # slow
    "out/ufoodnet.tflite",  # made by one of the above
    *("motionsense", "watch"),  # others' data too
}
INSTEAD = {"--port": "virtual", "--capture": "1", "--seeds": "1", "--synthetic": "1"}
OWN_FIRMWARE = "/dev/ttyACM0"


def runnable(page):
    """A real board on the desk must never be flashed, so every board's port becomes the virtual one."""
    for words in shell_commands(page):
        if OWN_FIRMWARE in words:
            yield words
        elif LEFT_OUT.isdisjoint(words):
            words = [words[0], *(INSTEAD.get(before, word) for before, word in pairwise(words))]
            if words[0] == "scons":
                words = [*(word for word in words if not word.startswith("port=")), "port=virtual"]
            elif words[1:2] == ["flash"]:
                words += ["--port", "virtual"]
            elif words[1:2] in (["train"], ["evaluate"]):
                words += ["--set", "training.epochs=2"]
            elif words[1:2] == ["quantize"] and {"--bits", "--clusters"} & set(words):
                words += ["--epochs", "1"]
            yield words


def lay_out_the_checkout(folder):
    shutil.copy(ROOT / "SConstruct", folder)
    for name in ("models", "benchmarks"):
        (folder / name).symlink_to(ROOT / name)
    for name in ("net", "gestures"):
        save_small_cnn(folder / f"{name}.tflite")
    np.savetxt(folder / "test.csv", np.column_stack([np.eye(7, 72) / 2, range(7)]), delimiter=",")


def write_keras_models(folder, page):
    pytest.importorskip("tensorflow")
    from nnbake.importers.keras.framework import keras

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(8, name="dense5"), keras.layers.LSTM(8), keras.layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input((5, 4)), *layers])
    model.save(folder / "model.keras")
    for name in ("samples", "train", "test"):
        np.savez(folder / name, x=np.random.default_rng(0).normal(size=(30, 5, 4)), y=np.arange(30) % 3)


def write_onnx_model(folder, page):
    onnx = pytest.importorskip("onnx")
    from synthetic.onnx_nets import Net, small_cnn

    onnx.save(small_cnn(Net()), folder / "model.onnx")
    np.save(folder / "samples.npy", np.random.default_rng(0).random((30, 3, 9, 8), np.float32))


def write_each_format(folder, page):
    write_keras_models(folder, page)
    write_onnx_model(folder, page)
    numbers = ", ".join(map(str, load_model(folder / "model.onnx").data))
    (folder / "model_data.cc").write_text(f"const unsigned char model_data[] = {{{numbers}}};\n")


def write_keyword_model(folder, page):
    b = Builder(0)
    x = b.conv(b.input((1, 49, 10, 1)), 4, kernel=3, stride=2)
    (folder / "kws.tflite").write_bytes(write_model(b.graph(b.dense(x, 4))))


def write_recipe(folder, page):
    """That of training.md, with the [data] table of recordings.md, and recordings to suit."""
    import tomli_w

    from support.signals import motion, write_csv

    recipe, data = (tomllib.loads(blocks(page.with_stem(stem), "toml")[0]) for stem in ("training", "recordings"))
    (folder / "mine.toml").write_text(tomli_w.dumps(recipe | data))
    for subject in range(1, 6):
        for label, hertz in (("walk", 1), ("run", 3)):
            write_csv(folder / f"recordings/s{subject}_{label}.csv", motion(hertz, seed=subject), "ax,ay,az")


def write_recordings(folder, page):
    from support.signals import motion, write_csv

    for subject in range(1, 4):
        for label, hertz in (("walk", 1), ("run", 3)):
            values = np.column_stack([np.arange(1000) / 50, motion(hertz), motion(hertz, seed=subject)])
            write_csv(folder / f"recordings/s{subject}_{label}_2.csv", values, "time,ax,ay,az,gx,gy,gz")


def write_the_pages_tests(folder, page):
    tests, script = blocks(page, "python")
    (folder / "test_model.py").write_text(tests + "\n\ndef test_the_script():\n" + textwrap.indent(script, "    "))


def write_frames(folder, page):
    assert CliRunner().invoke(main, ["scenes", "-o", str(folder / "frames")]).exit_code == 0


def write_photos(folder, page):
    for label, shade in (("open", 30), ("closed", 200)):
        (folder / "photos" / label).mkdir(parents=True)
        for number in range(10):
            Image.new("L", (64, 48), shade + number).save(folder / f"photos/{label}/{number}.jpg")


READERS_FILES = {
    "tutorial.md": write_onnx_model,
    "importing.md": write_each_format,
    "streams.md": write_keyword_model,
    "quantize.md": write_keras_models,
    "training.md": write_recipe,
    "recordings.md": write_recordings,
    "pictures.md": write_photos,
    "cage.md": write_frames,
    "hardware-in-the-loop.md": write_the_pages_tests,
}


def run_nnbake(words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, f"{words}\n{result.output}"


def build_the_readers_firmware(folder, page):
    """A host program stands in for the board. It holds the generated C and the page's own call of the model."""
    (folder / "classify.c").write_text(blocks(page, "c")[0])
    build(f"cc {STRICT} -Igenerated generated/*.c classify.c '{FIRMWARES}/on_host.c' -o firmware", folder)
    return folder / "firmware"


@pytest.mark.parametrize("page", [page for page in PAGES if any(runnable(page))], ids=lambda page: page.name)
def test_the_commands_succeed(page, tmp_path, monkeypatch):
    commands = list(runnable(page))
    if any(NEEDS_TENSORFLOW & set(words[1:2]) for words in commands) and not find_spec("tensorflow"):
        pytest.skip("needs the train extra")
    lay_out_the_checkout(tmp_path)
    if page.name in READERS_FILES:
        READERS_FILES[page.name](tmp_path, page)
    monkeypatch.chdir(tmp_path)
    for program, *words in commands:
        if OWN_FIRMWARE in words:
            with on_a_port(build_the_readers_firmware(tmp_path, page)) as port:
                run_nnbake([port if word == OWN_FIRMWARE else word for word in words])
        elif program == "nnbake":
            run_nnbake(words)
        else:
            done = subprocess.run([sys.executable, *PYTHON_FOR[program], *words], capture_output=True, text=True)
            assert done.returncode == 0, f"{program} {words}\n{done.stdout}{done.stderr}"
