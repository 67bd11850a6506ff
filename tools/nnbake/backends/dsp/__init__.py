"""The back end for cores with Arm's DSP extension: Cortex-M4, M7 and M33.

Its hot loops are assembly. Beside each `NAME.s.j2` stands `NAME.c.j2`, here or among the portable templates, which
does the same in C on the same data. That twin serves every build that cannot take the assembly.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from nnbake.backends import portable
from nnbake.backends.backend import Backend
from nnbake.backends.dsp import (
    blocks,
    convolution,
    depthwise,
    expansion,
    matrix_product,
    matrix_vector,
    pooling,
    projection,
    registers,
    thumb,
    widening,
)
from nnbake.backends.kernel import Kernel
from nnbake.backends.machine import Machine
from nnbake.backends.portable.elementwise import dequantize
from nnbake.backends.portable.lstm import CellCost, lstm
from nnbake.backends.portable.svdf import svdf
from nnbake.ir import problems

CORTEX_M4 = Machine(
    name="a Cortex-M4 with STM32L4 flash",
    call_cycles=60,
    code_cache_bytes=992,  # 1 KiB, less a line
    data_cache_bytes=232,
    fetch_cycles_per_byte=0.35,
    flash_cycles_per_byte=0.5,  # four wait states for each 8 bytes
    copy_cycles_per_byte=0.8,
    float_cycles=1,
    stack_bytes=352,  # benchmarks/stack.py proves it
)

_M7_PACE = 0.58  # once ordered for it, the kernels start about three instructions in two cycles
CORTEX_M7 = replace(
    CORTEX_M4,
    name="a Cortex-M7 with STM32H743 flash",
    call_cycles=90,
    code_cache_bytes=12_000,  # 16 KiB in two ways, which a layer's neighbours share
    data_cache_bytes=12_000,
    fetch_cycles_per_byte=0.1,  # most calls find their code still in the cache
    flash_cycles_per_byte=18 / 32 / _M7_PACE,  # a miss takes 18 cycles for each line
    dual_issue=True,
    pace=_M7_PACE,
    unaligned_cycles=3 / _M7_PACE,
    first_call_cycles=200 / _M7_PACE,
    unordered_slowdown=1.3,
    loop_exit_cycles=8 / _M7_PACE,
    preload_bytes=96,
)

_CELL_IN_TURN = CellCost(cycles_each=112, code_bytes=400)
_PIPELINED_CELL = CellCost(cycles_each=112, code_bytes=660)


def _lstm(problem: problems.Lstm, machine: Machine) -> Kernel:
    return lstm(problem, machine, projection.offer, _PIPELINED_CELL if machine.dual_issue else _CELL_IN_TURN)


BACKEND = Backend(
    CORTEX_M4,
    kernels={
        **portable.BACKEND.kernels,
        problems.Binary: blocks.binary,
        problems.Convolution: convolution.convolution,
        problems.Depthwise: depthwise.depthwise,
        problems.Dequantize: partial(dequantize, cycles_each=13),
        problems.Expansion: expansion.expansion,
        problems.Lookup: blocks.lookup,
        problems.Lstm: _lstm,
        problems.MatrixProduct: matrix_product.matrix_product,
        problems.MatrixVector: matrix_vector.matrix_vector,
        problems.Pooling: pooling.pooling,
        problems.Quantize: blocks.quantize,
        problems.Svdf: partial(svdf, offer=projection.offer, cycles_each_word=6.6),
    },
    templates=(Path(__file__).with_name("templates"), *portable.BACKEND.templates),
    filters={"thumb": thumb.c_string_lines, "allocated": registers.allocated},
    rewrites=(widening.keep_widened,),
    feature_macro="__ARM_FEATURE_DSP",
)
