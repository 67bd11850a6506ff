"""Writing pictures out: whole frames as a set that nnbake reads back, and a network's inputs as arrays and CSV."""

import csv
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from nnbake.common.errors import BadInput
from nnbake.common.files import replacing
from nnbake.common.outputs import OutputFolder
from nnbake.common.progress import track
from nnbake.data import image_labels, regions
from nnbake.data.image_labels import Catalogue
from nnbake.data.pixels import Crop


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files move to `folder` once all are there. `folder` must be new or empty."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is in use; name a new or empty folder")
    if not folder.exists():
        with replacing(folder) as scratch:
            scratch.mkdir()
            yield scratch
        return
    # An existing folder is filled and not replaced, because it may be the working directory of the user's shell.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".nnbake-") as inside:
        yield Path(inside)
        files = list(Path(inside).iterdir())
        OutputFolder(folder).check(file.name for file in files)  # the folder may have filled in the meantime
        for file in files:
            file.rename(folder / file.name)


def write_frames(folder: Path, frames: Iterable[np.ndarray], catalogue: Catalogue, crops: Mapping[str, Crop]) -> None:
    """Write a PNG for each name, with labels.csv and regions.toml."""
    files = [f"{name}.png" for name in catalogue.names]
    for name, frame in zip(track(files, "Writing frames"), frames, strict=True):
        save_frame(folder / name, frame)
    columns = {"file": files, **({"group": catalogue.groups} if catalogue.groups else {}), **catalogue.columns}
    with (folder / image_labels.FILE_NAME).open("w", newline="", encoding="utf-8") as table:
        csv.writer(table).writerows([list(columns), *zip(*columns.values(), strict=True)])
    (folder / regions.FILE_NAME).write_text(regions.format_regions(crops), encoding="utf-8")


def save_frame(path: Path, frame: np.ndarray) -> None:
    """Save as PNG, since JPEG would change the pixels. Sensor noise hardly compresses, so little effort is spent."""
    Image.fromarray(frame).save(path, "PNG", compress_level=1)


def write_arrays(folder: Path, part: str, pixels: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> None:
    """Write these rows as x_PART.npy and y_PART.npy, with no second copy in memory."""
    header = {"descr": pixels.dtype.str, "fortran_order": False, "shape": (len(rows), *pixels.shape[1:])}
    with (folder / f"x_{part}.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(pixels[row].tobytes() for row in rows)
    np.save(folder / f"y_{part}.npy", labels[rows])


def write_csv(path: Path, pixels: np.ndarray, labels: Sequence[int] | np.ndarray) -> None:
    """Each row holds a flattened picture, then its class number. A comment above tells the reader that."""
    rows = np.column_stack([pixels.reshape(len(pixels), -1), labels])
    np.savetxt(path, rows, "%d", ",", header="dtype=uint8 label=last")
