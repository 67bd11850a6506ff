"""The runner firmware and the host's link, on a virtual board, with things going wrong."""

import functools
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from nnbake.boards import load_board
from nnbake.build import build_image
from nnbake.common.errors import BadInput
from nnbake.device import Device, failures, link, open_port
from nnbake.device.runner import Command
from support.board_files import ONE_OF_EACH_FAMILY
from support.lines import NoisyLine
from support.toy_models import ACCUMULATE, INVERT, toy_app

TOYS = {
    "invert": (INVERT, 2500),
    "accumulate": (ACCUMULATE, 16),
    "slow": (f"for (volatile int n = 0; n < 30000; n++) {{}} {INVERT}", 16),
    "crash": ("out[0] = *(volatile uint8_t *)0x70000000;", 4),
    "deep": ("volatile uint8_t pad[in[0] * 100]; for (int n = in[0] * 100; n--;) pad[n] = 1; out[0] = pad[0];", 4),
    "sleep": ('while (in[0]--) __asm__ volatile("wfi" ::: "memory");', 4),  # for so many heartbeats
    # Two heartbeats, before each of which the cycle counter leaps by three quarters of its range.
    "leap": ('for (int n = 2; n--;) { *(volatile uint32_t *)0xE0001004 += 3u << 30; __asm__ volatile("wfi"); }', 4),
}


@functools.cache
def image(board="cloudjam"):
    return build_image(load_board(board), toy_app(**TOYS))


@pytest.fixture
def device(request):
    with open_port(image(getattr(request, "param", "cloudjam"))) as connection:
        yield Device(connection)


on_every_board = pytest.mark.parametrize("device", ONE_OF_EACH_FAMILY, indirect=True)


def noise(model, seed=0):
    return np.random.default_rng(seed).integers(0, 256, model.inputs[0].shape, np.uint8)


def full(value):
    return np.full(4, value, np.uint8)


def reset_during(device, command):
    """Press the reset button a millisecond after the board next gets this command."""
    virtual, line = device.connection.virtual, device.connection.link.port
    write = line.write

    def write_then_reset(data):
        write(data)
        if data[2] == command:
            line.write = write
            virtual.run(0.001)
            virtual.reset()

    line.write = write_then_reset


@on_every_board
def test_tensors_of_several_frames_cross_at_full_speed_with_no_byte_lost(device):
    model = device.models["invert"]
    for values in (noise(model), np.full((1, 2500), 0xC0, np.uint8), np.full((1, 2500), 0x24, np.uint8)):
        np.testing.assert_array_equal(model.run(values).outputs[0], ~values)
        assert b"".join(record.data for record in model.trace(values).records) == (~values).tobytes()
    assert device.connection.link.port.baudrate == 921_600
    assert device.connection.link.resends == device.connection.virtual.overruns == 0


def test_ten_thousand_frames_with_one_in_a_hundred_damaged_give_no_wrong_tensor(device):
    line = device.connection.link.port = NoisyLine(device.connection.link.port, 0.01)
    model, total, runs = device.models["accumulate"], np.zeros((1, 16), np.uint8), 0
    while line.counts["frames"] < 10_000:
        runs += 1
        total += noise(model, runs)
        np.testing.assert_array_equal(model.run(noise(model, runs)).outputs[0], total)
    assert line.counts["damaged"] > 80


def test_long_transfers_survive_heavy_noise(device):
    line = device.connection.link.port = NoisyLine(device.connection.link.port, 0.15)
    model = device.models["invert"]
    for seed in range(12):
        trace = model.trace(noise(model, seed))
        assert b"".join(r.data for r in trace.records) == trace.outputs[0].tobytes() == (~noise(model, seed)).tobytes()
    assert line.counts["damaged"] > 20


def test_a_line_that_lets_nothing_through_fails_clearly_and_recovers(device):
    model, line = device.models["invert"], device.connection.link.port
    write = line.write
    for damaged_write, failure in [(len, failures.Silent), (lambda data: write(data[:3] + data[4:]), failures.Garbled)]:
        line.write = damaged_write
        with pytest.raises(failure, match="921600 baud"):
            model.run(noise(model))
    line.write = write
    np.testing.assert_array_equal(model.run(noise(model)).outputs[0], ~noise(model))


