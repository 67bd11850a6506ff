"""Reading a folder or zip of pictures as a network's uint8 inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.progress import track
from nnbake.data import image_labels, regions
from nnbake.data.image_files import Entry, decode, open_entries
from nnbake.data.image_labels import Catalogue
from nnbake.data.names import folded
from nnbake.data.pixels import VGA, Crop, Size, as_frame, prepare
from nnbake.data.shapes import CHANNELS_FIRST

MAX_BYTES = 16 << 30  # of inputs, which are all held in memory
_TABLES_NAMED = 3


@dataclass(frozen=True)
class ImageSet:
    pixels: np.ndarray  # uint8, (pictures, *shape)
    catalogue: Catalogue
    crop: Crop | None  # where in the camera's frame they were cut from
    unlisted: int = 0  # pictures that labels.csv does not name, which are not read
    unread_tables: tuple[str, ...] = ()  # CSV files in a set that has no labels.csv

    def omissions(self, question: str, classes: Sequence[str]) -> tuple[str, ...]:
        """Tell the user which pictures were left out, and which labels were not used that may have been meant to be."""
        table, catalogue, notes = image_labels.FILE_NAME, self.catalogue, []
        if self.unlisted:
            listed = len(catalogue.names)
            notes.append(f"{table} lists {listed:,} of the {listed + self.unlisted:,} pictures; the rest were left out")
        if catalogue.column(question, classes) is None:
            if catalogue.columns:
                wanted = f"'label' or {question!r}" if question else "'label'"
                headings = ", ".join(catalogue.columns)
                notes.append(f"{table} gave no true classes: their heading must be {wanted}, and it has {headings}")
            notes += [f"{name} was not read: a table of labels must be named {table}" for name in self.unread_tables]
        return tuple(notes)


def read_image(data: bytes, name: str, shape: Sequence[int], crop: Crop | None = None) -> np.ndarray:
    """One file as an input of shape (height, width), or (height, width, channels) with 1 or 3 channels."""
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (1,), (3,)):
        is_channels_first = len(shape) == 3 and shape[0] in (1, 3)
        advice = f". {CHANNELS_FIRST}" if is_channels_first else ""
        raise BadInput(f"pictures cannot fill an input of shape {tuple(shape)}{advice}")
    raw_sizes = [(shape[0], shape[1]), crop.frame if crop else VGA]
    return prepare(decode(data, name, colour=tuple(shape[2:]) == (3,), raw_sizes=raw_sizes), shape, crop, name)


def read_images(
    source: Path,
    shape: Sequence[int],
    *,
    crop: Crop | None = None,
    region: str | None = None,
    classes: Sequence[str] = (),
    group: str = "",
) -> ImageSet:
    """Every picture in a folder or zip, or those that its labels.csv lists.

    `region` names a rectangle of the set's regions.toml, if it has one; otherwise `crop`, or the whole picture, is
    used. `classes` helps to tell class folders from group folders. `group` is a pattern that finds groups in paths.
    """
    with open_entries(source) as entries:
        pictures = _pictures(entries, source)
        if region is not None and (regions_file := _only(entries, regions.FILE_NAME)):
            crop = _named_region(regions_file, region) or crop
        unread: tuple[str, ...] = ()
        if table_file := _only(entries, image_labels.FILE_NAME):
            catalogue = image_labels.from_table(table_file, list(pictures))
        else:
            catalogue = image_labels.from_folders(list(pictures), classes, zipped=source.suffix.lower() == ".zip")
            unread = tuple(entry.name for entry in entries if entry.name.lower().endswith(".csv"))[:_TABLES_NAMED]
        if group:
            catalogue = replace(catalogue, groups=image_labels.groups_from_names(catalogue.names, group))
        pixels = allocate(len(catalogue.names), shape)
        for row, name in enumerate(track(catalogue.names, "Reading pictures")):
            pixels[row] = read_image(pictures[name].read(), name, shape, crop)
    return ImageSet(pixels, catalogue, crop, len(pictures) - len(pixels), unread)


def read_frames(source: Path, size: Size) -> Iterator[tuple[str, np.ndarray]]:
    """Each picture's name and luma as a camera's frame of this size, one at a time."""
    with open_entries(source) as entries:
        for name, entry in _pictures(entries, source).items():
            yield name, as_frame(decode(entry.read(), name, raw_sizes=[size]), size, name)


def allocate(count: int, shape: Sequence[int]) -> np.ndarray:
    if count * np.prod(shape, dtype=float) > MAX_BYTES:
        raise BadInput(f"{count:,} pictures of {shape[1]}x{shape[0]} are more than the limit of {MAX_BYTES >> 30} GiB")
    return np.empty((count, *shape), np.uint8)


def _pictures(entries: list[Entry], source: Path) -> dict[str, Entry]:
    pictures: dict[str, Entry] = {}
    for entry in entries:
        if entry.is_image and pictures.setdefault(entry.name, entry) is not entry:
            raise BadInput(f"{source} holds {entry.name} twice: is a zip there beside its unpacked folder?")
    if not pictures:
        raise BadInput(f"{source} holds no pictures (JPEG, PNG or raw 8-bit frames)")
    return pictures


def _only(entries: list[Entry], file_name: str) -> Entry | None:
    found = [entry for entry in entries if PurePosixPath(entry.name).name.casefold() == file_name]
    if len(found) > 1:
        raise BadInput(f"a set has one {file_name}, and here are {found[0].name} and {found[1].name}")
    return found[0] if found else None


def _named_region(regions_file: Entry, region: str) -> Crop | None:
    named = {folded(name): crop for name, crop in regions.parse_regions(regions_file.read()).items()}
    crop = named.get(folded(region), named.get(regions.ANY))
    if crop or not region:
        return crop
    raise BadInput(f"{regions_file.name} has no region '{region}'; it has {', '.join(named) or 'none'}")
