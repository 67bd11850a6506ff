"""The activity firmware: recordings over the UART, and simulated sensors on each kind of bus."""

import functools
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from elftools.elf.elffile import ELFFile

from nnbake.apps import build_firmware, plan_app
from nnbake.apps.activity.front_end import Constants, FrontEnd, Layout, Signal, cost, to_counts, window_starts
from nnbake.apps.activity.host.replay import REPLAY, SAMPLES, Wearable
from nnbake.apps.activity.host.wearer import wear
from nnbake.boards import load_board
from nnbake.build import App, build_image
from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.common.paths import MODELS
from nnbake.device.failures import Refused
from nnbake.device.flash import flash
from nnbake.device.link import Link
from nnbake.ir.labels import LABELS_KEY
from nnbake.tflite import write_model
from nnbake.virtual import VirtualBoard
from nnbake.virtual.parts.lsm6dsl import Lsm6dsl
from support.board_files import board_file
from support.signals import RATE, motion, with_pause, write_csv
from synthetic import Builder

SENSOR_BOARDS = ["cloudjam", "cloudjam_f401", "iot01a"]  # bit-banged and the two designs of controller
PPG = Signal(channels=["pulse"], sensor="ppg", range=100, normalize="standardize", lowpass=8)
AXES = Signal(channels=["x", "y", "z"], sensor="accelerometer", unit="m/s2", range=32)
QUICK = Layout(rate=256, window=128, hop=64, components=6, signals=[PPG, AXES])


def swinging(layout, seconds):
    """A slow wave on each channel, each with its own pace and size."""
    times = np.arange(round(seconds * layout.rate))[:, None] / layout.rate
    return to_counts(layout, np.sin(2 * np.pi * times * [1.2, 2, 3, 1.5]) * [30, 12, 6, 3] + [40, 0, 0, 9.8])


def write_model_for(layout, path, classes=None, network=lambda builder, x: x):
    """A model that only flattens its input, so its scores are the front end's own bytes, unless it has a `network`."""
    rng, constants = np.random.default_rng(0), []
    for signal in layout.signals:
        basis = rng.integers(-127, 128, layout.components * layout.length, np.int8).tobytes()
        taps = [4096] * 8 if layout.cutoff(signal) else []
        shift = (12 if signal.normalize == "standardize" else 15) + 10 * bool(basis)
        constants.append(Constants(taps=taps, basis=basis, multipliers=[300] * (layout.components or 1), shift=shift))
    builder = Builder(0)
    x = network(builder, builder.input((1, *layout.output_shape)))
    graph = builder.graph(builder.reshape(x, (1, x.size)))
    graph.metadata |= FrontEnd(layout=layout, constants=constants).metadata()
    if classes:
        graph.metadata[LABELS_KEY] = json.dumps({"activity": classes}).encode()
    path.write_bytes(write_model(graph))
    return path


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return write_model_for(QUICK, tmp_path_factory.mktemp("activity") / "quick.tflite")


@functools.cache
def image_of(board, model):
    return build_firmware(board, [model], "activity")


def booted(board, model):
    virtual = VirtualBoard(board, image_of(board, model).elf)
    sensors = wear(virtual, QUICK, swinging(QUICK, 10))
    return virtual, sensors, Link(virtual.serial())


@pytest.mark.parametrize(
    "changes", [{}, {"components": 0, "decimate": 4, "window": 132, "smooth": 3}], ids=["pca", "decimated, smoothed"]
)
def test_the_front_end_on_the_board_equals_the_host(tmp_path, changes):
    layout = Layout(**{**dict(QUICK), **changes})
    wearable = Wearable(write_model_for(layout, tmp_path / "flat.tflite"))
    loud = np.random.default_rng(0).choice(np.int16([-32768, 32767]), (300, 4))
    counts = np.concatenate([swinging(layout, 2), loud, 0 * loud])
    with wearable.deployed("cloudjam") as (image, connection):
        for _ in range(2):  # nothing is left over from the first time
            verdicts = list(wearable.replay(image, connection.link, counts))
            assert [verdict.matches for verdict in verdicts] == [True] * len(
                window_starts(wearable.layout, len(counts))
            )
    assert len({score for verdict in verdicts for score in verdict.scores}) > 30


