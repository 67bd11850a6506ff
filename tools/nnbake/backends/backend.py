"""What the compiler needs of a back end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nnbake.backends.kernel import Kernel, Variant
from nnbake.backends.machine import Machine
from nnbake.ir import Tensor
from nnbake.ir.problems import Lowered, Problem


@dataclass(frozen=True, eq=False)
class Backend:
    machine: Machine
    kernels: Mapping[type[Problem], Callable[[Any, Machine], Kernel]]  # for each kind of problem
    templates: tuple[Path, ...]  # folders, which are searched in order
    filters: Mapping[str, Callable[..., str]] = field(default_factory=dict)  # for those templates
    # Given the model's outputs too, these suit the tensors between problems to the kernels. One that has nothing
    # to do returns the list that it was given.
    rewrites: tuple[Callable[[Lowered, list[Tensor]], Lowered], ...] = ()
    feature_macro: str = ""  # C compilers define it for the cores that it is meant for; empty if that is any core

    def kernel(self, problem: Problem) -> Kernel:
        machine = self.machine
        kernel, first_call = self.kernels[type(problem)](problem, machine), machine.first_call_cycles / problem.sharers

        def paced(band: int) -> list[Variant]:
            return [replace(each, cycles=machine.pace * (each.cycles + first_call)) for each in kernel.variants(band)]

        return kernel if machine.pace == 1 else replace(kernel, variants=paced)
