"""Resource variables. The passes turn them into these copies and views of state."""

from nnbake.ir import Op
from nnbake.ir.ops.variables import CopyAttributes
from nnbake.kernels import Code, Lowered, View, whole
from nnbake.kernels.copy import copy_kernel, run_cycles
from nnbake.ops.registry import operator


@operator("copy")
def copy(op: Op) -> Lowered:
    kernel = copy_kernel(op.inputs[0], op.outputs[0])
    kernel.label = CopyAttributes.of(op).label
    return [kernel]


@operator("view")
def view(op: Op) -> Lowered:
    return [View(op.outputs[0], op.inputs[0])]


@operator("shift_in")
def shift_in(op: Op) -> Lowered:
    new, window = op.inputs[0], op.outputs[0]
    code = Code("kernels/shift_in.c.j2", scalars={"fresh": new.size, "kept": window.size - new.size})
    kernel = whole([new], window, code, run_cycles(window.nbytes), code_bytes=40)
    kernel.label = "CONCATENATION+ASSIGN_VARIABLE"
    return [kernel]