def test_rows_are_reused_where_the_front_end_leaves_them_alone(tmp_path):
    def network(b, x):
        return b.pool(b.conv(b.conv(b.reshape(x, (1, 64, 1, 3)), 16, (5, 1)), 8, (5, 1)), "max", (8, 1))

    def model(normalize):
        layout = Layout(rate=256, window=128, hop=16, decimate=2, signals=[Signal(**dict(AXES, normalize=normalize))])
        return write_model_for(layout, tmp_path / f"{normalize}.tflite", network=network)

    (whole,) = plan_app(load_board("cloudjam"), [model("center")], "activity").models
    assert whole.stream is None
    wearable = Wearable(model("none"))
    counts = np.random.default_rng(0).integers(-9000, 9000, (240, 3), np.int16)
    with wearable.deployed("cloudjam") as (image, connection):
        for _ in range(2):
            verdicts = list(wearable.replay(image, connection.link, counts))
            assert [verdict.matches for verdict in verdicts] == [True] * 8
    assert len({tuple(verdict.scores) for verdict in verdicts}) == 8
    assert verdicts[-1].model_cycles < 0.6 * whole.cycles


@pytest.mark.parametrize(("name", "board"), [("har_tiny", "cloudjam_f401"), ("har_rnn", "cloudjam")])
def test_the_recurrent_models_fit_and_equal_the_host(name, board):
    wearable = Wearable(MODELS / f"{name}.tflite")
    counts = swinging(wearable.layout, 14)
    with wearable.deployed(board) as (image, connection):
        assert [verdict.matches for verdict in wearable.replay(image, connection.link, counts)] == [True] * 3
    assert "ACTIVITY_NO_SENSORS" not in image.app.generated["activity.h"]


def test_har_best_takes_under_a_quarter_of_har_tinys_cycles():
    cycles = {}
    for name in ("har_tiny", "har_best"):
        wearable = Wearable(MODELS / f"{name}.tflite")
        counts = swinging(Wearable(MODELS / "har_tiny.tflite").layout, 12)[:, -len(wearable.layout.channels) :]
        with wearable.deployed("cloudjam") as (image, connection):
            *_, last = wearable.replay(image, connection.link, counts)
        assert last.matches
        assert cost(wearable.front_end).cycles == pytest.approx(last.front_end_cycles, rel=0.25)
        cycles[name] = last.front_end_cycles + last.model_cycles
    assert 4 * cycles["har_best"] < cycles["har_tiny"]


def test_a_whole_test_recording_equals_the_host(shared):
    words = ["replay", MODELS / "har_tiny.tflite", shared / "data/wrist/s9_walk", "--board", "cloudjam", "--json"]
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    figures = json.loads(done.stdout)
    assert (done.exit_code, figures["matching"], len(figures["windows"])) == (0, 105, 105)


def test_replay_starts_afresh_after_a_pause(tmp_path):
    model = write_model_for(Layout(rate=RATE, window=20, hop=10, signals=[AXES]), tmp_path / "flat.tflite")
    recording = write_csv(tmp_path / "a.csv", with_pause(9.8 * motion(1, seconds=2)[:70], 35), "time,x,y,z")
    done = CliRunner().invoke(main, ["replay", str(model), str(recording), "--board", "cloudjam", "--json"])
    assert done.exit_code == 0 and "show a pause; no window spans one" in done.stderr
    windows = json.loads(done.stdout)["windows"]
    assert [window["seconds"] for window in windows] == pytest.approx([0.4, 0.6, 61.1, 61.3])


