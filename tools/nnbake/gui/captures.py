"""Saving a frame into a data set that `nnbake train` reads: NETWORK/DAY/LABEL/FILE."""

import glob
import hashlib
import re
from datetime import date
from pathlib import Path, PurePosixPath

from nnbake.common.errors import BadInput
from nnbake.common.outputs import OutputFolder
from nnbake.data import regions
from nnbake.data.pixels import Crop
from nnbake.gui.results import Result

# What a folder's name cannot hold on some system, or would make it hidden.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$')


def save_frame(root: Path, network: str, label: str, result: Result, frame: bytes, region: Crop | None) -> Path:
    """The file is kept as it came, with the network's region, so training cuts from it what the board saw.

    Saving it again moves it. A picture that was sent whole, not cut to the region, goes to a set of its own.
    A day's frames are near-duplicates; their own folder makes them a group, which no split divides.
    """
    if not frame:
        raise BadInput("only pictures can be saved")
    name = hashlib.sha256(frame).hexdigest()[:16] + PurePosixPath(result.name).suffix.lower()
    own = root / _folder_name(network if result.crop == region else f"{network}-whole")
    _record_region(own, result.crop)
    path = own / date.today().isoformat() / _folder_name(label) / name
    OutputFolder(path.parent).write({name: frame})
    for earlier in own.glob(f"*/*/{glob.escape(name)}"):
        if not earlier.samefile(path) and earlier.read_bytes() == frame:  # an edited copy is the user's
            earlier.unlink()
    return path


def _record_region(folder: Path, crop: Crop | None) -> None:
    """All the frames of a set are cut alike, so one that was cut elsewhere must not join them."""
    file = folder / regions.FILE_NAME
    if file.exists():
        if crop not in regions.parse_regions(file.read_bytes()).values():
            raise BadInput(
                f"the board saw {crop or 'the whole picture'}, and {file} cuts the frames there otherwise. "
                "Move that folder away to start a new set."
            )
    elif crop:
        OutputFolder(folder).write({file.name: regions.format_regions({regions.ANY: crop})})


def _folder_name(text: str) -> str:
    """Escape what a folder's name cannot hold, in such a way that different texts get different names."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", text)
