"""The page's server without a browser: what it refuses, and the cases that are awkward to click through."""

import http.client
import io
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from nnbake.cli import main
from nnbake.data.pixels import Crop
from nnbake.data.regions import format_regions
from nnbake.ir import Quantization
from support.own_firmware import host_firmware, on_a_port
from support.page_client import deploy, exported, latest_key, npz, png, post
from support.small_models import save_as_c_array, save_small_cnn, save_small_onnx
from synthetic import Builder

pytest.importorskip("flask", reason="needs the gui extra")
from nnbake.gui import agreement, job, uploads
from nnbake.gui.app import create_app
from nnbake.gui.station import OWN_FIRMWARE, Station


def ask(address, method, path, headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"ram_limit": "lots"}, "'lots' is not a size"),
        ({"ram_limit": "1k"}, "bytes of RAM, stack included"),
        ({"flash_limit": "1k"}, "bytes of flash and 1,024"),
        ({"board": "generic", "port": "auto"}, "only emulated"),
    ],
)
def test_a_target_that_cannot_be_met_is_explained_and_stays_in_the_form(client, station, form, message):
    answer = post(client, "connect", models=[*station.choice.models], **{"board": "cloudjam", "port": "virtual"} | form)
    assert not answer["connected"] and message in answer["error"]
    assert all(f'value="{value}"' in answer["parts"]["board"] for value in form.values())


def test_a_bare_core_says_what_it_counts(client, station):
    answer = post(
        client, "connect", board="cortex-m0", port="virtual", ram_limit="30k", models=[*station.choice.models]
    )
    assert answer["connected"] and "counts instructions" in answer["parts"]["board"]


def test_only_its_own_page_on_loopback_is_answered(address):
    own = address.rstrip("/")
    assert urlsplit(address).hostname == "127.0.0.1"
    assert "frame-ancestors 'none'" in ask(address, "GET", "/", {}).headers["Content-Security-Policy"]
    assert ask(address, "POST", "/look", {"Origin": own, "Sec-Fetch-Site": "same-origin"}).status == 200
    for host in ("example.org", "127.0.0.1.example.org", "my.localhost"):
        assert ask(address, "GET", "/", {"Host": host, "Origin": f"http://{host}"}).status == 400
    for origin in ("http://example.org", "null", "http://127.0.0.1:1", own + "0"):
        assert ask(address, "POST", "/clear", {"Origin": origin}).status == 403
    assert ask(address, "GET", "/results.csv", {"Sec-Fetch-Site": "cross-site"}).status == 403
    assert ask(address, "GET", "/clear", {}).status == 405


def test_an_upload_over_the_limit_is_refused_unread(address):
    assert ask(address, "POST", "/send", {"Content-Length": str(uploads.MAX_BYTES + 1)}).status == 413


def test_a_port_in_use_is_one_message(address):
    done = CliRunner().invoke(main, ["gui", "--no-browser", "--http-port", str(urlsplit(address).port)])
    assert done.exit_code == 2 and "--http-port" in done.stderr


def test_bad_input_is_a_message_and_the_board_stays_connected(client, station, tmp_path):
    assert "connect a board first" in post(client, "send", {"a.csv": b"1"}, kind="samples")["error"]
    assert "not on offer" in post(client, "connect", board="cloudjam", port=str(tmp_path))["error"]
    assert post(client, "models", {"x.tflite": b"text"}, board="cloudjam", port="virtual")["error"]
    b = Builder(1)
    b.dense(b.input((1, 6)), 3)
    deploy(client, station, b)
    for kind, name, message in [
        ("samples", "short.csv", "has 2 values a row, and the model takes 6"),
        ("samples", "../outside.csv", "its name is unusable"),
        ("pictures", "a.png", "does not take pictures"),
        ("recording", "a.csv", "has no front end"),
    ]:
        answer = post(client, "send", {name: b"0.5,0.5\n"}, kind=kind)
        assert message in answer["error"] and answer["connected"]
    assert exported(client) == []


