"""What programming an ELF file puts in a chip, and which memory it then uses."""

from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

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
