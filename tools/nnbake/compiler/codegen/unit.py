"""The functions and constants of one C file, each distinct one kept once."""

import re
import zlib
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from nnbake.backends import Backend
from nnbake.common.templating import environment
from nnbake.compiler.codegen.code_size import CodeSizes
from nnbake.ir.arithmetic import round_up

_NAME = "PLACEHOLDER_NAME"  # stands for a function's name until its text is known to be new
_KERNEL_HEAD = re.compile(r"^(KERNEL|\w+_TWIN) void [^;{]*\{", re.MULTILINE)
_CONSTANT_ALIGNMENT = 8  # the width of the flash port

# Wider types alias the arena's bytes, so they go by the names that net.c gives them.
C_TYPES = {
    "int8": "int8_t",
    "uint8": "uint8_t",
    "bool": "uint8_t",
    "int16": "i16",
    "uint16": "u16",
    "int32": "i32",
    "uint32": "u32",
    "int64": "i64",
    "float32": "f32",
}


@cache
def _templates(backend: Backend) -> tuple[jinja2.Environment, frozenset[str]]:
    templates = environment(*backend.templates, Path(__file__).with_name("templates"))
    templates.filters.update(backend.filters)
    return templates, frozenset(templates.list_templates())


class Unit:
    """Templates call `need(template)` for shared text, and `define(template, ...)` for a function of their own.

    If the back end has TEMPLATE.s.j2 beside TEMPLATE.c.j2, the function is assembly, with the C as its twin. The
    assembly sees the values that the twin was given, and those that the twin sets at its top level.
    Every template sees the back end's `machine`.
    """

    def __init__(self, backend: Backend) -> None:
        self.definitions: list[str] = []
        self.constants: list[tuple[str, bytes]] = []  # with what each is for
        self.constant_bytes = 0
        self.templates_used: set[str] = set()
        self._templates, self._available = _templates(backend)
        self._machine = backend.machine
        self._sizes = CodeSizes(backend.machine)
        self._linked: set[str] = set()  # the functions that the usual build keeps
        self._code_bytes = 0.0  # an estimate for those
        self._depth = 0  # functions under way
        self._needed: set[str] = set()
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._offsets: dict[bytes, int] = {}

    @property
    def flash(self) -> int:
        return self.constant_bytes + round(self._code_bytes)

    @property
    def checksum(self) -> int:
        """This is the CRC-32 of the constants."""
        return zlib.crc32(b"".join(data for _, data in self.constants))

    def render(self, template: str, /, **values: Any) -> str:
        return str(self._module(template, values)).strip()

    def need(self, template: str) -> None:
        """A function from this template is called by the template's own name."""
        if template not in self._needed:
            self._needed.add(template)
            self._add(template, *self._function(template, True, {}))
        self._count(template)

    def define(self, template: str, /, parameters: str = "", assembly: bool = True, **values: Any) -> str:
        """Render a function that calls itself `{{ name }}`, and return that name."""
        text, is_assembly = self._function(template, assembly, values | {"parameters": parameters})
        if text not in self._names:
            self._names[text] = f"{template}_{self._counts[template]}"
            self._counts[template] += 1
            self._add(self._names[text], text, is_assembly)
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
        helpers = {"need": self.need, "define": self.define, "zip": zip, "c_type": lambda tensor: C_TYPES[tensor.dtype]}
        return self._templates.get_template(template).make_module(helpers | {"machine": self._machine} | values)

    def _function(self, template: str, assembly: bool, values: dict[str, Any]) -> tuple[str, bool]:
        """Return its text, and whether it is assembly."""
        assembly = assembly and f"{template}.s.j2" in self._available
        name = f"{_NAME}_in_c" if assembly else _NAME
        values = values | {"name": name, "signature": f"KERNEL void {name}({values.get('parameters')})"}
        self._depth += 1
        in_c = self._module(f"{template}.c.j2", values)
        self._depth -= 1
        text = str(in_c).strip()
        if not assembly:
            return text, False
        source = self.render(f"{template}.s.j2", **values | vars(in_c))
        needs_fpu = hasattr(in_c, "needs_fpu")
        return self.render("routine.c.j2", name=_NAME, twin=text, assembly=source, needs_fpu=needs_fpu), True

    def _add(self, name: str, text: str, is_assembly: bool) -> None:
        text = text.replace(_NAME, name)
        self.definitions.append(_KERNEL_HEAD.sub(r"\g<0> WRITES_MEMORY;", text))
        if is_assembly:
            self._sizes.add_assembly(name, text)
        else:
            self._sizes.read(text)

    def _count(self, name: str) -> None:
        """What another function asks for counts through that function's calls, as it may be a twin that is dropped."""
        if not self._depth:
            sizes = self._sizes.linked_by(name)
            self._code_bytes += sum(size for function, size in sizes.items() if function not in self._linked)
            self._linked.update(sizes)
