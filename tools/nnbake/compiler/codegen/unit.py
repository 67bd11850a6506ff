"""The functions and constants of one C file, each distinct one kept once."""

import re
from collections import Counter
from collections.abc import Hashable
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import numpy as np

from nnbake.compiler.codegen.assembly import assembly
from nnbake.compiler.codegen.dual_issue import hoist_loads

_NAME = "\0name\0"  # stands for a function's name until its text is known to be new
_PORTABLE_ONLY = re.compile(r"#else.*?#endif", re.DOTALL)
_C_OPERATOR = re.compile(r"[-+*/%<>=&|^?,;(\[]+")
_CONSTANT_ALIGNMENT = 8  # the width of the flash port


@jinja2.pass_context
def _need(context: jinja2.runtime.Context, template: str) -> None:
    context["unit"].need(template)


@jinja2.pass_context
def _define(context: jinja2.runtime.Context, template: str, **values: Any) -> str:
    name: str = context["unit"].define(template, **values)
    return name


@lru_cache(64)
def _fragment(template: str, **values: Hashable) -> str:
    return templates().get_template(template).render(**values)


@jinja2.pass_context
def _for_core(context: jinja2.runtime.Context, text: str) -> str:
    """Templates keep their loads together, as the Cortex-M4 wants them."""
    return hoist_loads(text) + "\n" if context["core"] == "cortex-m7" else text


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        extensions=["jinja2.ext.do"],
        line_statement_prefix="%",
        trim_blocks=False,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        bytecode_cache=jinja2.FileSystemBytecodeCache(),  # compiling the templates takes longer than all the rest
    )
    environment.filters.update(assembly=assembly, for_core=_for_core)
    environment.globals.update(need=_need, define=_define, fragment=_fragment, zip=zip)
    return environment


def _code_bytes(definition: str) -> int:
    """On the DSP path: instructions are counted, and C is reckoned by its operators."""
    lines = _PORTABLE_ONLY.sub("", definition).splitlines()
    instructions = sum(line.startswith('        "  ') for line in lines)
    operators = sum(len(_C_OPERATOR.findall(line)) for line in lines if line.startswith("    ") and '"' not in line)
    is_library = definition.count("INLINE") > definition.count("KERNEL") + 1  # of inline helpers, mostly unused
    return round(3.65 * instructions + (0 if is_library else 2.6 * operators))


class Unit:
    """Templates see `core`, and call `need(template)` for shared text, `define(template, ...)` for a function, and
    `fragment(template, ...)` for text that is slow to render and depends on its values alone."""

    def __init__(self, core: str) -> None:
        self.core = core
        self.definitions: list[str] = []
        self.constants: list[tuple[str, bytes]] = []  # with what each is for
        self.constant_bytes = 0
        self.code_bytes = 0  # an estimate
        self._needed: set[str] = set()
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._offsets: dict[bytes, int] = {}

    @property
    def flash(self) -> int:
        return self.constant_bytes + self.code_bytes

    def render(self, template: str, /, **values: Any) -> str:
        return templates().get_template(template).render(unit=self, core=self.core, **values).strip()

    def need(self, template: str) -> None:
        if template not in self._needed:
            self._needed.add(template)
            self._add(self.render(template))

    def define(self, template: str, /, parameters: str = "", **values: Any) -> str:
        """Render a function that calls itself `{{ name }}`, and return that name."""
        text = self.render(
            template, name=_NAME, parameters=f"({parameters})", signature=f"KERNEL void {_NAME}({parameters})", **values
        )
        if text not in self._names:
            stem = PurePosixPath(template).name.partition(".")[0]
            self._names[text] = f"{stem}_{self._counts[stem]}"
            self._counts[stem] += 1
            self._add(text.replace(_NAME, self._names[text]))
        return self._names[text]

    def _add(self, definition: str) -> None:
        self.definitions.append(definition)
        self.code_bytes += _code_bytes(definition)

    def constant(self, values: np.ndarray, purpose: str) -> int:
        """The byte offset of these values among the model's constants."""
        data = values.tobytes()
        data += bytes(-len(data) % _CONSTANT_ALIGNMENT)
        if data not in self._offsets:
            self._offsets[data] = self.constant_bytes
            self.constants.append((purpose, data))
            self.constant_bytes += len(data)
        return self._offsets[data]
