"""Writing files so that a failure or Ctrl-C leaves nothing half-written."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nnbake.common.errors import BadInput


def check_writable(folder: Path) -> None:
    """Whether files could be made in the folder, which need not exist yet. Long jobs ask before they start."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise BadInput(f"cannot write into {folder}: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes `path` if the block succeeds."""
    check_writable(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".nnbake-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Write all the files or none. Unchanged ones keep their dates, so build tools skip them.

    This replaces whatever is there. Where nnbake chooses the names in a user's folder, use `outputs.OutputFolder`.
    """
    with ExitStack() as stack:
        for name, content in files.items():
            path = folder / name
            data = as_bytes(content)
            if not (path.is_file() and path.read_bytes() == data):
                stack.enter_context(replacing(path)).write_bytes(data)
