"""Fetching a database of WFDB records from PhysioNet."""

import filecmp
import glob
import io
import re
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from nnbake.apps.activity.recordings.wfdb_records import import_wfdb
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.outputs import OutputFolder
from nnbake.common.progress import track


def fetch(database: str, folder: Path) -> list[str]:
    """Fetch the records that the folder lacks, each whole or not at all, and return the names of all."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", database):
        raise BadInput("name the database as its PhysioNet address does, for example wrist")
    wfdb = import_wfdb()
    try:
        records: list[str] = wfdb.get_record_list(database)
        missing = [record for record in records if not (folder / f"{record}.hea").exists()]
        # Records whose names are in use come first and together, so that a clash shows before anything is written.
        in_use = [record for record in missing if any(folder.glob(f"{glob.escape(record)}.*"))]
        batches = [in_use] if in_use else []
        batches += [[record] for record in missing if record not in in_use]
        for batch in track(batches, f"Fetching {database}"):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".nnbake-") as scratch, redirect_stdout(io.StringIO()):
                wfdb.dl_database(database, scratch, records=batch, annotators=None)
                _move(Path(scratch), folder)
    except BadInput:
        raise
    except Exception as error:  # the library passes on whatever its HTTP client raises
        raise CheckFailed(f"cannot fetch {database} from PhysioNet: {error}. Run this again to go on.") from error
    return records


def _move(scratch: Path, folder: Path) -> None:
    """Headers go last, as they are what marks a record as present."""
    paths = sorted(filter(Path.is_file, scratch.rglob("*")), key=lambda path: path.suffix == ".hea")

    def was_fetched(present: Path) -> bool:
        return filecmp.cmp(present, scratch / present.relative_to(folder), shallow=False)

    OutputFolder(folder, recognise=was_fetched).check(str(path.relative_to(scratch)) for path in paths)
    for path in paths:
        target = folder / path.relative_to(scratch)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
