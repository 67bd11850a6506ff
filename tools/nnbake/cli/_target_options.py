"""--core, --ram and --flash, for every command that compiles a model."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from nnbake.common.errors import BadInput
from nnbake.common.targets import CORES, HELP, parse_size

_Command = TypeVar("_Command", bound=Callable[..., Any])


class ByteCount(click.ParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | None:
        try:
            return parse_size(value)
        except BadInput as error:
            self.fail(str(error), param, ctx)


core = click.option("--core", type=click.Choice(CORES, case_sensitive=False), help=HELP["core"])
_ram = click.option("--ram", type=ByteCount(), help=HELP["ram"])
_flash = click.option("--flash", type=ByteCount(), help=HELP["flash"])


def target(command: _Command) -> _Command:
    return core(_ram(_flash(command)))


def planning(settings: dict[str, Any]) -> dict[str, Any]:
    """Pick those of a command's settings that decide the plan."""
    return {name: settings[name] for name in ("ram", "flash", "optimize", "state", "hop", "channels_last")}
