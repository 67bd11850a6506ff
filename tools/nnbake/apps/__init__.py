"""The firmware applications. Each module or folder here is one, with its C in firmware/apps/NAME.

The module, or the folder's firmware.py, has

    def plan(board: Board, models: Sequence[Path], options: Options) -> App

which compiles the models for the room that the application leaves, and generates whatever else it needs. What drives
the application on a board is in the folder's host/, the only part that may import `nnbake.device` or `nnbake.report`.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting
from nnbake.common.targets import Size
from nnbake.compiler.result import Options

if TYPE_CHECKING:
    from nnbake.boards import Hardware
    from nnbake.build import App, Image


def _planners() -> dict[str, str]:
    """The module that holds each application's `plan`, by the application's name."""
    found = (module for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
    return {module.name: f"{module.name}.firmware" if module.ispkg else module.name for module in found}


def plan_app(
    board: Hardware,
    models: Sequence[Path | str],
    app: str = "runner",
    optimize: str = "speed",
    state: str = "auto",
    *,
    ram: Size = None,
    flash: Size = None,
    channels_last: bool = False,
    hop: int | None = None,
) -> App:
    """`ram` and `flash` limit each model, so that it gets the plan that `generate` would give it."""
    options = Options.asked(optimize, state, ram, flash, channels_last, hop)
    planners = _planners()
    if app not in planners:
        raise BadInput(f"no application named '{app}': choose from {', '.join(sorted(planners))}")
    if hop is not None and app != "runner":
        raise BadInput(f"--hop is for the runner: the {app} application decides for itself how its models are fed")
    module = importlib.import_module(f"{__name__}.{planners[app]}")
    with waiting("Compiling"):
        return module.plan(board, [Path(model) for model in models], options)


def build_firmware(
    board: Hardware | Path | str, models: Sequence[Path | str], app: str = "runner", **options: Any
) -> Image:
    """Compile the models, and build an application around them. The options are those of `plan_app`."""
    # These are slow to import, and `generate` loads this package for `activity.carried` alone.
    from nnbake.boards import BareCore, load_board
    from nnbake.build import build_image

    board = board if isinstance(board, BareCore) else load_board(board)
    planned = plan_app(board, models, app, **options)
    with waiting("Building"):
        return build_image(board, planned)
