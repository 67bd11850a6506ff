"""State in resource variables, and state passed through extra inputs and outputs."""

from dataclasses import replace

import pytest

from nnbake.common.errors import BadInput
from nnbake.compiler import Options, compile_model
from nnbake.tflite import write_model
from support.harness import check
from synthetic import Builder
from synthetic.variables import Stateful, streaming


def swapping(seed):
    """Old values are used after their variables have been assigned, and are even outputs."""
    b = Stateful(seed)
    x = b.input((2, 5), "int16" if seed % 2 else "int8")
    for name in "ab":
        b.declare(name, x.shape, x)
    first, second = b.read("a", x.shape, x), b.read("b", x.shape, x)
    flat = b.reshape(second, (10,))
    b.assign("b", first)
    b.assign("a", b.op("MAXIMUM", second, b.op("MINIMUM", x, first)))
    again = b.read("a", x.shape, x)
    b.assign("a", b.op("REVERSE_V2", x, b.constant([1])))
    return b.finished(flat, b.add(first, again), again)


def test_state_lasts_until_reset():
    models = [streaming(0), streaming(1, fresh=3), swapping(2), swapping(3)]
    compiled = check([*models, (models[0], Options(fuse=False))], runs=12)
    assert all(model.stateful for model in compiled)
    assert [len(compiled[n].steps) for n in (0, -1)] == [9, 13]  # one step for each window, against two or three


def test_state_can_be_cleared_before_each_run():
    by_metadata = replace(streaming(4), metadata={"nnbake.state": b"reset"})
    cleared = check([by_metadata, (swapping(5), Options(state="reset"))])
    assert all(compiled.clears_state and not compiled.stateful for compiled in cleared)


def test_a_variable_that_is_read_before_it_has_a_value_is_refused():
    graph = streaming(6)
    del graph.subgraphs[0].ops[:2]
    with pytest.raises(BadInput, match=r'in "first": a variable.*assigned before it is first read'):
        compile_model(write_model(graph))


def test_unrolled_steps_share_weights_and_code():
    def unrolled(steps):
        b = Builder(7)
        frames, state = b.unpack(b.input((steps, 1, 10)), 0), b.input((1, 24))
        b.dense(b.concatenate([state, frames[0]]), 48)
        dense = b.ops[-1]
        for frame in frames:
            joined = b.concatenate([b.quantize(state, like=dense.inputs[0]), frame])
            mixed = b.op(dense.kind, joined, *dense.inputs[1:], quantization=dense.outputs[0].quantization)
            gate, candidate = b.split(mixed, 2)
            state = b.add(b.arithmetic("MUL", b.logistic(gate), b.tanh(candidate)), state)
        return b.graph(state)

    short, long = check([unrolled(3), unrolled(12)], runs=3)
    functions = [compiled.files[f"{compiled.name}.c"].count("\nKERNEL ") for compiled in (short, long)]
    assert functions[1] <= functions[0] + 4
    assert len(long.files["net1_weights.h"]) < 3 * len(short.files["net0_weights.h"])