def test_a_mismatch_shows_and_a_missing_file_is_never_called_exact(client, station, monkeypatch):
    b = Builder(1)
    b.dense(b.input((1, 6)), 3)
    deploy(client, station, b)
    data, honest = {"data.npz": npz(x=np.ones((2, 6), np.int8))}, agreement.run_reference
    monkeypatch.setattr(
        agreement,
        "run_reference",
        lambda *a, **k: [replace(run, outputs=[run.outputs[0] ^ 1]) for run in honest(*a, **k)],
    )
    assert "✗ 2 differ" in post(client, "send", data, kind="samples")["parts"]["tiles"]
    station.network.file = None
    post(client, "send", data, kind="samples")
    assert [row["matches_interpreter"] for row in exported(client)] == ["no", "no", "", ""]


def test_the_chosen_board_and_baud_rate_are_used(client, station):
    cage = next(digest for digest, path in station.files.items() if path.stem == "ucagenet")
    post(client, "connect", board="nucleo_h743", port="virtual", baud=460_800, models=cage)
    assert station.device.connection.link.port.baudrate == 460_800
    tiles = post(client, "send", {"a.png": png(np.zeros((48, 64), np.uint8))}, kind="pictures")["parts"]["tiles"]
    assert "modelled cycles" in tiles and " ms" in tiles and "✓ 1 exact" in tiles


def test_a_stateful_network_takes_each_upload_as_one_sequence(client, station):
    b = Builder(2)
    b.lstm(b.input((1, 1, 5)), 4)
    deploy(client, station, b)
    for _ in range(2):
        post(client, "send", {"steps.npz": npz(x=np.full((40, 1, 5), 90, np.int8))}, kind="samples")
    rows = exported(client)
    assert {row["matches_interpreter"] for row in rows} == {"yes"}
    scores = [[row[f"score {number}"] for number in range(4)] for row in rows]
    assert scores[:40] == scores[40:] and scores[0] != scores[1]


def test_a_job_can_be_stopped_and_leaves_no_files(client, station, monkeypatch, tmp_path):
    b = Builder(1)
    b.dense(b.input((1, 6)), 3)
    deploy(client, station, b)
    monkeypatch.setattr(job, "_SECONDS_PER_STEP", -1)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    upload = (io.BytesIO(npz(x=np.ones((9, 6), np.int8))), "data.npz")
    assert "Running 1 of 9" in client.post("send", data={"kind": "samples", "files": upload}).json["parts"]["progress"]
    assert list(tmp_path.glob("nnbake-*/*/data.npz"))
    assert not client.post("stop").json["busy"] and len(exported(client)) == 1
    assert not list(tmp_path.glob("nnbake-*"))


def test_folders_name_the_classes_of_a_network_that_has_no_names_once_their_order_is_given(client, station):
    b = Builder(3)
    x = b.input((1, 8, 8, 3), "int8", Quantization.of(1 / 255, -128))
    b.dense(b.reshape(x, (1, x.size)), 2)
    deploy(client, station, b)
    picture = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    post(client, "send", {"1/a.png": png(picture)}, kind="pictures")
    pets = {"pets/dog/b.png": png(picture), "pets/cat/c.png": png(picture)}
    table = {"x.npz": npz(x=np.zeros((2, 8, 8, 3), np.int8), y=["dog", "cat"])}
    for kind, files in (("pictures", pets), ("samples", table)):
        answer = post(client, "send", files, kind=kind)
        assert "Use Load labels" in answer["error"] and "tick Sorted" in answer["error"]
        assert 'name="sorted"' in answer["parts"]["truth"]
    post(client, "send", pets, kind="pictures", sorted="on")
    assert [row["truth"] for row in exported(client)] == ["dog", "cat", "dog"]
    shown = client.get(f"seen/{latest_key(station)}.png").data
    assert (np.asarray(Image.open(io.BytesIO(shown))) == picture).all()
    post(client, "labels", {"labels.txt": b"dog\ncat"})
    post(client, "send", table, kind="samples")
    assert [result.true_class for result in station.network.results.all[-2:]] == [0, 1]


