"""PhysioNet's WFDB format, which the optional wfdb package reads."""

from pathlib import Path
from typing import Any

from nnbake.common.errors import BadInput


def import_wfdb() -> Any:
    try:
        import wfdb
    except ImportError:
        raise BadInput("WFDB records need the wfdb package: pip install 'nnbake[train]'") from None
    return wfdb


def read_wfdb(path: Path) -> Any:
    wfdb = import_wfdb()
    try:
        return wfdb.rdrecord(str(path.resolve()).removesuffix(".hea"))
    except FileNotFoundError as error:
        raise BadInput(f"{path.name} cannot be read: {Path(error.filename or path).name} is missing") from None
    except Exception as error:  # the library reports damage with many types
        raise BadInput(f"{path.name} cannot be read as a WFDB record: it or its signal file is damaged") from error
