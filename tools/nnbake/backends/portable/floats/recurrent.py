"""The recurrent halves of float LSTM and SVDF layers. Their products with the input are ordinary dense layers."""

from functools import partial

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, Window, whole
from nnbake.backends.machine import Machine
from nnbake.backends.portable.floats.matrices import RowsPlan, rows_plans
from nnbake.backends.portable.floats.tiles import TileCosts
from nnbake.ir import Activation
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.float_problems import FloatLstm, FloatSvdf

_MOST_RESIDENT = 32768  # bytes of recurrent weights that may be copied to RAM, to spare each step the flash stalls
_CELL_OPERATIONS = 185  # on floats, for one unit
_CELL_CYCLES = 85  # besides those
_CELL_BYTES = 800
_STEP_CYCLES = 40
_HISTORY_CYCLES = 8  # for each step of one filter, besides its two operations


def lstm(problem: FloatLstm, machine: Machine, costs: TileCosts) -> Kernel:
    weights, time_axis = problem.from_hidden, 0 if problem.time_major else 1
    steps, batches = problem.source.shape[time_axis], problem.source.shape[1 - time_axis]
    units = weights.matrix.shape[1]
    runs_in_bands = problem.time_major or batches == 1  # A band of time steps must be contiguous.
    plans = rows_plans(weights, Activation.NONE, machine, costs)

    def code(plan: RowsPlan, resident: int) -> Code:
        values = {"lstm": problem, "plan": plan, "resident": resident, "units": units, "batches": batches}
        values |= {"steps": steps, "runs_in_bands": runs_in_bands}
        constants = {"weights": plan.stream(weights), "limit": np.array([problem.cell_clip], np.float32)}
        return Code("float_lstm", values, constants)

    def variant(plan: RowsPlan, resident: int, band: int) -> Variant:
        code_bytes, calls = plan.code_bytes + _CELL_BYTES, ceil_div(steps, band) if runs_in_bands else 1
        step = plan.cycles + units * (_CELL_OPERATIONS * machine.float_cycles + _CELL_CYCLES) + _STEP_CYCLES
        stalls = machine.flash_cycles_per_byte * (plan.stream_bytes - resident)
        step += machine.fetch_cycles_per_byte * code_bytes + stalls
        cycles = batches * steps * step + calls * (machine.call_cycles + machine.copy_from_flash(resident))
        return Variant(partial(code, plan, resident), cycles, plan.stream_bytes + code_bytes, 16 * units + resident)

    def variants(band: int) -> list[Variant]:
        may_reside = plans[0].stream_bytes <= _MOST_RESIDENT and not machine.dual_issue
        sizes = (0, plans[0].stream_bytes) if may_reside else (0,)
        return [variant(plan, resident, band) for plan in plans for resident in sizes]

    rows = Rows(steps, (Window(steps),), last_only=problem.last_only) if runs_in_bands else None
    return Kernel(problem, variants, rows, [problem.hidden, problem.cell])


def svdf(problem: FloatSvdf, machine: Machine) -> Kernel:
    code = Code("float_svdf", {"svdf": problem}, {"weights": problem.time_weights, "bias": problem.bias})
    cycles = problem.state.size * (_HISTORY_CYCLES + 2 * machine.float_cycles)
    kernel = whole(problem, machine, code, cycles=cycles, code_bytes=200)
    kernel.state = [problem.state]
    return kernel