def test_saved_frames_train_on_the_pixels_that_the_board_saw(client, station, scenes):
    pytest.importorskip("tensorflow", reason="needs the train extra")
    from nnbake.train.recipe import load_recipe

    cage = next(digest for digest, path in station.files.items() if path.stem == "ucagenet")
    post(client, "connect", board="cloudjam", port="virtual", models=cage)
    network, recipe = station.network, load_recipe("ucagenet")

    def save(label, frame, **form):
        post(client, "send", {"a.png": png(frame)}, kind="pictures", **form)
        return post(client, "save", sample=latest_key(station), label=network.classes[label])["error"]

    for folder, crop, form in (("ucagenet", network.crop, {}), ("ucagenet-whole", None, {"whole_picture": "on"})):
        seen = {}
        for label, frame in enumerate([scenes[0][1], scenes[0][1][::-1]]):
            assert save(label, frame, **form) is None
            seen[label] = network.results.inputs.seen(len(network.results.all) - 1)[0].tolist()
        for each in (recipe, recipe.changed({"data.region": ""})):
            dataset = each.data.load(station.captures / folder, each.heads)
            assert dict(zip(dataset.labels[:, 0], dataset.images.pixels.tolist(), strict=True)) == seen
            assert Crop.of_model(dataset.metadata()) == crop

    (station.captures / "ucagenet/regions.toml").write_text(format_regions({"cage": Crop(0, 0, 9, 9)}))
    assert "cuts the frames there otherwise" in save(0, scenes[0][1] // 2)
    assert len(list((station.captures / "ucagenet").rglob("*.png"))) == 2


def test_each_output_is_a_network_with_results_of_its_own(client, station):
    b = Builder(4)
    x = b.input((1, 6))
    deploy(client, station, b, b.dense(x, 3), b.logistic(b.dense(x, 1)))
    first, second = station.networks.values()
    post(client, "network", network=second.key)
    assert "has been changed" in post(client, "send", kind="samples", **{"for": first.key})["error"]
    post(client, "send", {"x.npz": npz(x=np.arange(-120, 120, dtype=np.int8).reshape(-1, 6))}, kind="samples")
    assert all(row["predicted"] == str(int(float(row["score 1"]) >= 0.5)) for row in exported(client))
    assert (len(first.results.all), len(second.results.all)) == (0, 40)


def test_a_c_source_and_an_onnx_model_with_its_weights_can_be_added(client, station, tmp_path):
    source = save_as_c_array(tmp_path / "cnn.cc", save_small_cnn(tmp_path / "cnn.tflite").read_bytes())
    paths = [source, save_small_onnx(tmp_path / "conv.onnx", weight_file="conv.onnx.data"), tmp_path / "conv.onnx.data"]
    answer = post(client, "models", {path.name: path.read_bytes() for path in paths}, board="cloudjam", port="virtual")
    assert not answer["error"]
    assert post(client, "connect", board="cloudjam", port="virtual", models=[*station.choice.models])["connected"]
    assert set(station.device.models) == {"cnn", "conv"}


@pytest.mark.parametrize(("timer_hz", "detail"), [(1_000_000, " microseconds"), (0, "the firmware has no timer")])
def test_the_page_works_with_the_users_own_firmware(tmp_path, timer_hz, detail):
    model = save_small_cnn(tmp_path / "mine.tflite")
    with (
        on_a_port(host_firmware(model, tmp_path / "c", "-O0"), timer_hz=timer_hz) as port,
        closing(Station([model], None, port, tmp_path, baud=38_400)) as station,
    ):
        client = create_app(station).test_client()
        assert f'value="{OWN_FIRMWARE}" selected' in client.get("/").text
        assert "needs a real port" in post(client, "connect", board=OWN_FIRMWARE, port="virtual")["error"]
        assert "38,400 baud" in post(client, "connect", board=OWN_FIRMWARE, port=port, baud=38_400)["parts"]["board"]
        answer = post(client, "send", {"x.npz": npz(x=np.ones((3, 6, 6, 2), np.int8))}, kind="samples")
        assert detail in answer["parts"]["tiles"]
        assert [row["board"] for row in exported(client)] == 3 * [f"own firmware ({port})"]
        assert "3 exact" in answer["parts"]["tiles"]
