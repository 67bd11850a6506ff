"""The page in Chromium, against the virtual board."""

import csv
import io
import re

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from nnbake.apps import build_firmware
from nnbake.apps.activity.front_end import FrontEnd
from nnbake.cli import main
from nnbake.common.paths import MODELS
from nnbake.data.image_export import write_csv as write_samples
from nnbake.data.images import read_images
from nnbake.data.pixels import Crop
from nnbake.data.scores import Confusion
from nnbake.ir.labels import stored_classes
from nnbake.reference import run_reference
from nnbake.report.html import environment
from nnbake.tflite import read_model, write_model
from nnbake.virtual import VirtualBoard
from support.lines import Cable
from support.signals import write_csv
from synthetic import Builder

expect = pytest.importorskip("playwright.sync_api", reason="needs Playwright").expect

FOOD = read_model(MODELS / "ufoodnet.tflite")
SHAPE = FOOD.graph.inputs[0].shape[1:]
REGION = Crop.of_model(FOOD.graph.metadata)
CLASSES = stored_classes(FOOD.graph.metadata)


def crop(frame):
    return REGION.cut(frame, SHAPE[:2]).reshape(SHAPE)


def predicted(crops):
    return [int(run.outputs[0].argmax()) for run in run_reference(FOOD.data, ([each[None]] for each in crops))]


def connect(page):
    page.get_by_role("button", name="Connect", exact=True).click()
    page.wait_for_selector("#status .good, #error:not(:empty)", timeout=300_000)  # the first build may take long
    assert page.locator("#error").text_content() == ""


def send(page, tab, control, files):
    page.get_by_label(tab, exact=True).check(force=True)
    page.get_by_label(control).set_input_files(files)


def tile(page, title):
    return page.locator(f"[data-tile='{title}'] b")


def matrix(page):
    return np.array(page.locator("#confusion td.cell").all_inner_texts(), int).reshape(len(CLASSES), -1)


def seen(page):
    """The pixels of the picture that the page shows as the board's input."""
    picture = page.locator("#detail img")
    assert picture.evaluate("img => img.decode().then(() => img.naturalWidth)") == SHAPE[1]
    return np.asarray(Image.open(io.BytesIO(page.request.get(picture.evaluate("img => img.src")).body())))


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_a_csv_with_its_truth(page, scenes, tmp_path):
    crops = np.stack([crop(frame) for _, frame in scenes])
    answers = predicted(crops)
    truth = [(answers[0] + 1) % 3, *answers[1:]]
    write_samples(tmp_path / "food.csv", crops, truth)
    connect(page)
    assert page.get_by_label("Network").locator("option").all_inner_texts() == ["ufoodnet", "ucagenet"]
    send(page, "Samples", "Choose a CSV", tmp_path / "food.csv")

    expect(tile(page, "Board against interpreter")).to_have_text(f"✓ {len(crops)} exact")
    expect(tile(page, "Accuracy")).to_have_text(f"{1 - 1 / len(crops):.1%}")
    expect(page.locator("[data-tile='Time per inference']")).to_contain_text(re.compile(r"\d ms[\d,]+ modelled cycles"))
    counts = np.zeros((3, 3), int)
    np.add.at(counts, (truth, answers), 1)
    assert (matrix(page) == counts).all()
    assert page.locator("#results .badge").all_inner_texts() == ["✓ right"] * (len(crops) - 1) + ["✗ wrong"]
    assert (seen(page) == crops[-1, ..., 0]).all()

    page.get_by_label("Wrong ones only").check()
    expect(page.locator("#results tbody tr")).to_have_count(1)
    page.get_by_role("button", name="food.csv #").click()
    expect(page.locator("#detail")).to_contain_text(f"The truth is {CLASSES[truth[0]]}")
    assert (seen(page) == crops[0, ..., 0]).all()
    rows = exported(page)
    assert [(row["truth"], row["predicted"]) for row in rows] == [
        (CLASSES[true], CLASSES[answer]) for true, answer in zip(truth, answers, strict=True)
    ]


