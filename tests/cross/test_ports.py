"""The way to a real board, through pyserial and a pseudo-terminal."""

import functools
import os
import threading

import numpy as np
import pytest
import serial

from nnbake.boards import load_board
from nnbake.build import build_image
from nnbake.device import connect, failures, link, open_port, programming
from nnbake.virtual import VirtualBoard
from support.lines import Cable
from support.toy_models import INVERT, toy_app

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs pseudo-terminals")

VALUES = np.arange(2000).astype(np.uint8)


@functools.cache
def image(name="invert"):
    return build_image(load_board("cloudjam"), toy_app(**{name: (INVERT, VALUES.size)}))


@pytest.fixture
def cable():
    cable = Cable(VirtualBoard("cloudjam", image().elf))
    yield cable
    cable.unplug()


def test_the_shipped_runner_is_a_port_that_needs_no_board_file(cable):
    with connect(port=cable.device, baud=921_600) as device:
        platform, run = device.connection.platform, device.models["invert"].run(VALUES)
    assert (platform.core, platform.clock_hz, platform.counts) == ("cortex-m4", 80_000_000, "cycles")
    np.testing.assert_array_equal(run.outputs[0][0], ~VALUES)
    assert run.stack is not None


def test_connect_lists_and_runs_what_the_board_holds(cable):
    with connect("cloudjam", cable.device) as device:
        assert list(device.models) == ["invert"]
        assert device.identity.build_id == image().build_id
        model = device.models["invert"]
        assert (model.inputs[0].shape, model.inputs[0].scale, model.inputs[0].zero_point) == ((1, 2000), 0.5, 10)
        np.testing.assert_array_equal(model.run(VALUES).outputs[0][0], ~VALUES)
        with pytest.raises(failures.StaleFirmware, match="holds invert, but not"):
            device.model(__file__)


def test_a_busy_port_is_named(cable):
    with (
        serial.Serial(cable.device, exclusive=True),
        pytest.raises(failures.PortBusy, match="in use"),
        connect("cloudjam", cable.device),
    ):
        pass


def test_a_silent_board_is_named(cable, monkeypatch):
    monkeypatch.setattr(link, "SILENCE_SECONDS", 0.1)
    cable.plug_into(None)
    with pytest.raises(failures.Silent, match="no answer"), connect("cloudjam", cable.device):
        pass


def test_a_cable_pulled_in_mid_run_is_named(cable):
    with connect("cloudjam", cable.device) as device, pytest.raises(failures.Unplugged, match="check the cable"):
        threading.Timer(0.1, cable.unplug).start()
        for _ in range(10_000):
            device.models["invert"].run(VALUES)


def test_only_a_stale_board_is_flashed_and_only_when_allowed(cable, monkeypatch):
    flashed = []

    def program(image, device):
        flashed.append(device)
        cable.plug_into(VirtualBoard("cloudjam", image.elf))

    monkeypatch.setattr(programming, "program", program)
    with pytest.raises(failures.StaleFirmware, match="flash it"), open_port(image("new"), cable.device, program=False):
        pass
    assert flashed == []
    for _ in range(2):
        with open_port(image("new"), cable.device) as connection:
            assert connection.identity.build_id == image("new").build_id
        assert flashed == [cable.device]