SLOW_READER = """
#include "activity.h"
#include "apps/activity/sampler.h"
#include "hal/chip.h"
#include "hal/print.h"
int main(void)
{
    sampler_start();
    for (unsigned n = 0; n < 1000 && !sampler_problem();) {
        if (!sampler_read((int16_t *)arena + n * NET_FRONTEND_CHANNELS))
            SLEEP_UNLESS(sampler_pending());
        else if (++n == 500) /* a long inference: longer than the pulse sensor's FIFO lasts */
            for (uint32_t start = sampler_milliseconds(); sampler_milliseconds() - start < 400;)
                wait_for_interrupt();
    }
    print(sampler_problem() ? sampler_problem() : "done");
    print("\\n");
    for (;;)
        wait_for_interrupt();
}
"""


@pytest.mark.parametrize(("board", "clock_error"), list(zip(SENSOR_BOARDS, [0.04, -0.04, 0], strict=True)))
def test_samples_come_in_the_models_units_and_rate_and_none_is_lost(quick, board, clock_error):
    app = plan_app(load_board(board), [quick], "activity")
    header = re.sub(r"ACTIVITY_QUEUE \d+", "ACTIVITY_QUEUE 128", app.generated["activity.h"])
    generated = {**app.generated, "activity.h": header, "reader.c": SLOW_READER}
    image = build_image(load_board(board), replace(app, sources=app.sources[1:], generated=generated, arena=8000))
    virtual, counts = VirtualBoard(board, image.elf), swinging(QUICK, 6)
    sensors = wear(virtual, QUICK, counts, clock_error)
    assert Link(virtual.serial()).read_line(5) == "done"
    assert virtual.now == pytest.approx(1000 / 256 + 0.15, abs=0.1)
    assert [sensor.lost for sensor in sensors.values()] == [0, 0]

    memory = memory_of(virtual, image, "arena", 8000)()
    got = np.frombuffer(memory, "<i2").reshape(-1, 4)[400:].astype(float)  # once the pace has settled
    for channel in range(4):
        delays = np.arange(0, 100, 0.25)
        wanted = (
            np.interp(np.arange(400, 1000) + delay, np.arange(len(counts)), counts[:, channel]) for delay in delays
        )
        error = min(np.std(got[:, channel] - each) + abs(np.mean(got[:, channel] - each)) for each in wanted)
        assert error < (0.08 if clock_error else 0.02) * np.std(counts[:, channel]), channel


def memory_of(virtual, image, name, size=None):
    with image.elf.open("rb") as file:
        (symbol,) = ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(name)
    return lambda: bytes(virtual.core.cpu.mem_read(symbol["st_value"], size or symbol["st_size"]))


def sensed(wearable, board, counts, seconds):
    """Play counts into the sensors. Returns the image, the samples that reached the model, and the printed lines."""
    image = image_of(board, wearable.path)
    virtual = VirtualBoard(board, image.elf)
    wear(virtual, wearable.layout, counts)
    queue, queued = memory_of(virtual, image, "queue"), memory_of(virtual, image, "queued")
    link, samples, lines = Link(virtual.serial()), [], []
    while virtual.now < seconds:
        lines += filter(None, [link.read_line(0.02)])
        ring = np.frombuffer(queue(), "<i2").reshape(-1, counts.shape[1])
        samples += [ring[n % len(ring)] for n in range(len(samples), int.from_bytes(queued(), "little"))]
    return image, np.array(samples), lines


@pytest.mark.parametrize(
    ("board", "unit", "largest", "order"),
    [("cloudjam", "rad/s", 32, "ag"), ("iot01a", "deg/s", 120, "ga"), ("cloudjam_f401", "deg/s", 400, "g")],
)
def test_the_gyroscopes_axes_come_in_the_models_unit_and_order(tmp_path, board, unit, largest, order):
    signals = {"a": AXES, "g": Signal(channels=["p", "q", "r"], sensor="gyroscope", unit=unit, range=largest)}
    layout = Layout(rate=100, window=200, hop=100, components=1, signals=[signals[each] for each in order])
    held = np.int16([3000, -9000, 15000, -21000, 27000, -1000][: len(layout.channels)])
    _, samples, _ = sensed(Wearable(write_model_for(layout, tmp_path / "m.tflite")), board, np.tile(held, (2, 1)), 0.5)
    assert len(samples) > 10
    assert np.abs(samples - held).max() <= 1


