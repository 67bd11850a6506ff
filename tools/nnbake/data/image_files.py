"""Finding pictures in folders and zips, and decoding them as cameras and phones save them."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import ExifTags, Image, ImageOps

from nnbake.common.errors import BadInput
from nnbake.data.names import natural_order
from nnbake.data.pixels import VGA, Size

MAX_FILE_BYTES = 256 << 20

_MOSTLY_OPAQUE = 0.9 * 255  # a mean alpha that allows for rounded corners
_MOST_SENSOR_BITS = 14  # Cameras put 10, 12 or 14 bits in the low end of 16, and the file does not say so.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_RAW_SUFFIXES = {".raw", ".bin", ".gray", ".y8"}
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".gif"}
_UNREADABLE_SUFFIXES = {".heic", ".heif", ".dng"}  # They count as pictures, so that an error names them.
IMAGE_SUFFIXES = frozenset(_SUFFIXES | _RAW_SUFFIXES | _UNREADABLE_SUFFIXES)
_SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}


@dataclass(frozen=True, slots=True)
class Entry:
    """A file in a folder or a zip."""

    name: str  # from the top, with forward slashes. A zip inside a folder counts as a folder of its name
    size: int
    _read: Callable[[], bytes]

    @property
    def is_image(self) -> bool:
        return PurePosixPath(self.name).suffix.lower() in IMAGE_SUFFIXES

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise BadInput(f"{self.name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        try:
            return self._read()
        except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise BadInput(f"{self.name} cannot be read: {error}") from error


@contextmanager
def open_entries(source: Path) -> Iterator[list[Entry]]:
    """The files of a folder, a zip or one file, in natural order, without hidden and system files."""
    with ExitStack() as archives:
        if source.is_dir():
            entries = list(_walk(source, "", archives, {source.resolve()}))
        else:
            entries = list(_file(source, source.name, "", archives))
        yield sorted(entries, key=lambda entry: natural_order(entry.name))


def _is_stray(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _SYSTEM_FOLDERS


def _walk(folder: Path, prefix: str, archives: ExitStack, above: set[Path]) -> Iterator[Entry]:
    for path in folder.iterdir():
        if _is_stray(path.name):
            continue
        if not path.is_dir():
            yield from _file(path, prefix + path.name, f"{prefix}{path.stem}/", archives)
        elif path.resolve() not in above:  # a link may lead back up
            yield from _walk(path, f"{prefix}{path.name}/", archives, above | {path.resolve()})


def _file(path: Path, name: str, zip_prefix: str, archives: ExitStack) -> Iterator[Entry]:
    if path.suffix.lower() != ".zip":
        yield Entry(name, path.stat().st_size, path.read_bytes)
        return
    try:
        archive = archives.enter_context(zipfile.ZipFile(path))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise BadInput(f"{name} cannot be read as a zip: it is damaged, or another kind of file") from error
    for member in archive.infolist():
        parts = PurePosixPath(member.filename.replace("\\", "/").lstrip("/")).parts
        if parts and not member.is_dir() and not any(map(_is_stray, parts)):
            # Zipping a folder usually puts the folder itself inside.
            wrapped = zip_prefix and len(parts) > 1 and parts[0] == path.stem
            inside = "/".join(parts[1:] if wrapped else parts)
            yield Entry(zip_prefix + inside, member.file_size, partial(archive.read, member))


def decode(data: bytes, name: str, *, colour: bool = False, raw_sizes: Sequence[Size] = (VGA,)) -> np.ndarray:
    """The upright picture as uint8: (height, width) of BT.601 luma, or (height, width, 3) in colour.

    A raw frame, told by its name's suffix, has no header: it takes the one of `raw_sizes` that fits its length.
    """
    is_raw = PurePosixPath(name).suffix.lower() in _RAW_SUFFIXES
    image = _raw(data, name, raw_sizes) if is_raw else _compressed(data, name)
    return np.asarray(image.convert("RGB" if colour else "L"))


def _raw(data: bytes, name: str, sizes: Sequence[Size]) -> Image.Image:
    for height, width in sizes:
        if height * width == len(data):
            return Image.frombytes("L", (width, height), data)
    expected = " or ".join(f"{width}x{height}" for height, width in dict.fromkeys(sizes))
    raise BadInput(f"{name} has {len(data):,} bytes, which is not a raw 8-bit frame of {expected}")


def _compressed(data: bytes, name: str) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of odd EXIF data and of large photos.
            opened = Image.open(io.BytesIO(data), formats=_FORMATS)
            has_16_bits = any(re.search(r";16[BLN]", str(tile.args)) for tile in opened.tile)  # Loading forgets this.
            image = ImageOps.exif_transpose(opened)
    except Image.UnidentifiedImageError as error:
        raise BadInput(f"{name} is not a readable picture; save it as JPEG or PNG, or remove it") from error
    except (OSError, ValueError, SyntaxError, TypeError, EOFError, Image.DecompressionBombError) as error:
        raise BadInput(f"{name} cannot be read: {error}") from error
    if image.mode == "F" or (image.mode == "I" and opened.format == "TIFF"):
        raise BadInput(f"{name} has float, signed or 32-bit pixels, whose white is unknown; save it with 8 bits")
    if image.mode.startswith("I"):  # Pillow's own conversion to 8 bits would clip these.
        values = np.asarray(image)
        if getattr(opened, "tag_v2", {}).get(ExifTags.Base.BitsPerSample) == (12,):
            return Image.fromarray((values >> 4).astype(np.uint8))
        low_bytes = values & 0xFF
        was_widened = not (low_bytes & 0xF).any() or (low_bytes == values >> 8).all()  # from 8 or 12 bits
        if values.max() < 256 or not (was_widened or opened.format == "PPM"):  # A PGM file states its white.
            _check_white(int(values.max()), name)
        return Image.fromarray((values >> 8).astype(np.uint8))
    if has_16_bits:  # Of a colour picture, Pillow has kept the high bytes.
        _check_white(int(np.asarray(image.convert("RGB")).max()) << 8, name)
    if image.has_transparency_data:  # the colour under a clear pixel is arbitrary
        image = image.convert("RGBA")
        luma, alpha = np.asarray(image.convert("LA")).T
        if 0 < alpha.mean() < _MOSTLY_OPAQUE and np.average(luma, weights=alpha) < 128:
            raise BadInput(f"{name} is dark on a transparent ground; save it on the ground that the model expects")
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    return image


def _check_white(brightest: int, name: str) -> None:
    """A 16-bit picture that leaves its top bits unused may be dark, or may come from a sensor with fewer bits."""
    if 0 < (bits := brightest.bit_length()) <= _MOST_SENSOR_BITS:
        raise BadInput(
            f"{name} uses only the low {bits} of its 16 bits, so it is either dark or from a camera with fewer bits. "
            "Save it with 8 bits, scaled so that the camera's white is 255"
        )
