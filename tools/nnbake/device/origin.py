"""The code inside a user's own firmware is made again on the host, from the options that the firmware reports."""

from dataclasses import replace
from typing import Any

from nnbake.apps.activity.carried import compile_beside_front_end
from nnbake.common.progress import waiting
from nnbake.common.targets import parse_core
from nnbake.common.version import VERSION
from nnbake.compiler import Compiled, Options, Target
from nnbake.device.failures import StaleFirmware
from nnbake.runner.description import Description, Origin, code_digest
from nnbake.tflite import Model

_PLANNING = ("optimize", "state", "hop", "ram", "flash", "channels_last")
_GENERATE_AGAIN = "generate it again with --runner, and flash that"


def origin_of(description: Description) -> Origin:
    if description.origin is None:
        raise StaleFirmware(f"the firmware does not say how {description.name} was made: {_GENERATE_AGAIN}")
    return description.origin


def compile_again(model: Model, origin: Origin, core: str | None, asked: Options) -> Compiled:
    """Compile the model as the firmware's was. Any option that the user gave must lead to the same code."""
    options = replace(origin.options, **_chosen(asked))
    if core and parse_core(core) != options.target.core:
        options = replace(options, target=Target(parse_core(core)))
    with waiting("Compiling"):
        compiled = compile_beside_front_end(model, options)
    if code_digest(compiled) == origin.code and options.channels_last == origin.options.channels_last:
        return compiled
    if options != origin.options:
        raise StaleFirmware(
            f"the firmware's code was generated with {as_words(generated_with(origin.options))}, which differs from "
            f"{as_words(generated_with(options))}: leave these options out, or {_GENERATE_AGAIN}"
        )
    raise StaleFirmware(
        f"the firmware's code, from nnbake {origin.nnbake}, is not what this nnbake ({VERSION}) makes of the "
        f"model: {_GENERATE_AGAIN}"
    )


def generated_with(options: Options) -> dict[str, Any]:
    """The keywords that `generate` was given, apart from those at their defaults."""
    return {"core": options.target.core} | _chosen(options)


def as_words(keywords: dict[str, Any]) -> str:
    flags = {f"--{name.replace('_', '-')}": value for name, value in keywords.items()}
    return " ".join(flag if value is True else f"{flag} {value}" for flag, value in flags.items())


def _chosen(options: Options) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _PLANNING if getattr(options, name) != getattr(Options(), name)}
