"""Which kernel templates a run executed, and which the budget has to reach.

A template is named by its back end and its file, as in dsp/conv.c.j2. Files of macros, which end in a plain `.j2`,
are not counted: their text belongs to the templates that import them.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from budget.program import Program
from nnbake.backends import BACKENDS, portable

_WITHOUT_KERNELS = {"prelude.c.j2", "routine.c.j2", "strict_floats.c.j2"}  # these hold only directives and macros
_ONLY_IN_TWINS = {"chain_row.c.j2"}
_DEFINITION = re.compile(r"^(?:INLINE |KERNEL |\w+_TWIN |(?:const )?void )[\w *]*?(\w+)\(", re.MULTILINE)


def owned_templates(core: str) -> dict[str, Path]:
    """A tuned back end owns all that it adds to the portable one. The C twin of assembly is left to that assembly."""
    added = [folder for folder in BACKENDS[core].templates if folder not in portable.BACKEND.templates]
    paths = [path for folder in added or portable.BACKEND.templates for path in folder.glob("*.[cs].j2")]
    twins = {path.name.replace(".s.j2", ".c.j2") for path in paths if path.name.endswith(".s.j2")}
    left_out = _WITHOUT_KERNELS | _ONLY_IN_TWINS | twins
    return {f"{path.parents[1].name}/{path.name}": path for path in paths if path.name not in left_out}


def executed_templates(program: Program, core: str) -> set[str]:
    """Of the back end's own templates, these had an instruction executed in the program's last run."""
    addresses = {address for address, instruction in program.machine.core.executed.items() if instruction.spent}
    functions = set(_executed_functions(program, addresses))
    return {
        name
        for name, path in owned_templates(core).items()
        if path.name in program.compiled.templates and any(map(_function_names(path).fullmatch, functions))
    }


def _executed_functions(program: Program, addresses: set[int]) -> Iterator[str]:
    """Assembly is known by its symbol. C is known by the table of line numbers, which sees through inlining."""
    function_at, function = {}, ""
    for number, line in enumerate(program.compiled.files["net.c"].splitlines(), start=1):
        if definition := _DEFINITION.match(line):
            function = definition[1]
        function_at[number] = function

    with program.elf.open("rb") as stream:
        elf = ELFFile(stream)
        symbols, dwarf = elf.get_section_by_name(".symtab"), elf.get_dwarf_info()
        unit = next(unit for unit in dwarf.iter_CUs() if unit.get_top_DIE().get_full_path().endswith("/net.c"))
        lines = dwarf.line_program_for_CU(unit)
        assert lines and isinstance(symbols, SymbolTableSection)
        for symbol in symbols.iter_symbols():
            if symbol.name.startswith("net.") and symbol["st_value"] & ~1 in addresses:
                yield symbol.name
        for entry in lines.get_entries():
            if entry.state and not entry.state.end_sequence and entry.state.address in addresses:
                yield function_at[entry.state.line]


def _function_names(template: Path) -> re.Pattern[str]:
    """A function is named after its template, unless that is a library. Assembly has the model's name in front."""
    numbered = template.name.partition(".")[0] + r"(_\d+)?"
    if template.name.endswith(".s.j2"):
        return re.compile(rf"net\.{numbered}")
    return re.compile("|".join([numbered, *_DEFINITION.findall(template.read_text())]))
