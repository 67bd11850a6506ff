"""Every plan on offer is played on an arena of labelled bytes: no call may find anything but its own input."""

import re

import numpy as np
import pytest

from nnbake.backends import BACKENDS
from nnbake.common.errors import CheckFailed
from nnbake.compiler import Options, compile_model, passes
from nnbake.compiler.codegen.calls import Argument, FunctionCall
from nnbake.compiler.codegen.loops import find_loops
from nnbake.compiler.kernels import kernels_of
from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.placement import Move
from nnbake.compiler.schedule.choice import Chooser
from nnbake.compiler.schedule.search import plans
from nnbake.compiler.schedule.timeline import unroll
from nnbake.tflite import read_model, write_model
from synthetic import Builder, random_network

GARBAGE = -1


def lowered(seed):
    graph = passes.simplified(read_model(write_model(random_network(seed))).graph)
    passes.fuse(graph)
    return kernels_of(graph, BACKENDS["cortex-m4"], fuse=True)


def play(storage, plan, timeline):
    arena, numbers = np.full(plan.placeable, GARBAGE), {}
    members = [member for group in plan.groups for member in group.members]

    def labels(tensor, start=0, size=None):
        buffer, offset = storage.home(tensor)
        first = (numbers.setdefault(buffer, len(numbers)) << 32) + offset + start
        return first + np.arange(tensor.nbytes if size is None else size)

    def put(address, values):
        assert plan.state <= address <= len(arena) - len(values)
        arena[address : address + len(values)] = values

    def holds(address, values):
        return np.array_equal(arena[address : address + len(values)], values)

    for tensor, address in zip(storage.inputs, timeline.inputs, strict=True):
        put(address, labels(tensor))
    for call in timeline.actions:
        if isinstance(call, Move):
            put(call.target, arena[call.source : call.source + call.size].copy())
            continue
        member = members[call.step]
        first = call.written.start // member.pitch if member.pitch else None
        put(call.scratch, np.full(member.variant.scratch, GARBAGE))
        for operand, (tensor, address) in enumerate(zip(member.kernel.inputs, call.inputs, strict=True)):
            if address.constant or first is None:
                continue
            wanted = labels(tensor)
            if window := member.window(operand):
                rows = np.clip([window.start(first), window.start(first) + window.span(call.band.rows)], 0, window.rows)
                wanted = wanted[slice(*rows * (tensor.nbytes // window.rows))]
            assert holds(address.offset, wanted)
            if address.offset < call.output + len(call.written) and call.output < address.offset + len(wanted):
                assert operand in member.variant.overwrites and call.output <= address.offset
        put(call.output, labels(member.kernel.output, call.written.start, len(call.written)))
    for tensor, address in zip(storage.inputs, timeline.inputs, strict=True):
        put(address, labels(tensor))
    assert all(holds(address, labels(t)) for t, address in zip(storage.outputs, timeline.outputs, strict=True))


@pytest.mark.parametrize("seed", range(21))
def test_no_plan_loses_a_byte_that_is_still_needed(seed):
    storage = lowered(seed)
    liveness = Liveness(storage)
    found = plans(storage, liveness, byte_cycles=1.0)
    assert [plan.ram for plan in found] == sorted(plan.ram for plan in found)
    for plan in found:
        play(storage, plan, unroll(plan, storage, liveness))


@pytest.mark.parametrize("seed", range(20))
def test_loops_unroll_to_the_calls_that_they_came_from(seed):
    rng, numbers = np.random.default_rng(seed), []
    for _ in range(4):
        body = rng.integers(0, 3, (rng.integers(1, 6), 3))
        numbers += [(f, start + stride * turn) for turn in range(rng.choice([1, 3, 60])) for f, start, stride in body]
    loops = list(find_loops([FunctionCall(f"f{f}", [Argument("", "", value)], None) for f, value in numbers]))
    unrolled = [
        (call.function, call.arguments[0].value + stride * turn)
        for loop in loops
        for turn in range(loop.turns)
        for call, (stride,) in loop.body
    ]
    assert unrolled == [(f"f{f}", value) for f, value in numbers]
    assert sum(len(loop.body) for loop in loops) < 90


@pytest.mark.parametrize("seed", range(4))
def test_the_flash_that_a_refusal_names_is_enough(seed):
    model = write_model(random_network(seed))
    with pytest.raises(CheckFailed) as refusal:
        compile_model(model, Options(flash=100))
    needed = int(re.search(r"needs ([\d,]+) bytes of flash", str(refusal.value))[1].replace(",", ""))
    assert compile_model(model, Options(flash=needed)).flash <= needed


@pytest.mark.parametrize("hop", [None, 25])
def test_a_limit_that_only_the_plan_for_ram_meets_is_met(hop):
    """Halfwords between a depthwise and a pointwise layer are quicker, but they take RAM."""
    b = Builder(0)
    x = b.depthwise(b.conv(b.input((1, 25, 5, 1)), 64, 3, activation="relu"), 3, activation="relu")
    b.pool(b.conv(x, 64, 1, activation="relu"), "average", (25, 5))
    model = write_model(b.graph())
    least = compile_model(model, Options(optimize="ram", hop=hop))
    assert compile_model(model, Options(hop=hop)).trade[0].arena_size > least.arena_size
    limited = Options(ram=least.arena_size + least.stack_size, hop=hop)
    assert compile_model(model, limited).arena_size <= least.arena_size


def test_a_model_that_does_not_fit_is_searched_once_if_no_rewrite_applies(monkeypatch):
    searches, search = [], Chooser.__init__
    monkeypatch.setattr(Chooser, "__init__", lambda *args, **named: searches.append(search(*args, **named)))
    b = Builder(0)
    b.conv(b.input((1, 20, 20, 3)), 16)
    with pytest.raises(CheckFailed):
        compile_model(write_model(b.graph()), Options(ram=1000))
    assert len(searches) == 1
