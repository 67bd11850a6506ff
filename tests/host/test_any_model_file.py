"""The front door for model files, and `nnbake convert`."""

import gzip
import hashlib
import io
import json
import subprocess
import sys
import zipfile
from importlib.metadata import version

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.importers import load_model
from nnbake.runner import file_digest
from nnbake.tflite import read_model
from support.small_models import save_as_c_array, save_small_cnn, save_small_onnx


def nnbake(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def archive(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        file.writestr(name, "")
    return content.getvalue()


@pytest.fixture
def tflite(tmp_path):
    return save_small_cnn(tmp_path / "m.tflite").read_bytes()


@pytest.mark.parametrize("name", ["m.cc", "M.H", "sketch.ino", "pasted.txt"])
def test_a_c_source_compiles_as_its_tflite_does(name, tflite, tmp_path):
    for source, folder in ((tmp_path / "m.tflite", "a"), (save_as_c_array(tmp_path / name, tflite), "b")):
        assert nnbake("generate", source, "-o", tmp_path / folder).exit_code == 0
    assert (tmp_path / "a/net.c").read_text() == (tmp_path / "b/net.c").read_text()


@pytest.mark.parametrize("source", ["m.tflite", "m.h", "m.onnx"])
def test_the_header_has_the_hash_of_what_convert_writes_and_the_version(source, tflite, tmp_path):
    save_as_c_array(tmp_path / "m.h", tflite)
    if source == "m.onnx":
        save_small_onnx(tmp_path / source)
    assert nnbake("convert", tmp_path / source, "-o", tmp_path / "converted.tflite").exit_code == 0
    assert nnbake("generate", tmp_path / source, "-o", tmp_path / "c").exit_code == 0
    converted, header = (tmp_path / "converted.tflite").read_bytes(), (tmp_path / "c/net.h").read_text()
    assert source == "m.onnx" or converted == tflite
    assert f'#define NET_MODEL_SHA256 "{hashlib.sha256(converted).hexdigest()}"' in header
    assert f'#define NET_NNBAKE_VERSION "{version("nnbake")}"' in header


def test_a_tflite_is_known_under_any_name_and_loads_no_framework(tflite, tmp_path):
    (tmp_path / "m.h5").write_bytes(tflite)
    script = "import sys, nnbake.importers as i; i.load_model(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m.h5"], text=True).split()
    assert not {"onnx", "tensorflow", "keras", "h5py", "nnbake.importers.keras"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.pt", archive("m/data.pkl"), "torch.onnx.export("),
        ("m.bin", archive("m/data.pkl"), "torch.onnx.export("),
        ("m.PTH", b"\x80\x02", "torch.onnx.export("),
        ("m.zip", archive("m.tflite"), "zip archive; unpack it"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        ("m.h5", b"<!DOCTYPE html>", "HTML page"),
        ("m.cc", gzip.compress(b"int a;"), "gzip"),
        ("m.keras", b"", "it is empty"),
        ("saved_model.pb", b"\x08\x01", "TensorFlow graph"),
        ("m.h", b"extern const char m[];", "only declares"),
        ("m.tflite", b"text", "not a .tflite file"),
        ("m.csv", b"1,2", "a C source, .onnx, .keras or .h5"),
    ],
)
def test_any_other_file_gets_one_line_that_says_what_to_do(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    result = nnbake("analyze", tmp_path / name)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert name in result.stderr and message in result.stderr


@pytest.mark.parametrize(("name", "module", "extra"), [("m.onnx", "onnx", "onnx"), ("m.h5", "tensorflow", "train")])
def test_a_missing_extra_is_named(name, module, extra, tmp_path):
    (tmp_path / name).write_bytes(b"\x08\x01")
    script = f"import sys; sys.modules['{module}'] = None; from nnbake.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "analyze", tmp_path / name], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert f"pip install 'nnbake[{extra}]'" in result.stderr


def test_a_damaged_model_in_a_source_names_the_source(tflite, tmp_path):
    with pytest.raises(BadInput, match=r"m\.cc: .*cut short"):
        load_model(save_as_c_array(tmp_path / "m.cc", tflite[:700]))


def test_convert_takes_the_chosen_array_out_unchanged(tflite, tmp_path):
    other = save_small_cnn(tmp_path / "other.tflite", seed=1).read_bytes()
    parts = [save_as_c_array(tmp_path / "m.cc", data, name).read_text() for name, data in (("a", other), ("b", tflite))]
    (tmp_path / "m.cc").write_text("".join(parts))
    command = ["convert", tmp_path / "m.cc", "-o", tmp_path / "out.tflite"]
    assert (nnbake(*command).exit_code, (tmp_path / "out.tflite").exists()) == (2, False)
    assert nnbake(*command, "--array", "b").exit_code == 0
    assert (tmp_path / "out.tflite").read_bytes() == tflite


def test_convert_does_not_overwrite_its_source(tflite, tmp_path):
    source = save_as_c_array(tmp_path / "m.tflite", tflite)
    assert "would overwrite" in nnbake("convert", source, "-o", source).stderr


@pytest.mark.parametrize(("options", "shape"), [([], [1, 2, 5, 4]), (["--channels-last"], [1, 5, 4, 2])])
def test_convert_checks_an_onnx_model_in_either_layout(options, shape, tmp_path):
    result = nnbake("convert", save_small_onnx(tmp_path / "m.onnx"), "-o", tmp_path / "m.tflite", "--json", *options)
    figures = json.loads(result.stdout)
    assert (result.exit_code, figures["same"], figures["inputs"][0]["shape"]) == (0, True, shape)
    assert figures["runtime"].startswith("onnxruntime")
    assert list(read_model(tmp_path / "m.tflite").graph.inputs[0].shape) == shape
    assert nnbake("generate", tmp_path / "m.onnx", "-o", tmp_path / "c", *options).exit_code == 0


@pytest.mark.parametrize("fault", [lambda y: y * 1.001, lambda y: y * np.nan, lambda y: y[..., :1]])
def test_convert_writes_nothing_if_the_results_differ(fault, tmp_path, monkeypatch):
    source = save_small_onnx(tmp_path / "m.onnx")
    from nnbake.importers import onnx

    run_source = onnx.run_source
    monkeypatch.setattr(onnx, "run_source", lambda *arguments: list(map(fault, run_source(*arguments))))
    result = nnbake("convert", source, "-o", tmp_path / "m.tflite", "--json")
    assert (result.exit_code, json.loads(result.stdout)["same"]) == (1, False)
    assert "output y differs from onnxruntime" in result.stderr
    assert not (tmp_path / "m.tflite").exists()


def test_new_weights_beside_an_onnx_model_make_it_another_model(tmp_path):
    versions = []
    for seed in (0, 1):
        path = save_small_onnx(tmp_path / "m.onnx", seed, weight_file="weights.bin")
        versions.append((path.read_bytes(), file_digest(path)))
    assert versions[0][0] == versions[1][0]
    assert versions[0][1] != versions[1][1]
