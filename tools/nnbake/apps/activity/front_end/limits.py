"""A model's front end shares the user's limits on RAM and flash with its network."""

from dataclasses import replace

from nnbake.apps.activity.front_end.c_source import cost
from nnbake.apps.activity.front_end.description import FrontEnd
from nnbake.common.errors import CheckFailed
from nnbake.compiler import Compiled, Compiler, Options
from nnbake.tflite import Model


def compile_beside_front_end(model: Model | Compiler, options: Options) -> Compiled:
    """Compile the network within what its front end, if it has one, leaves of `options.ram` and `options.flash`."""
    compiler = model if isinstance(model, Compiler) else Compiler(model)
    front_end = FrontEnd.of_model(compiler.model.graph.metadata)
    if front_end is None or (options.ram is None and options.flash is None):
        return compiler.compile(options)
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
