"""The names in an ELF file."""

import bisect
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from nnbake.common.errors import BadInput


class Symbols:
    def __init__(self, elf: Path) -> None:
        with elf.open("rb") as stream:
            tables = (section for section in ELFFile(stream).iter_sections() if isinstance(section, SymbolTableSection))
            symbols = [symbol for table in tables for symbol in table.iter_symbols()]
        self._places = {symbol.name: (symbol["st_value"], symbol["st_size"]) for symbol in symbols}
        self._functions = sorted((s["st_value"] & ~1, s.name) for s in symbols if s["st_info"]["type"] == "STT_FUNC")

    def find(self, name: str) -> tuple[int, int]:
        """Return the symbol's address and size."""
        if name not in self._places:
            raise BadInput(f"the ELF file has no symbol {name}")
        return self._places[name]

    def function_at(self, address: int) -> str:
        position = bisect.bisect(self._functions, address, key=lambda function: function[0])
        name: str = self._functions[position - 1][1]
        return name
