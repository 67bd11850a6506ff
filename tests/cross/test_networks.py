"""Whole networks, layer by layer: synthetic ones of every family, and the published ones if they are at hand."""

from dataclasses import replace

import numpy as np
import pytest

from nnbake.compiler import Options
from nnbake.ir import Quantization
from support.harness import check
from support.mutations import sound_models
from support.platforms import CORTEX_M0, DSP, HOST, M4_FLAGS
from support.sweeps import MODES
from synthetic import FAMILIES, Builder, random_network


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_in_each_mode(family):
    check([(random_network(seed, family), Options(optimize=mode)) for seed, mode in enumerate(MODES)], runs=3)


def test_the_rarer_operators_under_other_compilers_and_cores():
    clang = DSP.using(f"clang --target=arm-none-eabi -ffreestanding -fshort-enums {M4_FLAGS} -Os")
    check(list(sound_models()), platforms=[HOST.using("clang -O2"), clang, CORTEX_M0])


def test_a_bidirectional_lstm():
    b = Builder(0)
    x = b.input((1, 6, 5))
    backward = b.lstm(b.op("REVERSE_V2", x, b.constant([1])), 7)
    both = b.concatenate([b.lstm(x, 7), b.op("REVERSE_V2", backward, b.constant([1]))])
    b.softmax(b.dense(b.last_step(both), 3))
    assert check(b.graph()).clears_state


def test_several_inputs_and_outputs_of_every_type():
    b = Builder(1)
    ends = [b.input((2, 3), dtype) for dtype in ("float32", "uint8", "int16", "int32", "int8")]
    total = b.add(b.add(b.quantize(ends[0]), b.quantize(ends[1])), b.quantize(ends[2]))
    constant = b.op("TRANSPOSE", b.random_constant((2, 3)), b.constant([1, 0]))
    outputs = [b.dequantize(total), b.quantize(total, "uint8"), b.quantize(total, "int16"), total, ends[3], constant]
    assert [tensor.dtype for tensor in check(b.graph(*outputs)).outputs] == [tensor.dtype for tensor in outputs]


def test_hostile_names_stay_inside_comments():
    b = Builder(2)
    b.dense(b.input((1, 4)), 3)
    for tensor in b.ops[0].inputs + b.ops[0].outputs:
        tensor.name = '*/ #error "out"\n#error ??/\n/* \\'
    compiled = check(replace(b.graph(), metadata={"*/": b"*/"}), platforms=[HOST])
    assert not any('#error "out' in text for text in compiled.files.values())


def test_published_models(shared):
    paths = [path for path in sorted((shared / "models/public").glob("*.tflite")) if "hobby" not in path.name]
    assert len(check(paths, platforms=[DSP], runs=4)) == 15


def test_zeros_may_have_the_scale_zero():
    b = Builder(3)
    x = b.dense(b.input((1, 6), "int16"), 8, dead=0.5)
    state = b.constant(np.zeros((1, 8)), "int16", Quantization.of(0))
    b.add(b.arithmetic("MUL", x, state), x)
    for tensor in b.ops[0].inputs[1:]:
        scales = tensor.quantization.scales * b.ops[0].inputs[1].values.any(1)
        tensor.quantization = replace(tensor.quantization, scales=tuple(scales))
    assert 0 in scales and check(b.graph()).steps


def test_int4_weights_and_int32_biases_with_int16():
    narrow = Builder(4)
    x = narrow.depthwise(narrow.conv(narrow.input((1, 6, 5, 3)), 5, weight_type="int4"), weight_type="int4")
    narrow.dense(x, 7, weight_type="int4")
    wide = Builder(5)
    wide.dense(wide.transpose_conv(wide.conv(wide.input((1, 6, 5, 3), "int16"), 5), 4), 7)
    for op in wide.ops:
        op.inputs[-1].dtype, op.attributes = "int32", replace(op.attributes, bias_type="int32")
    assert all(compiled.macs for compiled in check([narrow.graph(), wide.graph()]))
