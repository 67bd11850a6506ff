"""That the page's figures mean what they seem to, whatever is done in between. No browser is needed."""

import io
import re
import zipfile
from contextlib import closing

import numpy as np
import pytest

from nnbake.apps import build_firmware
from nnbake.boards import load_board
from nnbake.common.paths import MODELS
from nnbake.ir import Quantization
from nnbake.tflite import write_model
from nnbake.virtual import VirtualBoard
from support.lines import Cable
from support.page_client import deploy, exported, latest_key, npz, png, post, post_once, text
from synthetic import Builder, in_float

pytest.importorskip("flask", reason="needs the gui extra")
from nnbake.gui import actions, backlog, input_store, job, windows
from nnbake.gui.app import create_app
from nnbake.gui.network import Network
from nnbake.gui.station import Station

PICTURE = png(np.zeros((8, 8), np.uint8))


def zeros(count, **more):
    return npz(x=np.zeros((count, 8, 8, 1), np.uint8).view(np.int8), **more)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It takes small pictures. One output has two classes with no names, and the other a lone value."""
    b = Builder(3)
    x = b.input((1, 8, 8, 1), "int8", Quantization.of(1 / 255, -128))
    flat = b.reshape(x, (1, x.size))
    path = tmp_path_factory.mktemp("model") / "small.tflite"
    path.write_bytes(write_model(b.graph(b.dense(flat, 2), b.dense(flat, 1))))
    return path


@pytest.fixture
def station(model, tmp_path):
    with closing(Station([model], load_board("cloudjam"), "virtual", tmp_path / "captures")) as station:
        station.connect()
        yield station


@pytest.fixture
def slowly(monkeypatch):
    monkeypatch.setattr(job, "_SECONDS_PER_STEP", -1)


def rows(answer):
    return [int(row) for row in re.findall(r'class="number faint">(\d+)', answer["parts"]["results"])]


def turn(client, answer, name, **form):
    return post(client, "list", top=re.search(rf'value="(\d*)">{name}<', answer["parts"]["pager"])[1], **form)


def test_every_row_can_be_reached_seen_and_saved(client, station):
    pictures = {f"set/{n % 2}/{n}.png": png(np.full((8, 8), n, np.uint8)) for n in range(120)}
    answer = post(client, "send", pictures, kind="pictures")
    assert "Showing 120 down to 71 of 120" in text(answer, "pager")
    pages = [answer, earlier := turn(client, answer, "Earlier"), earliest := turn(client, earlier, "Earlier")]
    assert [row for page in pages for row in rows(page)] == list(range(120, 0, -1))
    assert rows(turn(client, earliest, "Later")) == rows(earlier)

    wrong = [number + 1 for number, row in enumerate(exported(client)) if row["correct"] == "no"]
    answer = post(client, "list", only_wrong="on")
    assert len(wrong) > 50 and rows(answer) == wrong[::-1][:50]
    assert rows(turn(client, answer, "Earliest", only_wrong="on")) == wrong[:50][::-1]

    answer = post(client, "go", row=2)
    key = re.search(r"/seen/(.*?)\.png", answer["parts"]["detail"])[1]
    assert rows(answer) == [2, 1] and client.get(f"seen/{key}.png").status_code == 200
    post(client, "save", sample=key, label="1")
    assert [path.read_bytes() for path in station.captures.rglob("*.png")] == [pictures["set/0/2.png"]]
    assert "no such row" in post(client, "go", row=121)["error"]
    assert "Saved 0/2.png as" in text(post(client, "send", {"next.png": PICTURE}, kind="pictures"), "detail")


def test_a_full_store_stops_an_upload_and_says_so(client, monkeypatch):
    monkeypatch.setattr(input_store, "MAX_BYTES", 3 * 64)
    answer = post(client, "send", {"a.npz": zeros(5)}, kind="samples")
    assert "export them" in answer["error"] and "a.npz stopped after 3 of 5" in text(answer, "notes")


def test_each_sample_keeps_the_truth_that_it_came_with(client):
    post(client, "send", {"names.npz": zeros(2, y=["cat", "dog"])}, kind="samples", sorted="on")
    post(client, "send", {"chosen.npz": zeros(1)}, kind="samples", truth="cat")
    post(client, "send", {"numbers.npz": zeros(1, y=[1])}, kind="samples")
    post(client, "labels", {"labels.txt": b"dog\ncat"})
    assert [row["truth"] for row in exported(client)] == ["cat", "dog", "cat", "cat"]
    assert all((row["truth"] == row["predicted"]) == (row["correct"] == "yes") for row in exported(client))
    answer = post(client, "labels", {"labels.txt": b"dog\nfox"})
    assert [(row["truth"], bool(row["correct"])) for row in exported(client)[:2]] == [("cat", False), ("dog", True)]
    assert "not scored: cat (2)" in text(answer, "notes")


def test_uploads_queue_and_outlast_a_change_of_network(client, station, slowly, monkeypatch):
    first, second = station.networks.values()
    post_once(client, "send", {"a.npz": zeros(9, y=[0] * 9)}, kind="samples")
    post_once(client, "send", {"bad.csv": b"1,2\n"}, kind="samples")
    answer = post_once(client, "send", {"webcam-1.jpg": PICTURE}, kind="pictures")
    assert "2 more waiting" in text(answer, "progress") and "still running" in text(answer, "tiles")
    monkeypatch.setattr(backlog, "MAX_JOBS", 3)
    assert "send c.npz again" in post_once(client, "send", {"c.npz": zeros(1)}, kind="samples")["error"]
    post(client, "network", network=second.key)
    assert (len(first.results.all), len(second.results.all)) == (10, 0)
    assert "bad.csv was not run: bad.csv has 2 values" in text(post(client, "network", network=first.key), "notes")


@pytest.mark.parametrize(("action", "reason"), [("stop", "you pressed Stop"), ("disconnect", "the board was disc")])
def test_what_was_stopped_is_said_until_the_results_are_cleared(client, slowly, action, reason):
    for name in ("a.npz", "b.npz"):
        post_once(client, "send", {name: zeros(9, y=[0] * 9)}, kind="samples")
    answer = post(client, action)
    assert f"a.npz stopped after 1 of 9 samples: {reason}" in text(answer, "notes")
    assert "b.npz was not run" in text(answer, "notes") and "cut short" in text(answer, "tiles")
    assert text(post(client, "clear"), "notes") == ""


def test_a_tab_that_shows_another_network_changes_nothing(client, station):
    first, second = station.networks.values()
    post(client, "network", network=second.key)
    answer = post(client, "send", {"a.npz": zeros(2)}, kind="samples")
    assert all(f'name="for" value="{second.key}"' in answer["parts"][part] for part in ("listing", "network", "detail"))
    for action in ("clear", "labels", "save", "show", "list", "go"):
        answer = post(client, action, {"labels.txt": b"a\nb"}, sample=latest_key(station), **{"for": first.key})
        assert "has been changed" in answer["error"]
    assert client.get(f"results.csv?for={first.key}").status_code == 404
    assert len(second.results.all) == 2 and not second.names


def test_another_board_starts_with_no_time_and_is_shown_as_the_chip_that_it_reports(client, station, model):
    assert "✓ 2 exact" in text(post(client, "send", {"a.npz": zeros(2)}, kind="samples"), "tiles")
    image = build_firmware("nucleo_h743", [model])
    cable = Cable(VirtualBoard(image.board, image.elf))
    try:
        station.own_port = cable.device
        answer = post(client, "connect", board="cloudjam", port=cable.device)
        assert text(answer, "board").startswith(f"Another type of board Disconnect {image.board.chip} at 480 MHz")
        assert "exact" not in text(answer, "tiles") and " ms" not in text(answer, "tiles")
        assert text(answer, "results").count("cloudjam (virtual)") == 2
        assert "✓ 1 exact" in text(post(client, "send", {"a.npz": zeros(1)}, kind="samples"), "tiles")
        assert exported(client)[-1]["board"] == f"{image.board.chip} ({cable.device})"
    finally:
        cable.unplug()


def test_a_regression_has_errors_and_no_classes(client, station):
    answer = post(client, "network", network=list(station.networks)[1])
    assert "→ 1 value" in text(answer, "network") and not text(answer, "confusion")
    assert "Wrong" not in text(answer, "listing")
    answer = post(client, "send", {"a.npz": zeros(3, y=[2.5, -4.25, np.nan])}, kind="samples")
    errors = [abs(float(row["output 0"]) - float(row["target 0"])) for row in exported(client)[:2]]
    assert f"2 with a target Mean error {np.mean(errors):.4g} worst {max(errors):.4g}" in text(answer, "tiles")
    answer = post(client, "send", {"logits.npz": zeros(2, y=[0, 1])}, kind="samples")
    assert "→ 2 classes" in text(answer, "network") and "Accuracy" in text(answer, "tiles")
    assert "Score of 1" in text(answer, "results")


def test_plain_values_are_not_called_classes_until_something_says_so(client, station):
    assert "→ 2 values, taken as scores unless" in text(post(client, "look"), "network")
    assert "→ 2 classes" in text(post(client, "send", {"a.npz": zeros(1, y=[1])}, kind="samples"), "network")
    b = Builder(0)
    b.dense(b.input((1, 4)), 1).quantization = Quantization.of(1 / 300, -128)  # a quantity within 0 to 1
    post(client, "models", {"level.tflite": write_model(b.graph())}, board="nucleo_h743", port="virtual")
    answer = post(client, "connect", board="cloudjam", port="virtual", models=[station.choice.models[-1]])
    assert text(answer, "network").endswith("→ 1 value")


def test_a_zip_needs_no_labels_and_a_table_that_falls_short_is_named(client):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("holiday/1.png", PICTURE)
    assert not post(client, "send", {"holiday.zip": archive.getvalue()}, kind="pictures")["error"]
    files = {"a.png": PICTURE, "b.png": PICTURE, "labels.csv": b"file,answer\nb.png,1\n"}
    assert "lists 1 of the 2 pictures" in text(post(client, "send", files, kind="pictures"), "notes")
    assert [row["truth"] for row in exported(client)] == ["", "1"]
    answer = post(client, "send", files | {"labels.csv": b"file,pet\na.png,cat\n"}, kind="pictures")
    assert "heading must be 'label', and it has pet" in text(answer, "notes")


def test_messages_are_in_the_pages_words(client, station, monkeypatch):
    whole_numbers = (",".join(["5"] * 64) + "\n").encode()
    for files, kind, words in [
        ({"a.csv": whole_numbers}, "samples", "set Values to Real values, Quantized or Pixels"),
        ({"a.npz": b"PK\x03\x04"}, "samples", "cannot read a.npz: it is damaged"),
        ({"a.txt": b"", "b.txt": b""}, "pictures", "the upload holds no pictures"),
        ({"notes/a.txt": b""}, "pictures", "notes holds no pictures"),
    ]:
        error = post(client, "send", files, kind=kind)["error"]
        assert words in error and not re.search("--|/|nnbake-", error)
    target = {"board": "cloudjam", "port": "virtual", "models": [*station.choice.models]}
    assert post(client, "models", {"x.tflite": b"text"}, **target)["error"].startswith("cannot read x.tflite")
    assert post(client, "connect", ram_limit="100", **target)["error"].startswith("small.tflite: the model does not")
    assert post(client, "connect", board="cloudjam", port="virtual")["error"] == "tick at least one model"
    station.own_port = str(station.captures / "ttyACM0")
    assert "Errno" not in post(client, "connect", board="cloudjam", port=station.own_port)["error"]
    monkeypatch.setitem(actions.ACTIONS, "look", lambda station: 1 / 0)
    assert "a fault of its own" in post(client, "look")["error"]


@pytest.mark.parametrize(
    ("name", "truth"), [("s1_run", "run"), ("Run-ann-2", "run"), ("s1_no_run", None), ("s1_rerun", None)]
)
def test_a_recordings_name_gives_its_class_only_where_it_is_plain(name, truth):
    assert windows.class_in(name, ["walk", "run"]) == truth


def test_a_recording_keeps_its_times_and_its_labels(tmp_path, monkeypatch):
    with closing(Station([MODELS / "har_tiny.tflite"], load_board("cloudjam"), "virtual", tmp_path)) as station:
        station.connect()
        client, layout = create_app(station).test_client(), station.network.front_end.layout
        window, hop = layout.window, layout.hop

        def as_csv(seconds, labels):
            values = np.sin(np.arange(len(seconds))[:, None] / 20 + np.arange(4)) * 3 + [1500, 0, 0, 9.8]
            table = [["time", *layout.channels], *np.column_stack([seconds, values]).tolist()]
            table = [[*row, label] for row, label in zip(table, ["label", *labels], strict=True)] if labels else table
            return "\n".join(",".join(map(str, row)) for row in table).encode()

        def send(name, seconds, labels=None, **form):
            post(client, "clear")
            answer = post(client, "send", {name: as_csv(seconds, labels)}, kind="recording", **form)
            return [(row["sample"].partition(" at ")[2], row["truth"]) for row in exported(client)], answer

        one = np.arange(window) / layout.rate
        assert send("test_run_1.csv", one, truth="walk")[0] == [("10.0 s", "walk")]
        found, answer = send("test_run_1.csv", np.concatenate([one, one[:hop] + 30, one + 60]))
        assert found == [("10.0 s", "run"), ("70.0 s", "run")]
        assert "2 pauses" in text(answer, "notes") and "by its name" in text(answer, "notes")
        segments = station.network.view.recording.segments()
        np.testing.assert_allclose([(each.start, each.end) for each in segments], [(8, 10), (68, 70)])
        labels = ["walk"] * window + ["Run"] * window
        found, _ = send("s1_walk.csv", np.arange(2 * window) / layout.rate, labels, truth="walk")
        assert [truth for _, truth in found] == ["walk", "", "", "", "", "Run"]
        assert send("unlabelled.csv", one, ["-1"] * window)[0] == [("10.0 s", "")]
        assert "the network's rate is 256" in send("slow.csv", 2 * one)[1]["error"]

        monkeypatch.setattr(Network, "regression", True)
        (tmp_path / "pulse.csv").write_bytes(as_csv(one, ["60", "", "80"] + [""] * (window - 3)))
        batch = windows.read_windows(tmp_path / "pulse.csv", station.network, station.network.front_end, None)
        assert (batch.targets.tolist(), batch.truths) == ([[70]], [None])


def test_a_picture_that_the_region_does_not_suit_is_pointed_to_whole_picture(tmp_path):
    with closing(Station([MODELS / "ufoodnet.tflite"], load_board("cloudjam"), "virtual", tmp_path)) as station:
        station.connect()
        client, wide = create_app(station).test_client(), {"wide.png": png(np.zeros((90, 160), np.uint8))}
        assert "Tick Whole picture" in post(client, "send", wide, kind="pictures")["error"]
        assert not post(client, "send", wide, kind="pictures", whole_picture="on")["error"]


def test_a_float_that_rounds_the_other_way_is_close_and_a_wrong_output_differs(client, station, monkeypatch):
    """With a fine scale, some of the many sines fall beside a tie. The steep layer after them then differs widely."""
    b = Builder(0)
    x = b.quantize(b.op("SIN", b.input((1, 1000), "float32")), "int16")
    deploy(client, station, b, b.op("SIN", b.op("MUL", b.dequantize(x), b.constant(1000, "float32"))))
    post(client, "network", network=list(station.networks)[-1])
    samples = {"x.npz": npz(x=np.random.default_rng(0).uniform(-3, 3, (6, 1000)))}
    assert "6 close" in text(post(client, "send", samples, kind="samples"), "tiles")

    model = station.network.model
    run = model.run
    monkeypatch.setattr(model, "run", lambda x: run(-x))
    ones = {"y.npz": npz(x=np.ones((1, 1000)))}
    assert "1 differ" in text(post(client, "send", ones, kind="samples"), "tiles")

    monkeypatch.setattr(model, "stateful", True)  # A second run would then spoil the next sample's state.
    assert "nnbake validate can tell" in text(post(client, "send", ones, kind="samples"), "notes")
    assert [result.agrees for result in station.network.results.all[-2:]] == [False, None]


def test_a_lone_float_logit_parts_its_classes_at_zero(client, station):
    b = Builder(0)
    b.dense(b.input((1, 4)), 1)
    graph = in_float(b.graph())
    graph.ops[0].inputs[2].data = np.zeros(1, np.float32)  # With no bias, small inputs give logits near zero.
    model = write_model(graph)
    post(client, "models", {"logit.tflite": model}, board="cloudjam", port="virtual")
    post(client, "connect", board="cloudjam", port="virtual", models=[station.choice.models[-1]])
    post(client, "labels", {"labels.txt": b"no\nyes"})
    x = np.random.default_rng(0).normal(0, 1, (60, 4)) * np.geomspace(0.01, 10, 60)[:, None]
    post(client, "send", {"x.npz": npz(x=x)}, kind="samples")
    results = station.network.results.all
    assert any(0 < result.scores[0] < 0.5 for result in results)
    assert [result.predicted for result in results] == [result.scores[0] >= 0 for result in results]