@pytest.mark.parametrize("command", [Command.WRITE, Command.RUN, Command.READ])
def test_a_reset_in_mid_run_is_survived_by_a_stateless_model(device, command):
    model = device.models["slow"]
    reset_during(device, command)
    np.testing.assert_array_equal(model.run(noise(model)).outputs[0], ~noise(model))


def test_a_stateful_model_never_goes_on_from_lost_state(device):
    model, ones = device.models["accumulate"], np.ones(16, np.uint8)
    for lose_state in (device.connection.virtual.reset, lambda: device.models["slow"].run(ones)):
        assert [model.run(ones).outputs[0][0, 0] for _ in range(2)] == [1, 2]
        lose_state()
        for _ in range(2):
            with pytest.raises(failures.StateLost, match="reset"):
                model.run(ones)
        model.reset()


def test_a_new_host_takes_over_from_one_that_left_in_mid_trace(device):
    device.runner.reset(0)
    device.runner._ask(Command.OBSERVE, True)
    fresh = link.Link(device.connection.link.port)
    model = Device(type(device.connection)(fresh, fresh.hello())).models["invert"]
    np.testing.assert_array_equal(model.run(noise(model)).outputs[0], ~noise(model))


@on_every_board
def test_a_hard_fault_is_reported_with_its_place_and_the_board_recovers(device, request):
    with pytest.raises(
        failures.Fault, match=r"HardFault at PC .* bus error on a data access, address 0x70000000"
    ) as fault:
        device.models["crash"].run(full(0))
    with image(request.node.callspec.params["device"]).elf.open("rb") as file:
        (run,) = ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name("crash_run")
    assert 0 <= fault.value.pc - (run["st_value"] & ~1) < run["st_size"]
    assert device.models["deep"].run(full(1)).outputs[0][0, 0] == 1


@on_every_board
def test_peak_stack_is_measured_and_an_overflow_is_named(device):
    model = device.models["deep"]
    assert 2000 <= model.run(full(20)).stack <= 2100
    assert 200 <= model.run(full(2)).stack <= 300
    with pytest.raises(failures.Fault, match="stack overflow"):
        model.run(full(50))


def test_cycles_are_counted_past_the_counters_wrap(device):
    assert 0 <= device.models["leap"].run(full(0)).cycles - 2 * (3 << 30) < 2**26


def test_heartbeats_keep_a_long_run_alive_but_not_for_ever(device, monkeypatch):
    start = device.connection.virtual.now
    device.models["sleep"].run(full(15))
    assert device.connection.virtual.now - start > link.SILENCE_SECONDS
    assert device.connection.link.resends == 0
    monkeypatch.setattr(link, "MAX_WORK_SECONDS", 3)
    with pytest.raises(failures.Silent, match="alive"):
        device.models["sleep"].run(full(255))


def test_a_virtual_board_keeps_its_own_time_however_slow_the_host(monkeypatch):
    def virtual_seconds():
        with open_port(image()) as connection:
            Device(connection).models["sleep"].run(full(3))
            assert connection.link.resends == 0
            return connection.virtual.now

    monkeypatch.setattr(link.random, "getrandbits", lambda bits: 1)  # some sequence numbers take more bytes to send
    expected = virtual_seconds()
    monkeypatch.setattr(link, "time", SimpleNamespace(monotonic=itertools.count(step=1000).__next__))
    assert virtual_seconds() == expected


def test_floats_are_quantized_and_ambiguous_inputs_are_refused(device):
    model = device.models["accumulate"]
    assert model.run(np.full(16, 2.0)).real_outputs[0][0, 0] == 2.0
    for inputs in ([np.ones(16, np.int64)], [np.ones((4, 4))], [np.full(16, np.nan)], [], [["a"] * 16]):
        with pytest.raises(BadInput):
            model.run(*inputs)
