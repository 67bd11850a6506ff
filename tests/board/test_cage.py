"""The cage application: whole frames over the UART, and a simulated camera."""

import functools
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.apps import build_firmware, plan_app
from nnbake.apps.cage import scenes
from nnbake.apps.cage.cascade import load_cascade
from nnbake.boards import load_board
from nnbake.build import build_image
from nnbake.cli import main
from nnbake.common import paths
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.data.images import read_frames
from nnbake.data.pixels import VGA, Crop
from nnbake.device import open_port
from nnbake.device.cage import BEGIN, CAPTURE, CLASSIFY, READ_ROW, WRITE_ROW, CageMonitor
from nnbake.device.failures import Refused
from nnbake.ir.labels import LABELS_KEY
from nnbake.tflite import read_model, write_model
from nnbake.virtual.parts import ov7725
from nnbake.virtual.parts.dcmi import attach_camera

L4, H7 = "cloudjam", "nucleo_h743"


@functools.cache
def image(board):
    return build_firmware(board, [], "cage")


@functools.cache
def one_of_each():
    """A frame for each of the seven states, with the host's answers. The last has no cage."""
    shots, cascade = {tuple(shot.answers.values()): shot for shot in scenes.shots(20, seed=1)}, load_cascade()
    frames = [shots[state].render() for state in sorted(shots, reverse=True)]
    answers = [cascade.answers(cascade.scores(frame)) for frame in frames]
    assert list(map(len, answers)) == [3] * 6 + [1]
    return list(zip(frames, answers, strict=True))


def line_of(answers):
    return ", ".join(f"{question}: {answer}" for question, answer in answers.items())


def test_the_three_networks_share_one_small_arena():
    assert image(H7).app.arena <= 26_000
    assert image(L4).app.arena + 5 * (64 + 50 + 200) < 16_000  # with the croppers' sums and rows


def test_streamed_frames_give_the_hosts_scores_within_26_ms():
    with open_port(image(L4)) as connection:
        monitor = CageMonitor(connection.link, load_cascade())
        verdicts = list(monitor.check(("", frame) for frame, _ in one_of_each()))
        lines = [connection.link.read_line(0) for _ in verdicts]
        assert (connection.link.resends, connection.virtual.overruns) == (0, 0)
    assert all(verdict.exact for verdict in verdicts)
    assert [verdict.answers for verdict in verdicts] == [answers for _, answers in one_of_each()]
    assert lines == [line_of(answers) for _, answers in one_of_each()]
    assert max(verdict.cycles for verdict in verdicts) <= 0.026 * 80e6  # modelled, so the same on any host
    assert min(verdict.cycles for verdict in verdicts) > 0.9 * sum(model.cycles for model in image(L4).app.models)


def renamed(folder, name, crop, labels=None):
    """A shipped network that looks elsewhere, so that its scores are not saturated and show any wrong pixel."""
    graph = read_model(paths.MODELS / f"{name}.tflite").graph
    graph.metadata |= crop.metadata() | ({LABELS_KEY: json.dumps(labels).encode()} if labels else {})
    (folder / f"{name}.tflite").write_bytes(write_model(graph))
    return folder / f"{name}.tflite"


@pytest.mark.parametrize("board", ["cloudjam_f401", "iot01a"])
def test_other_regions_frames_and_names(tmp_path, board):
    frame, odd = (60, 80), 'é "%s\\ ??/ */\n'
    models = [
        renamed(tmp_path, "ubottlenet", Crop(0, 0, 80, 60, frame), {"gate": ["no", odd]}),
        renamed(tmp_path, "ufoodnet", Crop(3, 5, 77, 55, frame)),
        renamed(tmp_path, "ucagenet", Crop(10, 0, 70, 33, frame)),
    ]
    cascade, noise = load_cascade(models), np.random.default_rng(0)
    frames = []
    for picture, _ in one_of_each()[:5]:
        frames.append(scenes.REGIONS["bottle"].cut(picture, frame) ^ noise.integers(0, 8, frame, np.uint8))
    with open_port(build_firmware(board, models, "cage")) as connection:
        verdicts = list(CageMonitor(connection.link, cascade).check(("", each) for each in frames))
        first_line = connection.link.read_line(0)
    assert all(verdict.exact for verdict in verdicts)
    assert {len(verdict.answers) for verdict in verdicts} == {1, 3}
    assert first_line == line_of(verdicts[0].answers).replace("\n", " ")


