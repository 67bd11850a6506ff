"""Uploaded files, under their own names, in a scratch folder."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from werkzeug.datastructures import FileStorage
from werkzeug.security import safe_join

from nnbake.common.errors import BadInput

MAX_BYTES = 256 << 20  # of one request
MAX_FILES = 50_000
TOO_LARGE = f"an upload may hold {MAX_BYTES >> 20} MiB and {MAX_FILES:,} files: send it in parts"

_PREFIX, _FOLDER = "nnbake-", "the upload"  # A message that names the folder then reads as a sentence.


@contextmanager
def unpacked(files: Sequence[FileStorage]) -> Iterator[Path]:
    """Readers tell a file's kind and label by its name and folders, so those are kept."""
    if not files:
        raise BadInput("choose a file")
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as scratch:
        folder = str(Path(scratch, _FOLDER))
        for file in files:
            name = file.filename or ""
            path = safe_join(folder, name) if "\0" not in name else None
            if path is None or Path(path).exists():
                raise BadInput(f"cannot take a file named {name!r}: its name is unusable, or comes twice")
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            file.save(path)
        yield Path(folder)


def title(folder: Path) -> str:
    first, *others = sorted(path.name for path in folder.iterdir())
    return f"{first} with {len(others):,} more" if others else first


def without_scratch_paths(message: str) -> str:
    """Leave each file the name that the user knows it by."""
    scratch = re.escape(str(Path(tempfile.gettempdir(), _PREFIX)))
    return re.sub(rf"{scratch}\w+[/\\]({_FOLDER}[/\\])?", "", message)
