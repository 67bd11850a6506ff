"""The front end that a model may carry, which shares the user's limits on RAM and flash with its network.

Most models carry none. So `front_end/` is imported only for those that do, as it needs pydantic, which is slow to load.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from nnbake.common.errors import CheckFailed
from nnbake.compiler import Compiled, Compiler, Options
from nnbake.ir.labels import FRONT_END_KEY
from nnbake.tflite import Model

if TYPE_CHECKING:
    from nnbake.apps.activity.front_end import FrontEnd


def front_end_of(model: Model) -> FrontEnd | None:
    if FRONT_END_KEY not in model.graph.metadata:
        return None
    from nnbake.apps.activity.front_end import FrontEnd

    return FrontEnd.of_model(model.graph.metadata)


def compile_beside_front_end(model: Model | Compiler, options: Options) -> Compiled:
    """Compile the network within what its front end, if it has one, leaves of `options.ram` and `options.flash`."""
    compiler = model if isinstance(model, Compiler) else Compiler(model)
    front_end = front_end_of(compiler.model)
    if front_end is None or (options.ram is None and options.flash is None):
        return compiler.compile(options)
    from nnbake.apps.activity.front_end import cost

    own = cost(front_end)
    left = replace(options, ram=_less(options.ram, own.ram), flash=_less(options.flash, own.flash))
    try:
        return compiler.compile(left)
    except CheckFailed as failure:
        raise CheckFailed(
            f"{failure}\n  these figures are the network's: its front end takes another {own.ram:,} bytes of RAM "
            f"and {own.flash:,} of flash"
        ) from None


def _less(limit: int | None, taken: int) -> int | None:
    return None if limit is None else max(limit - taken, 0)
