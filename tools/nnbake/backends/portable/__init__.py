"""The back end for any core, in plain C. It solves every problem, and so serves whatever another back end lacks."""

from dataclasses import replace
from pathlib import Path

from nnbake.backends.backend import Backend
from nnbake.backends.machine import Machine
from nnbake.backends.portable import (
    binary,
    convolution,
    copies,
    depthwise,
    elementwise,
    expansion,
    lstm,
    matrix_product,
    matrix_vector,
    pooling,
    quantize_table,
    reduction,
    resize,
    svdf,
    untyped,
)
from nnbake.backends.portable.floats import float_kernels
from nnbake.backends.portable.floats.tiles import InC
from nnbake.ir import problems, untyped_problems

# These cores differ too much for one model. The Cortex-M3 stands for them all, as it does in the benchmarks.
CORTEX_M3 = Machine(
    name="a Cortex-M3 with STM32L4 flash",
    call_cycles=60,
    code_cache_bytes=992,
    data_cache_bytes=232,
    fetch_cycles_per_byte=0.35,
    flash_cycles_per_byte=0.5,
    copy_cycles_per_byte=1.35,  # move.c.j2 takes 1.1 between aligned addresses, and 3.5 between others
    float_cycles=40,  # a call of the compiler's own routine
    stack_bytes=640,  # benchmarks/stack.py proves it; a Cortex-M0 at -O3 needs most
    float_library_bytes=1450,
)
CORTEX_M0 = replace(CORTEX_M3, tile_sums=3, compiled_size=1.1)  # it computes in eight registers
# Clang for RISC-V moves the additions of a long body to its end, and spills their terms.
RISCV32 = replace(CORTEX_M3, unrolled_bytes=180)

BACKEND = Backend(
    CORTEX_M3,
    kernels={
        **float_kernels(InC()),
        problems.Bilinear: resize.bilinear,
        problems.Binary: binary.binary,
        problems.Convolution: convolution.convolution,
        problems.Copy: copies.copy,
        problems.Curve16: elementwise.curve16,
        problems.Depthwise: depthwise.depthwise,
        problems.Dequantize: elementwise.dequantize,
        problems.Expansion: expansion.expansion,
        problems.Extreme: reduction.extreme,
        problems.Gather: copies.gather,
        problems.LogSoftmax: elementwise.log_softmax,
        problems.Lookup: elementwise.lookup,
        problems.Lstm: lstm.lstm,
        problems.MatrixProduct: matrix_product.matrix_product,
        problems.MatrixVector: matrix_vector.matrix_vector,
        problems.Pooling: pooling.in_fours,
        problems.Quantize: quantize_table.quantize,
        problems.Requantize: elementwise.requantize,
        problems.ShiftIn: copies.shift_in,
        problems.Sigmoid16: elementwise.sigmoid16,
        problems.Softmax: elementwise.softmax,
        problems.Softmax16: elementwise.softmax16,
        problems.Sum: reduction.total,
        problems.Svdf: svdf.svdf,
        problems.UnitVectors: elementwise.unit_vectors,
        untyped_problems.Pick: untyped.pick,
        untyped_problems.Pointwise: untyped.pointwise,
    },
    templates=(Path(__file__).with_name("templates"),),
)