def test_requests_out_of_turn_are_refused():
    with open_port(image(L4)) as connection:
        link = connection.link
        link.request(BEGIN)
        link.request(WRITE_ROW, bytes(640))
        for command, payload in ((CLASSIFY, b""), (WRITE_ROW, bytes(639)), (CAPTURE, b""), (READ_ROW, bytes(4))):
            with pytest.raises(Refused):
                link.request(command, payload)


def test_the_camera_prints_a_result_each_second():
    with open_port(image(H7)) as connection:
        attach_camera(connection.virtual, [frame for frame, _ in one_of_each()])
        lines = [connection.link.read_line(1.2) for _ in one_of_each()]
        assert 6 < connection.virtual.now < 7
        assert "no whole frame came" in connection.link.read_line(2)
    assert lines == [line_of(answers) for _, answers in one_of_each()]


def test_captured_and_sent_frames_take_turns_in_the_cached_buffer():
    (first, _), (second, _), (third, _) = one_of_each()[-3:]
    with open_port(image(H7)) as connection:
        attach_camera(connection.virtual, [first, third])
        monitor = CageMonitor(connection.link, load_cascade())
        assert np.array_equal(monitor.capture(), first)
        assert monitor.classify("", first).exact
        monitor.send(second)
        assert monitor.classify("", second).exact
        connection.link.request(CAPTURE, wait=1)
        assert monitor.classify("", third).exact


def test_on_a_whole_frame_the_gate_saves_the_other_networks_time():
    with open_port(image(H7)) as connection:
        attach_camera(connection.virtual, [frame for frame, _ in one_of_each()[-2:]])
        monitor, verdicts = CageMonitor(connection.link, load_cascade()), []
        for frame, _ in one_of_each()[-2:]:
            connection.link.request(CAPTURE, wait=2)
            verdicts.append(monitor.classify("", frame))
    assert verdicts[1].cycles < verdicts[0].cycles / 4


def test_without_cache_maintenance_the_frame_would_be_stale():
    app = image(H7).app
    driver = (paths.FIRMWARE / "drivers/dcmi.c").read_text().replace("dcache_invalidate(frame, bytes);", "(void)frame;")
    sources = [source for source in app.sources if source != "drivers/dcmi.c"]
    careless = build_image(load_board(H7), replace(app, sources=sources, generated={**app.generated, "dcmi.c": driver}))
    frame, _ = one_of_each()[0]
    with open_port(careless) as connection:
        attach_camera(connection.virtual, [frame])
        connection.link.request(CAPTURE, wait=2)
        assert connection.link.request(READ_ROW, bytes(4)) != frame[0].tobytes()


def test_a_missing_camera_is_reported_and_found_once_it_is_there():
    frame, answers = one_of_each()[0]
    with open_port(image(H7)) as connection:
        with pytest.raises(CheckFailed, match="no OV7725 answers"):
            CageMonitor(connection.link, load_cascade()).capture()
        attach_camera(connection.virtual, [frame])
        assert connection.link.read_line(5) == line_of(answers)


def test_a_frame_of_the_wrong_size_is_never_classified():
    frame, answers = one_of_each()[0]
    with open_port(image(H7)) as connection:
        camera = attach_camera(connection.virtual, [frame] * 3)
        assert connection.link.read_line(1) == line_of(answers)
        camera.registers[ov7725.VOUTSIZE] //= 2  # as after a glitch on its supply
        assert "no whole frame came" in connection.link.read_line(2)
        assert connection.link.read_line(2) == line_of(answers)


def test_the_command_saves_what_the_camera_saw(tmp_path):
    result = CliRunner().invoke(main, ["cage", "--board", H7, "--capture", "1", "--save", str(tmp_path), "--json"])
    assert result.exit_code == 0, result.output
    (verdict,), ((name, frame),) = json.loads(result.stdout)["verdicts"], read_frames(tmp_path, VGA)
    assert (verdict["exact"], verdict["name"]) == (True, name)
    assert np.array_equal(frame, scenes.shots(1, seed=1)[0].render())


def test_unsuitable_models_are_refused(tmp_path):
    small = renamed(tmp_path, "ucagenet", Crop(0, 0, 8, 8, (60, 80)))
    bottle = paths.MODELS / "ubottlenet.tflite"
    for board, models, message in (
        (L4, [paths.MODELS / "har_tiny.tflite"], "one grey picture"),
        (L4, [small, bottle], "frames of different sizes"),
        (L4, [bottle, bottle], "two of the models answer 'bottle'"),
        (H7, [small], "gives 640x480"),
    ):
        with pytest.raises(BadInput, match=message):
            plan_app(load_board(board), models, "cage")
