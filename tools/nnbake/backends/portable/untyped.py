"""The kernels for logic, casts and picking by computed indices."""

import math

import numpy as np

from nnbake.backends.kernel import Code, Kernel, elementwise, whole
from nnbake.backends.machine import Machine
from nnbake.backends.portable.binary import broadcasts, runs_in_bands
from nnbake.backends.portable.copies import run_cycles
from nnbake.ir.arithmetic.fixed_point import multiplier_words
from nnbake.ir.problems import row_count
from nnbake.ir.untyped_problems import Pick, Pointwise

_POINTWISE_BYTES = 120
_ELEMENT_CYCLES = 6
_OPERAND_CYCLES = 3
_SCALING_CYCLES = 12
_INDEX_CYCLES = 10


def pointwise(problem: Pointwise, machine: Machine) -> Kernel:
    loops, output = broadcasts(problem), problem.output
    in_bands = runs_in_bands(problem, loops)
    values = {
        "problem": problem,
        "scales": [multiplier_words(tensor.scale) for tensor in problem.inputs] if problem.real else None,
        "bounds": np.iinfo(output.dtype) if np.dtype(output.dtype).kind in "iu" else None,
        "banded": in_bands,
        "loops": loops,
    }
    code = Code("pointwise", values, scalars={"width": loops[0].turns // (row_count(output) if in_bands else 1)})
    each = _ELEMENT_CYCLES + len(problem.inputs) * (_OPERAND_CYCLES + (_SCALING_CYCLES if problem.real else 0))
    if in_bands:
        return elementwise(problem, machine, code, cycles_each=each, code_bytes=_POINTWISE_BYTES)
    return whole(problem, machine, code, cycles=each * output.size, code_bytes=_POINTWISE_BYTES)


def pick(problem: Pick, machine: Machine) -> Kernel:
    source, lengths = problem.source, problem.lengths
    run = source.size // (problem.batches * problem.outer * math.prod(lengths))
    picks = problem.indices.size // (problem.batches * len(lengths))
    code = Code("pick", {"problem": problem, "run": run, "picks": picks, "choices": math.prod(lengths)})
    each = _INDEX_CYCLES * len(lengths) + run_cycles(run * source.itemsize, machine)
    return whole(problem, machine, code, cycles=problem.output.size // run * each, code_bytes=100)
