"""`validate`, `bench` and the Python API with a port and no board: the runner inside a host program."""

import json
import re
import shutil
import struct
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from nnbake.cli import main
from nnbake.common import paths
from nnbake.common.errors import CheckFailed
from nnbake.device import bench, connect, deploy, failures, origin, paced_link, validate
from nnbake.device.benchmark import TIMER_WRAP, _with_wraps
from nnbake.device.frames import END, Frame, decode, encode
from nnbake.device.link import HELLO, Status
from nnbake.device.platform import Platform
from nnbake.device.runner import Command
from nnbake.reference import run_reference
from nnbake.report.analysis import analyze
from nnbake.report.on_board import print_bench
from nnbake.report.page import write_report
from nnbake.runner import read_descriptions
from nnbake.tflite import write_model
from support.lines import NoisyLine
from support.own_firmware import build, host_firmware, on_a_port
from support.small_models import save_small_cnn, save_small_onnx
from synthetic import Builder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its input and its first layer each take more than one frame."""
    b = Builder(0)
    x = b.pool(b.conv(b.input((1, 20, 20, 3)), 4, activation="relu"), "max")
    b.dense(b.reshape(x, (1, x.size)), 5)
    path = tmp_path_factory.mktemp("model") / "wide.tflite"
    path.write_bytes(write_model(b.graph()))
    return path


@pytest.fixture(scope="module")
def firmware(model, tmp_path_factory):
    return host_firmware(model, tmp_path_factory.mktemp("firmware"))


@pytest.fixture
def port(firmware):
    with on_a_port(firmware) as device:
        yield device


@pytest.fixture
def hasty(monkeypatch):
    """Lost bytes are noticed sooner."""
    monkeypatch.setattr(paced_link, "RESEND_SECONDS", 0.15)


def nnbake(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def assert_runs_exactly(device, model, seed=0):
    values = np.random.default_rng(seed).integers(-128, 128, (1, 20, 20, 3), np.int8)
    (expected,) = run_reference(model.read_bytes(), [[values]])
    np.testing.assert_array_equal(device.model(model).trace(values).outputs[0], expected.outputs[0])


def pause_first_run(milliseconds):
    def edit(folder):
        start, source = "void net_run(void *arena) {", folder / "net.c"
        pause = f"static int runs; int poll(void *, unsigned long, int); if (!runs++) poll(0, 0, {milliseconds});"
        source.write_text(source.read_text().replace(start, start + pause))

    return edit


def test_the_model_is_validated_and_timed_and_another_is_rejected(model, port, tmp_path):
    result = nnbake("validate", model, "--port", port, "--runs", 5, "--report", tmp_path / "validation.html")
    assert result.exit_code == 0
    assert f"wide.tflite in the firmware on {port}, from --core generic" in result.output
    assert re.search(r"clock not reported; (gcc|clang) \d+\.\d+", result.output)
    assert "Exact" in result.output
    assert "on generic" in (tmp_path / "validation.html").read_text()

    figures = json.loads(nnbake("bench", model, "--port", port, "--json", "--report", tmp_path / "bench.html").stdout)
    assert (figures["board"], figures["counts"], figures["virtual"]) == (None, "microseconds", False)
    assert 0 < figures["milliseconds"] == figures["cycles"] / 1000 < 1000
    assert figures["cycles_per_mac"] is None
    assert sum(kernel["cycles"] for kernel in figures["kernels"]) > 0
    assert (figures["stack_measured"], figures["flash_measured"], figures["image"]) == (False, False, None)
    assert "not measured" in (tmp_path / "bench.html").read_text()

    for command in ("validate", "bench"):
        result = nnbake(command, save_small_cnn(tmp_path / "wide.tflite"), "--port", port)
        assert result.exit_code == 1
        assert "the board holds wide, but not" in result.stderr


def test_a_wrong_weight_in_the_firmware_is_traced_to_its_layer(model, tmp_path):
    def spoil(folder):
        weights = folder / "net_weights.h"
        before, _, last = weights.read_text().rpartition("*/")
        weights.write_text(f"{before}*/{re.sub('0x(?!7f7f7f7f)[0-9a-f]{8}', '0x7f7f7f7f', last, count=30)}")

    with on_a_port(host_firmware(model, tmp_path, "-O0", edit=spoil)) as port:
        result = validate(model, port=port, runs=5)
    assert "FULLY_CONNECTED" in result.failure.mismatch.where
    assert any("without optimization" in note for note in result.setting.notes)


def test_the_firmware_says_how_it_was_generated_and_other_options_are_refused(tmp_path, monkeypatch):
    model = paths.MODELS / "har_tiny.tflite"
    options = {"core": "cortex-m4", "optimize": "ram", "state": "keep"}
    with on_a_port(host_firmware(model, tmp_path, "-O0", **options)) as port:
        # Another process has other hashes of its strings, and must still come to the same code.
        words = [sys.executable, "-m", "nnbake", "validate", model, "--port", port, "--runs", "3", "--json"]
        result = json.loads(subprocess.check_output(words))
        assert (result["exact"], result["stateful"], result["generated_with"]) == (True, True, options)
        assert bench(model, port=port, runs=1, **options).compiled.stateful

        with pytest.raises(failures.StaleFirmware, match=r"--state keep, which differs from .* --state reset"):
            bench(model, port=port, state="reset")
        with pytest.raises(failures.StaleFirmware, match="generic"), deploy(model, port=port, core="generic"):
            pass
        monkeypatch.setattr(origin, "code_digest", lambda compiled: "another version's")
        with pytest.raises(failures.StaleFirmware, match="is not what this nnbake"):
            validate(model, port=port)


def test_a_float_model_keeps_the_layout_that_it_was_generated_with(tmp_path):
    model = save_small_onnx(tmp_path / "conv.onnx")
    np.save(tmp_path / "data.npy", np.random.default_rng(0).normal(size=(2, 5, 4, 2)).astype(np.float32))
    with on_a_port(host_firmware(model, tmp_path / "c", "-O0", channels_last=True)) as port:
        result = validate(model, port=port, runs=2, data=tmp_path / "data.npy")
    assert (result.passed, result.samples, result.compiled.inputs[0].shape) == (True, 2, (1, 5, 4, 2))


@pytest.mark.parametrize(("fifo", "window"), [(4096, 256), (63, 16), (1, 1)])
def test_the_windows_shrink_to_the_receive_buffer(model, firmware, hasty, fifo, window):
    with on_a_port(firmware, fifo=fifo) as port, connect(port=port) as device:
        assert_runs_exactly(device, model)
        assert device.connection.link.window == window


@pytest.mark.parametrize("habits", [{"boot_ms": 2200, "chatter": 1, "fifo": 16}, {"byte_us": 250}])
def test_a_board_that_restarts_and_chatters_or_is_slow_is_understood(model, firmware, hasty, habits):
    with on_a_port(firmware, **habits) as port, connect(port=port) as device:
        assert_runs_exactly(device, model)


def test_noise_gives_no_wrong_result(model, port, hasty):
    with connect(port=port, baud=921_600) as device:
        line = device.connection.link.port = NoisyLine(device.connection.link.port, 0.03)
        for seed in range(8):
            assert_runs_exactly(device, model, seed)
    assert line.counts["damaged"] > 5


def test_windows_that_noise_has_shrunk_grow_again(model, port, hasty):
    with connect(port=port, baud=921_600) as device:
        link = device.connection.link
        link.port, link.window = NoisyLine(link.port, 0.03), 1
        assert_runs_exactly(device, model)
        assert link.window > 1


def test_a_run_may_take_long_with_no_heartbeat_and_is_done_once(model, tmp_path, hasty):
    firmware = host_firmware(model, tmp_path, "-O0", edit=pause_first_run(2500))
    with on_a_port(firmware) as port, connect(port=port) as device:
        assert device.model(model).run(np.zeros((20, 20, 3))).milliseconds >= 2500
        assert_runs_exactly(device, model)
        assert device.connection.link.window == 256


def test_a_new_host_takes_over_from_one_that_left_in_mid_trace_and_mid_frame(model, port):
    with connect(port=port) as device:
        device.runner.reset(0)
        device.runner._ask(Command.OBSERVE, True)
        device.connection.link.port.write(b"\xf4\x01\x12")
    with connect(port=port) as device:
        assert_runs_exactly(device, model)


def test_with_no_timer_nothing_is_timed(model, firmware, tmp_path):
    with on_a_port(firmware, timer_hz=0) as port:
        assert validate(model, port=port, runs=1).exact
        assert "unknown: the firmware's nnbake_port has no ticks" in nnbake("bench", model, "--port", port).output
        figures = bench(model, port=port).as_dict()
        assert nnbake("bench", model, "--port", port, "--report", tmp_path / "page.html").exit_code == 1
    assert {figures["cycles"], figures["milliseconds"], figures["kernels"][0]["cycles"]} == {None}


def test_a_timer_that_stands_still_gives_no_table_of_zeros(model, firmware, tmp_path, capsys):
    with on_a_port(firmware) as port:
        timed = bench(model, port=port, runs=1)
    stopped = replace(timed, run_cycles=[0], step_cycles=[0] * len(timed.step_cycles))
    print_bench(stopped)
    printed = capsys.readouterr().out
    assert "timer did not advance" in printed
    assert "CONV_2D" not in printed
    with pytest.raises(CheckFailed, match="no timings"):
        write_report(tmp_path / "page.html", model.name, analyze(model), bench=stopped)


def test_a_timer_that_wraps_gives_the_right_count(model, firmware):
    """The timer all but stands still, and leaps at each reading. A run is one leap, and so is each kernel call."""
    leap = TIMER_WRAP // 200
    with on_a_port(firmware, timer_hz=1, leap=leap) as port, connect(port=port) as device:
        deployed = device.model(model)
        counts = [deployed.run(np.zeros((20, 20, 3))).cycles for _ in range(120)]
    assert device.counts == "ticks"
    assert leap <= min(counts) <= max(counts) <= leap + 1


def test_a_run_longer_than_the_timers_turn_is_counted_by_its_layers():
    assert _with_wraps(5, sum_of_steps=900) == 5
    assert _with_wraps(TIMER_WRAP - 5, sum_of_steps=TIMER_WRAP + 900) == TIMER_WRAP - 5
    assert _with_wraps(5, sum_of_steps=2 * TIMER_WRAP + 900) == 2 * TIMER_WRAP + 5


def test_a_restart_just_after_the_greeting_is_survived(model, port, monkeypatch):
    """A request out of turn gets the same answer as one after a restart."""
    hello, greetings = paced_link.PacedLink.hello, []

    def hello_and_restart(link):
        greetings.append(hello(link))
        link._sequence += 5 * (len(greetings) == 1)
        return greetings[-1]

    monkeypatch.setattr(paced_link.PacedLink, "hello", hello_and_restart)
    with connect(port=port) as device:
        assert_runs_exactly(device, model)
    assert len(greetings) == 2


def test_a_firmware_that_hangs_in_a_run_is_not_waited_for_long(model, tmp_path, hasty):
    firmware = host_firmware(model, tmp_path, "-O0", edit=pause_first_run(60_000))
    with on_a_port(firmware) as port, connect(port=port) as device:
        device.connection.link.patience = 0.2
        with pytest.raises(failures.Silent, match="may have crashed"):
            device.model(model).run(np.zeros((20, 20, 3)))


def test_the_main_loop_gets_its_turn_back_from_a_host_that_left_in_mid_trace(model, firmware, tmp_path, request):
    folder = firmware.parent
    program = request.path.parent / "programs/abandoned_runner.c"
    build(f"cc -O1 -I. *.c '{program}' -o '{tmp_path}/abandoned'", folder)
    commands = [HELLO, Command.RESET, Command.OBSERVE, Command.CONTINUE]
    requests = [encode(Frame(command, n, struct.pack("<II", n == 2, 0))) for n, command in enumerate(commands)]
    before_leaving = sum(map(len, requests[:3]))
    sent = subprocess.check_output([tmp_path / "abandoned", str(before_leaving)], input=b"".join(requests), timeout=60)
    assert [decode(piece).code for piece in sent.split(END) if piece] == [*3 * [Status.OK], Status.NO_SESSION]


@pytest.mark.parametrize(("talk", "failure"), [("sleep 60", failures.Silent), ("cat", failures.Garbled)])
def test_a_port_with_no_runner_fails_with_advice(model, monkeypatch, hasty, talk, failure):
    monkeypatch.setattr(paced_link, "BOOT_SECONDS", 0.2)
    with on_a_port(*talk.split()) as port, pytest.raises(failure, match=r"9600 baud .*NAME_serve.*--baud"):
        validate(model, port=port, baud=9600)


def test_auto_writes_to_no_other_device_than_a_probes(model, monkeypatch):
    other = ListPortInfo("COM7", skip_link_detection=True)
    other.vid, other.pid = 0x2E8A, 0x000A
    monkeypatch.setattr(list_ports, "comports", lambda: [other])
    with pytest.raises(failures.Unplugged, match="USB serial ports: COM7"):
        validate(model, port="auto")


def test_pytest_and_scons_reach_the_firmware(model, port, tmp_path, pytestconfig):
    (tmp_path / "test_mine.py").write_text(
        f"def test_it(on_board):\n    assert on_board.load({str(model)!r}).name == 'wide'\n"
        f"    assert on_board.bench({str(model)!r}).setting.board is on_board.board is None\n"
    )
    shutil.copy(pytestconfig.rootpath / "SConstruct", tmp_path)
    commands = {
        f"your own firmware, port {port}": ["pytest", "--port", port, "--baud", "57600"],
        f"in the firmware on {port}": ["SCons", "bench", f"port={port}", "baud=57600", f"model={model}"],
    }
    for text, words in commands.items():
        assert text in subprocess.check_output([sys.executable, "-m", *words], cwd=tmp_path, text=True)


@pytest.mark.parametrize(
    ("rate", "clock", "counts", "known_clock"),
    [
        (80_000_000, 0, "cycles", 80_000_000),
        (1_000_000, 0, "microseconds", 0),
        (1_000_000, 600_000_000, "microseconds", 600_000_000),
        (32_768, 0, "ticks", 0),
        (10_000_000, 160_000_000, "ticks", 160_000_000),
        (0, 0, "ticks", 0),
    ],
)
def test_only_a_timer_at_the_cores_clock_counts_cycles(rate, clock, counts, known_clock):
    platform = Platform.of(struct.pack("<III", rate, 1, 0x411F_C271) + b"armv7e-m\ngcc\x1b[2J", clock)
    assert (platform.counts, platform.clock_hz) == (counts, known_clock)
    assert (platform.core, platform.compiler) == ("cortex-m7", "gcc[2J")


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["inputs", "outputs", "origin", "options", "quantization"]), inner)
    ),
)


@settings(max_examples=30)
@given(JSON.map(lambda value: zlib.compress(json.dumps([value]).encode())) | st.binary())
def test_a_description_that_cannot_be_read_gives_one_kind_of_error(described):
    with pytest.raises(ValueError):
        read_descriptions(described)
