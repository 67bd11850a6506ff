"""The functions and constants of one C file, each distinct one kept once."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from nnbake.backends import Backend
from nnbake.common.templating import environment
from nnbake.ir.arithmetic import round_up

_NAME = "PLACEHOLDER_NAME"  # stands for a function's name until its text is known to be new
_CONSTANT_ALIGNMENT = 8  # the width of the flash port

# The size of code is estimated from its text. These numbers are fitted to what GCC builds at -O2.
_C_OPERATOR = re.compile(r"[-+*/%<>=&|^?,;(\[]+")
_BYTES_PER_C_OPERATOR = 1.9
_BYTES_PER_INSTRUCTION = 3.6
_INLINED_BYTES = {"_twice(": 46, "rescale_long(": 46, "_plain_short(": 46, "_plain_float(": 400}  # for each call
_LIBRARY_BYTES = {"MEMMOVE": 250, "MEMSET": 160}  # once, however many functions call them


@cache
def _templates(backend: Backend) -> tuple[jinja2.Environment, frozenset[str]]:
    templates = environment(*backend.templates, Path(__file__).with_name("templates"))
    templates.filters.update(backend.filters)
    return templates, frozenset(templates.list_templates())


def _c_bytes(definition: str) -> float:
    if definition.count("INLINE") > 1 and "KERNEL" not in definition:  # such helpers count where they are called
        return 0
    statements = (line for line in definition.splitlines() if line.startswith("    "))
    inlined = sum(size * definition.count(call) for call, size in _INLINED_BYTES.items())
    return inlined + _BYTES_PER_C_OPERATOR * sum(len(_C_OPERATOR.findall(line)) for line in statements)


class Unit:
    """Templates call `need(template)` for shared text, and `define(template, ...)` for a function of their own.

    If the back end has TEMPLATE.s.j2 beside TEMPLATE.c.j2, the function is assembly, with the C as its twin. The
    assembly sees the values that the twin was given, and those that the twin sets at its top level.
    """

    def __init__(self, backend: Backend) -> None:
        self.definitions: list[str] = []
        self.constants: list[tuple[str, bytes]] = []  # with what each is for
        self.constant_bytes = 0
        self.templates_used: set[str] = set()
        self._templates, self._available = _templates(backend)
        self._library = _LIBRARY_BYTES | {"const float ": backend.machine.float_library_bytes}
        self._code_bytes: dict[str, float] = {}  # an estimate, for each function that the usual build keeps
        self._callees: list[dict[str, float]] = []  # the same, for those called by each function under way
        self._sizes: dict[str, dict[str, float]] = {}  # the same, for each function and all that it calls
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._offsets: dict[bytes, int] = {}

    @property
    def flash(self) -> int:
        return self.constant_bytes + round(sum(self._code_bytes.values()))

    def render(self, template: str, /, **values: Any) -> str:
        return str(self._module(template, values)).strip()

    def need(self, template: str) -> None:
        """A function from this template is called by the template's own name."""
        if template not in self._sizes:
            text, size, callees = self._function(template, True, {})
            self._add(template, text, size, callees)
        self._count(template)

    def define(self, template: str, /, parameters: str = "", assembly: bool = True, **values: Any) -> str:
        """Render a function that calls itself `{{ name }}`, and return that name."""
        text, size, callees = self._function(template, assembly, values | {"parameters": parameters})
        if text not in self._names:
            self._names[text] = f"{template}_{self._counts[template]}"
            self._counts[template] += 1
            self._add(self._names[text], text, size, callees)
        self._count(self._names[text])
        return self._names[text]

    def constant(self, values: np.ndarray, purpose: str) -> int:
        """Return the byte offset of these values among the model's constants."""
        data = values.tobytes().ljust(round_up(values.nbytes, _CONSTANT_ALIGNMENT), b"\0")
        if data not in self._offsets:
            self._offsets[data] = self.constant_bytes
            self.constants.append((purpose, data))
            self.constant_bytes += len(data)
        return self._offsets[data]

    def _module(self, template: str, values: dict[str, Any]) -> jinja2.environment.TemplateModule:
        self.templates_used.add(template)
        helpers = {"need": self.need, "define": self.define, "zip": zip}
        return self._templates.get_template(template).make_module(helpers | values)

    def _function(self, template: str, assembly: bool, values: dict[str, Any]) -> tuple[str, float, dict[str, float]]:
        """Return its text, its size, and the sizes of what it calls."""
        assembly = assembly and f"{template}.s.j2" in self._available
        name = f"{_NAME}_in_c" if assembly else _NAME
        values = values | {"name": name, "signature": f"KERNEL void {name}({values.get('parameters')})"}
        self._callees.append({})
        in_c = self._module(f"{template}.c.j2", values)
        text, callees = str(in_c).strip(), self._callees.pop()
        if not assembly:
            routines = {sign: size for sign, size in self._library.items() if sign in text}
            return text, _c_bytes(text), callees | routines
        source = self.render(f"{template}.s.j2", **values | vars(in_c))
        routine = self.render(
            "routine.c.j2", name=_NAME, twin=text, assembly=source, needs_fpu=hasattr(in_c, "needs_fpu")
        )
        return routine, _BYTES_PER_INSTRUCTION * routine.count('\n    "  '), {}

    def _add(self, name: str, text: str, size: float, callees: dict[str, float]) -> None:
        self.definitions.append(text.replace(_NAME, name))
        self._sizes[name] = callees | {name: size}

    def _count(self, name: str) -> None:
        (self._callees[-1] if self._callees else self._code_bytes).update(self._sizes[name])
