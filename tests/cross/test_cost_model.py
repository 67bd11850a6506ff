"""The cost model's cycles against the virtual cores', for code built by GCC at -O2.

Each bound is a range for estimated cycles divided by emulated cycles.
"""

import shutil

import pytest

from budget.cases import CORES, kernel_cases, network_cases
from budget.program import built, step_cycles

pytestmark = pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")

PRODUCTS = {"BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"}
SLACK = 150  # cycles that any step may be off besides, for the call and the observer

# The cost of assembly can be counted, while that of C depends on what the compiler unrolls and keeps in registers.
BOUNDS = {
    "cortex-m4": {
        "network": (0.96, 1.04),
        "products": (0.87, 1.12),
        "pooling": (0.6, 2.1),  # C pools fewer than four channels
        "window": (0.75, 1.25),
        "other": (0.8, 1.5),
        "float products": (0.7, 1.1),
        "float other": (0.58, 1.4),
    },
    # How well instructions pair up differs from kernel to kernel, and the model has one figure for all.
    "cortex-m7": {
        "network": (0.9, 1.12),
        "products": (0.7, 1.2),
        "pooling": (0.62, 1.8),
        "window": (0.5, 1.4),
        "other": (0.68, 2.3),
        "float products": (0.75, 1.3),
        "float other": (0.6, 1.45),
    },
    "cortex-m3": {
        "network": (0.92, 1.2),
        "products": (0.8, 1.45),
        "pooling": (0.62, 2.7),  # GCC unrolls the smallest windows, which the model does not know
        "window": (0.3, 1.25),  # nor does it know that newlib moves unaligned data a byte at a time
        "other": (0.72, 1.5),
        "float products": (0.78, 1.4),
        "float other": (0.38, 3.0),
    },
}
KERNEL_CASE_TOTAL = (0.8, 1.25)
FLOAT_CASE_TOTAL = (0.85, 1.4)
M7_CASE_TOTAL = (0.75, 1.5)  # for either


def kind_of(step, compiled):
    operators = step.label.split("+")
    if not compiled.exact:
        return "float products" if operators[0] in PRODUCTS else "float other"
    if operators[0] in PRODUCTS:
        return "products"
    if operators[0].endswith("POOL_2D"):
        return "pooling"
    return "window" if "ASSIGN_VARIABLE" in operators else "other"


def assert_estimated(case, total_bounds):
    compiled = case.compile()
    for step, cycles in zip(compiled.steps, step_cycles(compiled, case.core), strict=True):
        low, high = BOUNDS[case.core][kind_of(step, compiled)]
        assert low * cycles - SLACK <= step.cycles <= high * cycles + SLACK, f"{step.label} {step.shape}"
    with built(compiled, case.core) as program:
        low, high = total_bounds if compiled.exact or case.core == "cortex-m7" else FLOAT_CASE_TOTAL
        assert low <= compiled.cycles / program.measure().cycles <= high


@pytest.mark.parametrize(
    "case", [case for core in CORES for case in network_cases(14, core)], ids=lambda case: case.name
)
def test_synthetic_networks_take_the_estimated_cycles(case):
    assert_estimated(case, BOUNDS[case.core]["network"])


@pytest.mark.parametrize("case", [case for core in CORES for case in kernel_cases(core)], ids=lambda case: case.name)
def test_each_kind_of_kernel_takes_the_estimated_cycles(case):
    assert_estimated(case, M7_CASE_TOTAL if case.core == "cortex-m7" else KERNEL_CASE_TOTAL)
