"""The Optuna study in its database, which outlives a killed worker and is shared by any number of them."""

import hashlib
import random
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Final

import optuna
import sqlalchemy

from nnbake.common.errors import BadInput, CheckFailed

HEARTBEAT_SECONDS = 5
GRACE_SECONDS = 40  # a trial that has been silent this long has lost its worker, and is run again

_DIRECTIONS: Final = ("maximize", "minimize", "minimize")  # accuracy, milliseconds, flash
_ATTEMPTS = 4


def sqlite_url(path: Path) -> str:
    return sqlalchemy.URL.create("sqlite", database=str(path.resolve())).render_as_string()


def holds_studies(path: Path) -> bool:
    """Whether the file is Optuna's SQLite database, or an empty one that another worker is about to fill."""
    try:
        with closing(sqlite3.connect(path, timeout=GRACE_SECONDS)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    except sqlite3.DatabaseError:
        return False
    return not tables or "studies" in tables


def fingerprint(settings: Iterable[object], source: Path | None, ignored: Path) -> str:
    """Digest the settings and the data's contents, as only trials that share both may share a study."""
    digest = hashlib.sha256(repr(list(settings)).encode())
    for path in _data_files(source.resolve(), ignored.resolve()) if source else []:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:10]


def _data_files(source: Path, ignored: Path) -> list[Path]:
    if source.is_file():
        return [source]
    names = sorted(path.relative_to(source).parts for path in source.rglob("*") if path.is_file())
    paths = [source.joinpath(*parts) for parts in names if not any(part.startswith(".") for part in parts)]
    return [path for path in paths if not (path.is_relative_to(ignored) and ignored.is_relative_to(source))]


@contextmanager
def open_study(url: str, name: str) -> Iterator[optuna.Study]:
    """Open the study, or create it. Messages leave the URL out, as it may hold a password."""
    storage = _storage(url)
    try:
        yield optuna.create_study(storage=storage, study_name=name, directions=_DIRECTIONS, load_if_exists=True)
    except (optuna.exceptions.StorageInternalError, sqlalchemy.exc.DBAPIError) as error:
        raise CheckFailed(f"lost the study's database; finished trials are kept in it: {_cause(error)}") from None
    finally:
        storage.engine.dispose()


def _storage(url: str, attempts: int = _ATTEMPTS) -> optuna.storages.RDBStorage:
    try:
        return optuna.storages.RDBStorage(
            url,
            engine_kwargs={"pool_pre_ping": True},  # a server may drop a connection that idles through a long trial
            heartbeat_interval=HEARTBEAT_SECONDS,
            grace_period=GRACE_SECONDS,
            heartbeat_stale_trial_callback=optuna.storages.RetryHeartbeatStaleTrialCallback(max_retry=2),
        )
    except ImportError as error:
        raise BadInput(
            f"the database's driver is missing ({_cause(error)}); for PostgreSQL: pip install 'nnbake[postgres]'"
        ) from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise BadInput("--storage takes a database URL, as postgresql://user@host/database") from None
    except Exception as error:  # workers that start together race to create the tables, and fail in many ways
        if attempts == 1:
            raise BadInput(f"cannot open the study's database: {_cause(error)}") from None
    time.sleep(random.uniform(0.2, 1))
    return _storage(url, attempts - 1)


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return str(error).partition("\n")[0]
