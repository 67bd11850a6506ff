"""What programming an ELF file puts in a chip."""

from pathlib import Path

from elftools.common.exceptions import ELFError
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