def test_pictures_by_class_and_names_that_stay_text(page, scenes, tmp_path):
    for shot, frame in scenes:
        (tmp_path / "rack" / shot.answers["food"]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(frame).save(tmp_path / "rack" / shot.answers["food"] / f"{shot.name}.png")
    connect(page)
    send(page, "Pictures", "Choose a folder", tmp_path / "rack")
    expect(tile(page, "Board against interpreter")).to_have_text(f"✓ {len(scenes)} exact")
    assert matrix(page).sum(axis=1).tolist() == [sum(s.answers["food"] == name for s, _ in scenes) for name in CLASSES]

    labels = ["<i>none</i>", "=1+1", "../up"]
    (tmp_path / "labels.txt").write_text("".join(f"{number}: {label}\n" for number, label in enumerate(labels)))
    page.get_by_label("Samples", exact=True).check(force=True)
    page.get_by_label("Values").select_option("pixels")
    page.get_by_label("Load labels").set_input_files(tmp_path / "labels.txt")
    expect(page.locator("#confusion tbody th")).to_have_text(labels)
    expect(page.get_by_label("Values")).to_be_visible()
    expect(page.get_by_label("Values")).to_have_value("pixels")
    Image.fromarray(scenes[0][1]).save(tmp_path / "=A1 <i>odd.png")
    page.get_by_label("True class").select_option("=1+1")
    send(page, "Pictures", "Choose pictures", tmp_path / "=A1 <i>odd.png")
    expect(page.locator("#detail figcaption")).to_have_text("=A1 <i>odd.png")
    assert (seen(page) == crop(scenes[0][1])[..., 0]).all()
    assert page.locator("i").count() == 0
    last = exported(page)[-1]
    assert (last["sample"], last["truth"]) == ("'=A1 <i>odd.png", "'=1+1")

    page.get_by_role("button", name="../up", exact=True).click()
    expect(page.locator(".saved")).to_be_visible()
    assert [path.parent.name for path in (tmp_path / "captures").glob("ufoodnet/*/*/*.png")] == ["%2E.%2Fup"]


def test_the_webcam_loop_and_saving_a_frame(page, scenes, tmp_path):
    shot, frame = scenes[0]
    connect(page)
    page.get_by_label("Webcam").check(force=True)
    page.get_by_label("True class").select_option(shot.answers["food"])
    page.get_by_role("button", name="Loop").dblclick()
    expect(page.locator("#results tbody tr").nth(3)).to_be_visible()
    page.locator("#send").get_by_role("button", name="Stop").click()
    page.get_by_label("Resolution").select_option("1280x720")  # The network's region is of a 4:3 frame.
    page.get_by_label("True class").select_option("Not known")
    page.get_by_role("button", name="Single shot").click()
    expect(page.locator("#detail .badge")).to_have_text("no truth")

    *looped, single = exported(page)
    assert {(row["truth"], row["matches_interpreter"]) for row in looped} == {(shot.answers["food"], "yes")}
    assert matrix(page).sum() == len(looped) >= 4
    shown = seen(page)
    assert single["predicted"] == CLASSES[predicted([shown[..., None]])[0]]
    assert np.abs(shown.astype(int) - crop(frame)[..., 0]).mean() < 6

    # First under a wrong label, then corrected: the data set ends with one file, which gives what the board saw.
    for label in (next(name for name in CLASSES if name != shot.answers["food"]), shot.answers["food"]):
        page.locator(".save").get_by_role("button", name=label).click()
        expect(page.locator(".saved")).to_contain_text(label)
    (saved,) = (tmp_path / "captures").rglob("*.jpg")
    assert Image.open(saved).size == (960, 720)
    grown = read_images(tmp_path / "captures/ufoodnet", SHAPE, crop=REGION, classes=CLASSES)
    assert grown.catalogue.column() == [shot.answers["food"]] and (grown.pixels[0, ..., 0] == shown).all()
    assert matrix(page).sum() == len(looped) + 1


# Holds back each stream until the test calls deliver(), as a camera that is slow to open does.
SLOW_CAMERA = """() => {
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  window.streams = [];
  navigator.mediaDevices.getUserMedia = async (wanted) => {
    const stream = await open(wanted);
    await new Promise((resolve) => { window.deliver = resolve; streams.push(stream); });
    return stream;
  };
}"""


def test_the_camera_never_runs_unseen_and_a_server_that_is_gone_shows(page):
    def wait_until(condition):
        page.wait_for_function(f"() => {condition}")

    connect(page)
    page.evaluate(SLOW_CAMERA)
    page.get_by_label("Webcam").check(force=True)
    page.get_by_role("button", name="Loop").click()
    wait_until("streams.length == 1")
    page.get_by_label("Samples", exact=True).check(force=True)
    page.evaluate("deliver()")
    wait_until("!streams[0].active")
    expect(tile(page, "Samples")).to_have_text("0")

    page.set_viewport_size({"width": 390, "height": 700})
    page.get_by_label("Webcam").check(force=True)
    page.get_by_label("True class").select_option(CLASSES[0])
    page.get_by_role("button", name="Loop").click()
    wait_until("streams.length == 2")
    page.evaluate("deliver()")
    page.get_by_label("Load labels").set_input_files(
        {"name": "labels.txt", "mimeType": "text/plain", "buffer": "\n".join(CLASSES[::-1]).encode()}
    )
    expect(page.locator("#confusion tbody th")).to_have_text(list(CLASSES[::-1]))
    expect(page.get_by_label("True class")).to_have_value(CLASSES[0])
    expect(page.locator("#results tbody tr").nth(1)).to_be_attached()
    assert page.evaluate("streams[1].active") and page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#results").evaluate("table => table.scrollWidth == table.clientWidth")  # no column is hidden

    page.locator("#list").evaluate("list => list.scrollIntoView()")
    expect(page.get_by_role("button", name="Stop camera")).to_be_in_viewport()
    page.get_by_role("button", name="Stop camera").click()
    wait_until("!streams[1].active")
    expect(page.get_by_role("button", name="Stop camera")).to_be_hidden()
    page.locator(".sample").last.click()
    expect(page.locator("#detail img")).to_be_in_viewport(ratio=1)

    page.get_by_role("button", name="Preview").click()
    wait_until("streams.length == 3")
    page.evaluate("deliver()")
    page.locator("#list").evaluate("list => list.scrollIntoView()")
    page.route("**/*", lambda route: route.abort())
    expect(page.locator("#status")).to_contain_text("The server is gone")
    expect(page.locator("#error")).to_be_in_viewport()
    wait_until("!streams[2].active")
    page.unroute("**/*")
    expect(page.locator("#status")).to_contain_text("Connected")
    expect(page.locator("#error")).to_be_empty()


def test_twelve_long_class_names_fit_a_wide_page_and_a_narrow_one(page):
    classes = tuple(f"black_headed_gull_{number}" for number in range(12))
    table = environment().get_template("parts.html").module.matrix(Confusion(np.eye(12, dtype=int) * 9, classes))
    page.route("**/look", lambda route: None)  # The server would draw its own matrix over this one.
    page.evaluate("table => { detail.textContent = 'a sample'; confusion.innerHTML = table }", str(table))
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 700})
        shown, whole = page.locator("#confusion .scrolls").evaluate("box => [box.clientWidth, box.scrollWidth]")
        assert 300 < shown == whole
    assert page.locator("#confusion tbody th").first.inner_html() == "black_<wbr>headed_<wbr>gull_<wbr>0"