def test_the_shipped_model_gives_the_hosts_verdicts_from_the_sensors():
    wearable = Wearable(MODELS / "har_daily.tflite")
    times = np.arange(500)[:, None] / 50
    gait = np.sin(2 * np.pi * times * [1, 2, 2, 1, 1, 2]) * [0.3, 0.5, 0.4, 2, 1, 0.5] * (times > 4)
    counts = to_counts(wearable.layout, gait + np.array([0, 1, 0, 0, 0, 0]))
    image, samples, lines = sensed(wearable, "iot01a", counts, seconds=9.8)
    expected = [
        f"{wearable.classes[scores.argmax()]} {int((scores.max() + 128) * 100 / 256 + 0.5)}%"
        for scores in wearable.expected_scores(image, samples)
    ]
    assert [line.partition(": ")[2] for line in lines] == expected
    assert len(set(expected)) > 2
    # The samples are the recording's, once the sensor has started.
    assert min(np.abs(samples[:400] - counts[delay : delay + 400]).mean() for delay in range(30)) < 100


def test_smoothing_averages_the_latest_windows(tmp_path):
    counts, scores = np.random.default_rng(0).integers(-9000, 9000, (40, 3), np.int16), {}
    for smooth in (1, 2):
        layout = Layout(rate=50, window=8, hop=8, smooth=smooth, signals=[AXES])
        wearable = Wearable(write_model_for(layout, tmp_path / f"{smooth}.tflite"))
        planned = SimpleNamespace(app=plan_app(load_board("cloudjam"), [wearable.path], "activity"))
        scores[smooth] = np.array(list(wearable.expected_scores(planned, counts)))
    assert np.array_equal(scores[2][0], scores[1][0])
    assert np.array_equal(scores[2][1:], np.floor((scores[1][1:] + scores[1][:-1]) / 2 + 0.5))


def test_it_prints_a_class_every_hop_and_its_name_stays_text(tmp_path):
    layout = Layout(rate=50, window=100, hop=50, components=1, signals=[AXES])
    name = 'a "b"\\ ??/ é%s'
    wearable = Wearable(write_model_for(layout, tmp_path / "named.tflite", [name] * 3))
    lines = list(
        wearable.through_sensors(image_of("cloudjam", wearable.path), np.tile(np.int16([0, 0, 9000]), (200, 1)))
    )
    assert [line.rpartition(" ")[0] for line in lines] == [f"{second} s: {name}" for second in (2, 3, 4)]


@pytest.mark.parametrize("board", SENSOR_BOARDS)
def test_a_missing_sensor_is_reported_and_found_when_it_comes_back(quick, board):
    virtual, sensors, link = booted(board, quick)
    wiring = virtual.board.sensors["ppg"]
    sensors["ppg"].unplug()
    assert link.read_line(0.3) == f"error: no MAX30102 at 0x57 on {wiring.scl} (SCL) and {wiring.sda} (SDA) answers"
    link.hello()  # it can still be flashed and replayed to
    sensors["ppg"].plug()
    assert link.read_line(3).startswith("0 s: class ")
    sensors["accelerometer"].unplug()
    assert link.read_line(0.2).startswith("error: lost the samples of the LSM6DSL")


def test_it_sleeps_when_idle(quick):
    virtual, _, link = booted("iot01a", quick)
    link.read_line(1)
    before = virtual.read_register(0xE0001004, 4), virtual.now  # the cycle counter stands still in sleep
    virtual.run(0.5)
    assert (virtual.read_register(0xE0001004, 4) - before[0]) / 80e6 < 0.15 * (virtual.now - before[1])


