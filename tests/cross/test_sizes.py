"""The compiler's figures for stack and flash against linked programs, for both back ends."""

import shutil
from bisect import bisect_left
from dataclasses import replace
from functools import cache

import pytest

from budget.call_graph import CallGraph
from budget.cases import ONE_OF_EACH_KIND, Case, budget_cases, kernel_cases
from budget.program import built
from nnbake.common.errors import CheckFailed
from nnbake.compiler.pipeline import CODE_MARGIN

pytestmark = [
    pytest.mark.skipif(not shutil.which(tool), reason=f"needs {tool}") for tool in ("arm-none-eabi-gcc", "llvm-objdump")
]

OVERESTIMATE = 0.35  # the share of the estimated code that may turn out not to be needed
COPYING_BYTES = 500  # for a caller that copies its inputs and outputs with newlib's memcpy and memset
LIMITED = ("convolutions", "expansions", "lstm", "conversions", "few_weight_values", "float_layers")


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def measured_within_the_stack_bound(program):
    """A run takes no more than the deepest path of the call graph, and that no more than NET_STACK_SIZE."""
    figures, deepest = program.measure(), CallGraph(program.elf).deepest("run")
    assert 0 < figures.ram - program.compiled.arena_size <= deepest.size <= program.compiled.stack_size, str(deepest)
    return figures


def assert_sizes_hold(compiled, core):
    with built(compiled, core) as program:
        figures = measured_within_the_stack_bound(program)
    code = compiled.flash - 4 * compiled.files["net_weights.h"].count("0x")
    assert -OVERESTIMATE * code <= figures.flash - compiled.flash <= CODE_MARGIN * code


@each(budget_cases(ONE_OF_EACH_KIND))
def test_flash_is_as_estimated_and_the_stack_bound_holds_for_each_compiler(case):
    compiled = case.compile()
    assert_sizes_hold(compiled, case.core)
    for level, zig in (("-Os", False), ("-O2", True), ("-Os", True)):
        with built(compiled, case.core, level, zig=zig) as program:
            measured_within_the_stack_bound(program)


@pytest.mark.parametrize("core", ONE_OF_EACH_KIND)
def test_the_sizes_hold_for_the_benchmark_models(shared, core):
    paths = sorted((shared / "models").glob("*.tflite"))
    assert paths
    for path in paths:
        assert_sizes_hold(Case(path.stem, path, core).compile(), core)


@each([case for core in ONE_OF_EACH_KIND for case in kernel_cases(core) if case.model_name in LIMITED])
def test_the_program_stays_within_the_tightest_limits_on_flash_that_are_accepted(case):
    case = replace(case, source=cache(case.source))
    unlimited = case.compile()

    def files_within(limit):
        try:
            return case.compile(flash=limit).files
        except CheckFailed:
            return None

    limits = range(0, unlimited.flash + 4096, 16)
    for_any_plan = bisect_left(limits, True, key=lambda limit: files_within(limit) is not None)
    for_the_same = bisect_left(limits, True, key=lambda limit: files_within(limit) == unlimited.files)
    for limit in (limits[for_any_plan], limits[for_the_same]):
        with built(case.compile(flash=limit), case.core) as program:
            assert program.measure().flash + COPYING_BYTES <= limit
