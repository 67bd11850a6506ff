"""Reading an ELF file: what programming it puts in a chip, and the names that it gives to addresses."""

import bisect
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from nnbake.common.errors import BadInput


def flash_contents(image: Path) -> list[tuple[int, bytes]]:
    """Each run of bytes, after the address that it is loaded at."""
    with image.open("rb") as stream:
        try:
            segments = ELFFile(stream).iter_segments("PT_LOAD")
            return [(segment["p_paddr"], segment.data()) for segment in segments if segment["p_filesz"]]
        except ELFError as error:
            raise BadInput(f"{image} is not an ELF file: {error}") from None


def memory_used(image: Path) -> list[range]:
    """The addresses of each section that takes up flash or RAM while the image runs."""
    with image.open("rb") as stream:
        sections = [each.header for each in ELFFile(stream).iter_sections() if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    return [range(each.sh_addr, each.sh_addr + each.sh_size) for each in sections if each.sh_size]


class Symbols:
    def __init__(self, elf: Path) -> None:
        with elf.open("rb") as stream:
            tables = (section for section in ELFFile(stream).iter_sections() if isinstance(section, SymbolTableSection))
            symbols = [symbol for table in tables for symbol in table.iter_symbols()]
        self._places = {symbol.name: (symbol["st_value"], symbol["st_size"]) for symbol in symbols}
        self._functions = sorted((s["st_value"] & ~1, s.name) for s in symbols if s["st_info"]["type"] == "STT_FUNC")

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def find(self, name: str) -> tuple[int, int]:
        """Return the symbol's address and size."""
        if name not in self._places:
            raise BadInput(f"the ELF file has no symbol {name}")
        return self._places[name]

    def function_at(self, address: int) -> str:
        position = bisect.bisect(self._functions, address, key=lambda function: function[0])
        name: str = self._functions[position - 1][1]
        return name
