"""The three files of a model."""

import re
from dataclasses import dataclass

import numpy as np

from nnbake.backends import Backend
from nnbake.common.errors import BadInput
from nnbake.common.version import VERSION
from nnbake.compiler.codegen.calls import Step, function_calls
from nnbake.compiler.codegen.program import roll
from nnbake.compiler.codegen.pushes import Pushes
from nnbake.compiler.codegen.self_test import SelfTest
from nnbake.compiler.codegen.unit import Unit
from nnbake.compiler.memory.storage import ARENA_ALIGNMENT
from nnbake.compiler.schedule.groups import Member
from nnbake.compiler.schedule.timeline import Timeline
from nnbake.ir import Tensor
from nnbake.ir.stream import Stream

LOOSE_STACK_SIZE = 2048  # for builds without optimisation, or for a core that the back end is not meant for

_WORDS_PER_LINE = 10
_STANDARD_HEADERS = {"stdint", "stddef", "string", "features"}


@dataclass(frozen=True)
class Interface:
    """This is what the header tells its reader."""

    name: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    arena_size: int
    stack_size: int
    stateful: bool
    clears_state: bool
    classes: list[tuple[str, ...]]  # of each output, if the model names them
    exact: bool
    model_sha256: str
    self_test: SelfTest | None
    stream: Stream | None


@dataclass(frozen=True)
class Sources:
    files: dict[str, str]
    flash: int  # the constants, and an estimate of the code
    code_bytes: int  # that estimate
    step_flash: list[int]
    templates: frozenset[str]  # that went into it


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,47}", name):
        raise BadInput(f"the name {name!r} must be a letter followed by up to 47 letters, digits or underscores")
    if name.lower() in _STANDARD_HEADERS:
        raise BadInput(f"the name {name!r} would hide a header of the C library; choose another")


def c_files(
    interface: Interface, backend: Backend, members: list[Member], timeline: Timeline, pushes: Pushes | None
) -> Sources:
    unit = Unit(backend)
    steps = [Step(unit, member) for member in members]
    calls = list(function_calls(steps, unit, timeline.actions))
    program = roll(calls)
    state = {buffer: at for buffer, at in timeline.state.items() if not (pushes and buffer in pushes.own_state)}
    values = {
        "net": interface,
        "version": VERSION,
        "unit": unit,
        "alignment": ARENA_ALIGNMENT,
        "loose_stack_size": LOOSE_STACK_SIZE,
        "feature": backend.feature_macro,
        "timeline": timeline,
        "program": program,
        "reports": [call.report for call in calls],
        "resets": [_reset(unit, buffer, offset) for buffer, offset in state.items()],
        "pushes": pushes,
        "start": program.position(pushes.first) if pushes else None,
        "gap": "",  # a blank line: Jinja drops real ones after a line statement
        "comment": _comment,
        "c_string": c_string,
        "float32": _float32,
        "words": _words,
    }
    templates = {".h": "net.h.j2", ".c": "net.c.j2", "_weights.h": "net_weights.h.j2"}
    files = {interface.name + end: unit.render(template, **values) + "\n" for end, template in templates.items()}
    flash, step_flash = unit.flash + program.flash, [step.flash for step in steps]
    code_bytes = flash - unit.constant_bytes
    flash += interface.self_test.flash if interface.self_test else 0
    return Sources(files, flash, code_bytes, step_flash, frozenset(unit.templates_used))


def _reset(unit: Unit, buffer: Tensor, offset: int) -> str:
    initial = np.full(buffer.shape, buffer.zero_point, buffer.dtype) if buffer.data is None else buffer.data
    distinct = set(initial.tobytes())
    if len(distinct) == 1:
        unit.need("fill")
        return f"fill(ARENA({offset}), {distinct.pop()}, {buffer.nbytes});"
    unit.need("move")
    return f"move(ARENA({offset}), WEIGHTS({unit.constant(initial, 'initial state')}), {buffer.nbytes});"


def _comment(text: str) -> str:
    """No character is left that could end a comment, splice a line or start a trigraph."""
    return re.sub(r"[^A-Za-z0-9 _:;,.+/()\[\]-]", "_", text[:100])


def c_string(text: str) -> str:
    """The literal is on one line, and everything that could mean something to the compiler is in octal."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text).encode()
    return '"' + "".join(chr(b) if b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in printable) + '"'


def _float32(value: float) -> str:
    return np.format_float_scientific(np.float32(value), trim="0") + "f"


def _words(data: bytes) -> str:
    digits = np.frombuffer(data, "<u4").astype(">u4").tobytes().hex(" ", 4)
    step = 9 * _WORDS_PER_LINE
    lines = (digits[start : start + step - 1] for start in range(0, len(digits), step))
    return "\n".join("    0x" + line.replace(" ", ",0x") + "," for line in lines)