def test_a_board_without_the_sensors_says_so_and_still_replays(quick):
    wearable = Wearable(quick)
    with wearable.deployed("nucleo_h743") as (image, connection):
        assert connection.link.read_line(0.1) == "replay only: nucleo_h743 has no MAX30102"
        assert str(flash(image, "virtual")).endswith("can only replay, because nucleo_h743 has no MAX30102.")
        assert all(verdict.matches for verdict in wearable.replay(image, connection.link, swinging(QUICK, 1)))
        connection.link.request(REPLAY)
        for payload in (bytes(7), bytes(8 * 65)):  # part of a sample, and more than a hop
            with pytest.raises(Refused):
                connection.link.request(SAMPLES, payload)


def test_a_model_without_a_front_end_is_refused():
    with pytest.raises(BadInput, match="has no front end"):
        build_firmware("cloudjam", [MODELS / "ucagenet.tflite"], "activity")


EVERY_LENGTH = """
#include "board.h"
#include "drivers/i2c.h"
#include "hal/core.h"
#include "hal/print.h"
int main(void)
{
    i2c_device device = I2C_DEVICE(BOARD_ACCELEROMETER, SPEED);
    device.controller *= HARDWARE;
    uint8_t bytes[] = {0x20, 1, 2, 3, 4, 5};
    i2c_start(&device);
    print_int(i2c_transfer(&device, bytes, 6, NULL, 0));
    device.address ^= 1;
    print_int(i2c_transfer(&device, bytes, 1, NULL, 0) || i2c_transfer(&device, NULL, 0, bytes, 2));
    device.address ^= 1;
    for (unsigned length = 1; length <= 5; length++) {
        print(i2c_read_registers(&device, 0x20, bytes, length) ? " " : " failed ");
        for (unsigned n = 0; n < length; n++)
            print_int(bytes[n]);
    }
    print("\\n");
    for (;;)
        wait_for_interrupt();
}
"""


@pytest.mark.parametrize(
    ("board", "hardware", "speed"),
    [("cloudjam", 0, 100), ("cloudjam", 1, 100), ("cloudjam_f401", 1, 100), ("cloudjam_f401", 1, 400)],
)
def test_i2c_reads_of_each_length_after_a_wrong_address(board, hardware, speed):
    check_reads_of_each_length(board, hardware, speed)


@pytest.mark.parametrize(
    ("chip", "bus", "scl", "sda"),
    [
        ("STM32F446RE", "I2C3", "PA8", "PB4"),
        ("STM32F411RE", "I2C2", "PB10", "PB3"),  # The two pins have different functions.
        ("STM32L4R5ZI", "GPIO", "PG14", "PG13"),  # VDDIO2 supplies them.
        ("STM32H723ZG", "I2C1", "PB8", "PB9"),  # Its bus is too fast for the prescaler.
    ],
)
def test_i2c_works_on_other_chips_at_their_full_clock(tmp_path, chip, bus, scl, sda):
    wiring = f'bus = "{bus}", scl = "{scl}", sda = "{sda}"'
    sensor = f'sensors.accelerometer = {{ part = "LSM6DSL", address = 0x6B, {wiring} }}'
    check_reads_of_each_length(board_file(tmp_path, chip, top=sensor), hardware=1, speed=400)


def check_reads_of_each_length(board, hardware, speed):
    sources, defines = [f"drivers/{name}.c" for name in ("i2c", "i2c_v1", "i2c_v2")], {"HARDWARE": hardware}
    app = App(
        "i2c", sources, 4, 8192, generated={"main.c": EVERY_LENGTH}, defines=defines | {"SPEED": f"I2C_{speed}_KHZ"}
    )
    virtual = VirtualBoard(board, build_image(load_board(board), app).elf)
    Lsm6dsl(virtual, "accelerometer", source=None)
    assert Link(virtual.serial()).read_line(0.2) == "10 1 12 123 1234 12345"
