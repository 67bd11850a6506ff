"""Turning a timeline's actions into calls of C functions, with each argument a base and a number."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnbake.compiler.codegen.unit import C_TYPES, Unit
from nnbake.compiler.memory.placement import Move
from nnbake.compiler.schedule.groups import Member
from nnbake.compiler.schedule.timeline import Address, Call


class Argument(NamedTuple):
    parameter: str  # its declaration
    base: str  # "ARENA", "WEIGHTS", "ROW", or empty for a plain number
    value: int


class Report(NamedTuple):
    """This is what NAME_run_observed tells its observer after a call."""

    step: int
    offset: int
    address: int
    size: int


@dataclass(frozen=True)
class FunctionCall:
    function: str
    arguments: list[Argument]
    report: Report | None
    purpose: str = ""  # for a comment

    @property
    def form(self) -> tuple[str, ...]:
        """This is equal for calls that differ in numbers alone."""
        return self.function, *(argument.base for argument in self.arguments)


def function_calls(steps: list["Step"], unit: Unit, actions: list[Call | Move]) -> Iterator[FunctionCall]:
    for action in actions:
        if isinstance(action, Call) and action.takes_row:
            unit.need("move")
            values = action.output, 0, len(action.written)
            arguments = zip(("to", "from", "bytes"), ("ARENA", "ROW", ""), values, strict=True)
            report = Report(action.step, action.written.start, action.output, len(action.written))
            yield FunctionCall("move", [Argument(*argument) for argument in arguments], report, "the pushed row")
        elif isinstance(action, Call):
            yield steps[action.step].call(action)
        else:
            unit.need("move")
            arguments = zip(("to", "from", "bytes"), ("ARENA", "ARENA", ""), action, strict=True)
            yield FunctionCall("move", [Argument(*argument) for argument in arguments], None, "making room")


class Step:
    """A kernel's function is defined at its first call."""

    def __init__(self, unit: Unit, member: Member) -> None:
        self.unit, self.kernel, self.scratch = unit, member.kernel, member.variant.scratch
        self.code, self.function = member.variant.code(), ""
        self.purpose = self.kernel.problem.description
        before = unit.flash
        self.fixed = [self._constant(name, values) for name, values in self.code.constants.items()]
        self.fixed += [Argument(f"int32_t {name}", "", int(value)) for name, value in self.code.scalars.items()]
        self.flash = unit.flash - before  # what it does not share with earlier steps

    def _constant(self, name: str, values: np.ndarray, within: int = 0) -> Argument:
        offset = self.unit.constant(values, f"{self.purpose}: {name}")
        return Argument(f"const {C_TYPES[values.dtype.name]} *{name}", "WEIGHTS", offset + within)

    def _input(self, operand: int, address: Address) -> Argument:
        parameter = f"const {C_TYPES[self.kernel.inputs[operand].dtype]} *in{operand}"
        if not address.constant:
            return Argument(parameter, "ARENA", address.offset)
        return self._constant(f"in{operand}", address.constant.values, address.offset)._replace(parameter=parameter)

    def call(self, call: Call) -> FunctionCall:
        kernel, before = self.kernel, self.unit.flash
        arguments = [self._input(operand, address) for operand, address in enumerate(call.inputs)]
        arguments.append(Argument(f"{C_TYPES[kernel.output.dtype]} *out", "ARENA", call.output))
        for number, (tensor, offset) in enumerate(zip(kernel.state, call.state, strict=True)):
            arguments.append(Argument(f"{C_TYPES[tensor.dtype]} *state{number}", "ARENA", offset))
        arguments += self.fixed
        if self.scratch:
            arguments.append(Argument("void *scratch", "ARENA", call.scratch))
        windowed = bool(kernel.rows and kernel.rows.is_windowed)
        if kernel.rows:
            arguments.append(Argument("int32_t rows", "", call.band.rows))
        if windowed:
            arguments += [
                Argument("int32_t above", "", call.band.above),
                Argument("int32_t present", "", call.band.present),
            ]
        if not self.function:
            if any(tensor.dtype == "float32" for tensor in (*kernel.inputs, kernel.output)):
                self.unit.need("strict_floats")
            parameters = ", ".join(argument.parameter for argument in arguments)
            self.function = self.unit.define(self.code.template, parameters, windowed=windowed, **self.code.values)
        self.flash += self.unit.flash - before
        report = Report(call.step, call.written.start, call.output - call.part_offset, len(call.written))
        return FunctionCall(self.function, arguments, report, self.purpose)