def test_a_regression_of_several_values_hides_no_column(page, tmp_path):
    b = Builder(0)
    b.dense(b.input((1, 6)), 4)
    (tmp_path / "box.tflite").write_bytes(write_model(b.graph()))
    np.savez(tmp_path / "box.npz", x=np.ones((1, 6), np.int8), y=np.full((1, 4), -12345.6))
    page.get_by_label("Add a model").set_input_files(tmp_path / "box.tflite")
    expect(page.get_by_label("box", exact=True)).to_be_checked()
    for model in ("ufoodnet", "ucagenet"):
        page.get_by_label(model, exact=True).uncheck()
    connect(page)
    send(page, "Samples", "Choose a CSV", tmp_path / "box.npz")
    expect(page.locator("#results")).to_contain_text("Target")
    assert page.locator("#results").evaluate("table => table.scrollWidth == table.clientWidth")


def test_a_narrow_report_cuts_off_no_figure_of_its_plans_or_boards(browser, tmp_path):
    report = tmp_path / "report.html"
    CliRunner().invoke(main, ["analyze", str(MODELS / "ubottlenet.tflite"), "--report", str(report)])
    with browser.new_page(viewport={"width": 390, "height": 700}) as page:
        page.set_content(report.read_text("utf-8"))
        for box in ("html", "#cycles .scrolls", "#trade .scrolls", "#boards .scrolls"):
            assert page.locator(box).evaluate("box => box.scrollWidth == box.clientWidth"), box


