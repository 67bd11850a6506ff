"""Joining tensors along an inner axis: the output takes a run from each in turn."""

from dataclasses import replace

from nnbake.ir import Tensor
from nnbake.kernels.copy import run_cycles
from nnbake.kernels.kernel import Code, Kernel, Rows, Window, row_count, whole


def interleave(parts: list[Tensor], output: Tensor, turns: int) -> Kernel:
    count, runs = row_count(output), [part.size // turns for part in parts]
    values = {"runs": runs, "itemsize": output.itemsize}
    code = Code("kernels/interleave.c.j2", values, scalars={"turns_per_row": turns // count})
    cycles = turns * sum(run_cycles(run * output.itemsize) for run in runs)
    kernel = whole(parts, output, code, cycles, code_bytes=30 + 24 * len(parts))
    return replace(kernel, rows=Rows(count, (Window(count),) * len(parts)))
