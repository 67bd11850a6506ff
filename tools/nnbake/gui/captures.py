"""Saving a frame into a data set that `nnbake train` reads: NETWORK/DAY/LABEL/FILE."""

import glob
import hashlib
import re
from datetime import date
from pathlib import Path, PurePosixPath

from nnbake.errors import BadInput
from nnbake.gui.results import Exhibit
from nnbake.outputs import OutputFolder

# What a folder's name cannot hold on some system, or would make it hidden.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$')


def save_frame(root: Path, network: str, label: str, exhibit: Exhibit) -> None:
    """The file is kept as it came, so training cuts from it what the board saw. Saving it again moves it.

    A day's frames are near-duplicates; their own folder makes them a group, which no split divides.
    """
    if exhibit.frame is None:
        raise BadInput("only pictures can be saved")
    name = hashlib.sha256(exhibit.frame).hexdigest()[:16] + PurePosixPath(exhibit.result.name).suffix.lower()
    own = root / _folder_name(network)
    path = own / date.today().isoformat() / _folder_name(label) / name
    OutputFolder(path.parent).write({name: exhibit.frame})
    for earlier in own.glob(f"*/*/{glob.escape(name)}"):
        if not earlier.samefile(path) and earlier.read_bytes() == exhibit.frame:  # an edited copy is the user's
            earlier.unlink()
    exhibit.saved = path


def _folder_name(text: str) -> str:
    """Different texts get different names."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", text)
