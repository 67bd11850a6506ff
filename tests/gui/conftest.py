import os
import shutil
import threading
from contextlib import closing

import numpy as np
import pytest

from nnbake.apps.cage.scenes import shots
from nnbake.boards import load_board
from nnbake.common.paths import MODELS

SHIPPED = [MODELS / "ufoodnet.tflite", MODELS / "ucagenet.tflite"]


@pytest.fixture(scope="session")
def scenes():
    """Synthetic frames with a cage in them, from a seed that no shipped model was trained on."""
    return [(shot, shot.render()) for shot in shots(4, seed=77) if shot.answers["food"]]


@pytest.fixture
def station(tmp_path):
    pytest.importorskip("flask", reason="needs the gui extra")
    from nnbake.gui.station import Station

    with closing(Station(SHIPPED, load_board("cloudjam"), "virtual", tmp_path / "captures")) as station:
        yield station


@pytest.fixture
def client(station):
    from nnbake.gui.app import create_app

    return create_app(station).test_client()


@pytest.fixture
def address(station):
    from nnbake.gui.server import listen

    server, address = listen(station)
    threading.Thread(target=server.run, daemon=True).start()
    yield address
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(lambda: [channel.close() for channel in list(server._map.values())])


@pytest.fixture(scope="session")
def browser(scenes, tmp_path_factory):
    """Its camera shows the first of the scenes."""
    playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium, on the PATH or named in CHROMIUM")
    video, frame = tmp_path_factory.mktemp("camera") / "cage.y4m", scenes[0][1]
    luma = np.rint(16 + frame * (219 / 255)).astype(np.uint8)  # video's range
    video.write_bytes(b"YUV4MPEG2 W640 H480 F5:1 Ip C420jpeg\nFRAME\n" + luma.tobytes() + b"\x80" * (luma.size // 2))
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", "--disable-gpu", "--disable-quic"]
    flags += [f"--use-file-for-fake-video-capture={video}", "--disable-background-networking"]
    playwright.expect.set_options(timeout=40_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser, address):
    """Fails the test if a script fails, or the page asks for anything from another address."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        page = context.new_page()
        page.set_default_timeout(40_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        yield page
    assert not faults