def test_a_recording_over_time(page, station, tmp_path):
    layout = FrontEnd.of_model(read_model(MODELS / "har_tiny.tflite").graph.metadata).layout
    swing = np.sin(np.arange(layout.window + 4 * layout.hop)[:, None] / 20 + np.arange(4))
    path = write_csv(tmp_path / "ann_walk.csv", swing * 3 + [1500, 0, 0, 9.8], ",".join(layout.channels))
    for model in ("ufoodnet", "ucagenet", "har_tiny"):
        page.get_by_label(model, exact=True).set_checked(model == "har_tiny")
    connect(page)
    send(page, "Recording", "Choose a recording", path)
    expect(tile(page, "Board against interpreter")).to_have_text("✓ 5 exact")
    expect(page.locator("#timeline path")).to_have_count(4)
    expect(page.locator(".lanes span.good")).to_have_text("✓ walk")
    expect(page.locator(".axis span")).to_have_text(["0.0 s", "4.5 s", "9.0 s", "13.5 s", "18.0 s"])
    expect(page.locator("#timeline")).to_contain_text("■ right ■ wrong ■ not scored")
    widths = page.locator(".lane rect").evaluate_all("rects => rects.map(rect => rect.width.baseVal.value)")
    assert sum(widths) == 5 * layout.hop / layout.rate
    assert [row["sample"] for row in exported(page)] == [f"ann_walk at {second}.0 s" for second in range(10, 19, 2)]


def test_an_unplugged_board_says_so_and_reconnects(page, station, scenes, tmp_path):
    image = build_firmware("cloudjam", [MODELS / "ufoodnet.tflite", MODELS / "ucagenet.tflite"])
    port = tmp_path / "ttyACM0"

    def plug_in():
        cable = Cable(VirtualBoard(image.board, image.elf))
        port.unlink(missing_ok=True)
        port.symlink_to(cable.device)
        return cable

    Image.fromarray(scenes[0][1]).save(tmp_path / "frame.png")
    station.own_port = str(port)
    cable = plug_in()
    try:
        page.get_by_label("Port").select_option(str(port))  # waits until the page has noticed it
        connect(page)
        page.get_by_label("Webcam").check(force=True)
        page.get_by_role("button", name="Loop").click()
        expect(page.locator("#results tbody tr").nth(1)).to_be_visible()
        cable.unplug()
        expect(page.locator("#status")).to_contain_text("Connection lost")
        before = int(tile(page, "Samples").inner_text())
        page.get_by_role("button", name="Reconnect").click()
        expect(page.locator("#error")).to_contain_text("ttyACM0")

        cable = plug_in()
        page.get_by_role("button", name="Reconnect").click()
        send(page, "Pictures", "Choose pictures", tmp_path / "frame.png")
        expect(tile(page, "Board against interpreter")).to_have_text(f"✓ {before + 1} exact")
    finally:
        cable.unplug()
    expect(page.locator("#notice")).to_contain_text("unplugged")  # noticed while idle, too
