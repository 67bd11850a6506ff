"""The base of every table that users write in a TOML file, and the wording of its errors."""

import io
import tomllib
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from nnbake.common.errors import BadInput

_WORDING = {"extra_forbidden": "unknown key", "missing": "missing"}


class Table(BaseModel):
    """Unknown keys are refused: they are nearly always misspellings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def parse_toml(data: bytes, origin: str) -> dict[str, Any]:
    """Read TOML with or without a byte-order mark, and with any line ending. `origin` names the file in messages."""
    try:
        return tomllib.loads(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read())
    except UnicodeDecodeError:
        raise BadInput(
            f"{origin} is not UTF-8 text. If it is the TOML file that you meant, save it as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{origin} is not TOML: {error}") from None


def explain(error: ValidationError) -> str:
    """The first few problems, each with its dotted key."""
    lines = []
    for problem in error.errors()[:5]:
        key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        message = _WORDING.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        lines.append(f"{key}: {message}" if key else message)
    return "; ".join(lines)
