"""Copying a tensor, for the cases that no view can serve."""

from nnbake.ir import Tensor
from nnbake.kernels.kernel import Code, Kernel, whole

COPY_CYCLES_PER_BYTE = 0.8


def copy_kernel(source: Tensor, target: Tensor) -> Kernel:
    code = Code("kernels/copy.c.j2", scalars={"bytes": target.nbytes})
    kernel = whole([source], target, code, COPY_CYCLES_PER_BYTE * target.nbytes, code_bytes=30, overwrites=(0,))
    kernel.label = "copy"
    return kernel


def run_cycles(size: int) -> float:
    """For one use of lib/copy_run.j2, and the loop around it."""
    return 6 + size if size <= 16 else 30 + COPY_CYCLES_PER_BYTE * size + 6 * (size % 16)
