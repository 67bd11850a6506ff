import shutil
import subprocess
import sys

import pytest

from nnbake.common import paths
from nnbake.generation import generate
from support.folders import contents
from support.small_models import save_small_onnx

MODEL = paths.MODELS / "ucagenet.tflite"

USERS_SCONSTRUCT = """
import nnbake.scons

env = Environment(tools=["default", nnbake.scons.generate], CPPPATH=["generated"])
net = env.NnbakeC("generated", "my model.tflite", name="cage")
env.Program("app", ["main.c", net[0]])
"""


def scons(folder, *words, status=0):
    done = subprocess.run(
        [sys.executable, "-m", "SCons", "-Q", *words], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def checkout(tmp_path, pytestconfig):
    shutil.copy(pytestconfig.rootpath / "SConstruct", tmp_path)
    shutil.copy(MODEL, tmp_path / "net.tflite")
    return tmp_path


def test_the_runner_is_generated_on_request(checkout):
    scons(checkout, "core=generic", "runner=1", "model=net.tflite")
    assert (checkout / "build/generic/net/net_runner.c").is_file()
    assert "has the runner already" in scons(checkout, "board=iot01a", "runner=1", status=2)


def test_the_firmware_is_rebuilt_only_after_a_change(checkout):
    words = ["board=iot01a", "model=net.tflite"]
    assert "Building build/iot01a/runner.elf" in scons(checkout, *words)
    assert "is up to date" in scons(checkout, *words)
    assert "Building" in scons(checkout, *words, "optimize=ram")
    shutil.copy(paths.MODELS / "ubottlenet.tflite", checkout / "net.tflite")
    assert "Building" in scons(checkout, *words, "optimize=ram")


def test_a_core_gets_its_c_within_the_limits_and_runs_bare(checkout):
    words, header = ["core=cortex-m3", "model=net.tflite"], checkout / "build/cortex-m3/net/net.h"
    assert "Generating" in scons(checkout, *words, "ram=6k")
    assert header.read_text() == generate(MODEL, checkout / "c", core="cortex-m3", ram=6144).compiled.files["net.h"]
    assert "is up to date" in scons(checkout, *words, "ram=6144")
    assert "Generating" in scons(checkout, *words, "ram=20k")
    text = scons(checkout, "validate", *words, "ram=6k", "flash=1M")
    assert "on bare cortex-m3" in text and "every byte equals" in text


def test_reading_the_sconstruct_loads_nothing_heavy(checkout):
    with (checkout / "SConstruct").open("a") as script:
        script.write("import sys\nprint(*sys.modules)\n")
    loaded = scons(checkout, "-h", "core=cortex-m4", "ram=20k", "model=net.tflite").split()
    assert "nnbake.scons" in loaded and not {"numpy", "pydantic"} & set(loaded)


def test_flash_validate_and_bench(checkout):
    text = scons(checkout, "flash", "validate", "bench", "board=cloudjam", "model=net.tflite", "port=virtual")
    assert all(words in text for words in ("answers with build", "every byte equals", "modelled cycles"))


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("board=uno", "no board named 'uno'"),
        ("bord=iot01a", "unknown option bord"),
        ("app=x", "no application named"),
        ("ram=lots", "'lots' is not a size"),
        ("core=z80", "there is no core 'z80'"),
        ("board=iot01a core=cortex-m7", "iot01a has a cortex-m4, not a cortex-m7"),
        ("flash core=cortex-m4", "needs board="),
        ("flash flash=1k port=virtual", "bytes of flash and 1,024 are available"),
    ],
)
def test_a_wrong_word_gets_one_line(checkout, word, message):
    assert message in scons(checkout, *word.split(), "model=net.tflite", status=2)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a host C compiler")
def test_a_users_sconstruct_generates_and_compiles_a_model(tmp_path):
    shutil.copy(MODEL, tmp_path / "my model.tflite")
    (tmp_path / "SConstruct").write_text(USERS_SCONSTRUCT)
    (tmp_path / "main.c").write_text(
        '#include "cage.h"\nstatic long long arena[CAGE_ARENA_SIZE / 8 + 1];\n'
        "int main(void) { cage_reset(arena); cage_run(arena); return 42; }\n"
    )
    scons(tmp_path)
    assert subprocess.run([tmp_path / "app"], check=False).returncode == 42


def test_a_model_trained_on_recordings_gets_its_front_end(tmp_path):
    shutil.copy(paths.MODELS / "har_best.tflite", tmp_path / "net.tflite")
    (tmp_path / "SConstruct").write_text(
        "import nnbake.scons\nEnvironment(tools=[nnbake.scons.generate]).NnbakeC('c', 'net.tflite', front_end=True)\n"
    )
    scons(tmp_path, "c/net_frontend.c")
    assert "net_frontend_push" in (tmp_path / "c/net_frontend.h").read_text()
    shutil.copy(MODEL, tmp_path / "net.tflite")
    assert "has no front end" in scons(tmp_path, status=2)


def test_a_users_own_c_is_neither_replaced_nor_cleaned(tmp_path):
    shutil.copy(MODEL, tmp_path / "net.tflite")
    (tmp_path / "SConstruct").write_text(
        "import nnbake.scons\nEnvironment(tools=[nnbake.scons.generate]).NnbakeC('src', 'net.tflite')\n"
    )
    source = tmp_path / "src"
    source.mkdir()
    (source / "net.h").write_text("int net_connect(void);")
    for words in ([], ["-c"]):
        assert "did not write, or that were edited since: net.h" in scons(tmp_path, *words, status=2)
        assert list(contents(source).values()) == [b"int net_connect(void);"]

    (source / "net.h").rename(source / "net_frontend.h")  # which is no target, and which the next model would write
    scons(tmp_path)
    before = contents(source)
    shutil.copy(paths.MODELS / "har_best.tflite", tmp_path / "net.tflite")
    assert "edited since: net_frontend.h" in scons(tmp_path, status=2)
    assert contents(source) == before


def test_an_onnx_model_is_generated_again_when_only_its_file_of_weights_changes(tmp_path):
    script = USERS_SCONSTRUCT.replace('"my model.tflite"', '"m.onnx", channels_last=True').rpartition("env.Program")[0]
    (tmp_path / "SConstruct").write_text(script)
    for seed, regenerates in ((0, True), (0, False), (1, True)):
        save_small_onnx(tmp_path / "m.onnx", seed, weight_file="weights.bin")
        assert ("Generating" in scons(tmp_path)) == regenerates
    assert "1, 5, 4, 2" in (tmp_path / "generated/cage.h").read_text()
