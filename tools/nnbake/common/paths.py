"""Where the data that ships with nnbake lives, and where it keeps what it can rebuild."""

from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]


def _shipped(in_wheel: str, in_checkout: str) -> Path:
    packaged = _PACKAGE / in_wheel
    return packaged if packaged.is_dir() else _PACKAGE.parents[1] / in_checkout


BOARDS = _shipped("boards.d", "boards")
FIRMWARE = _shipped("firmware.d", "firmware")
MODELS = _shipped("models.d", "models")
RECIPES = MODELS / "recipes"
CACHE = platformdirs.user_cache_path("nnbake")
