"""nnbake as an SCons tool: `Environment(tools=[nnbake.scons.generate])`. See docs/build-systems.md.

A run with nothing to do loads next to none of nnbake: the actions import what they need.
"""

from __future__ import annotations

import functools
import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from SCons.Errors import UserError

from nnbake.common import paths
from nnbake.common.errors import BadInput, NnbakeError, describe
from nnbake.common.files import write_files
from nnbake.common.model_parts import weight_files
from nnbake.common.outputs import generated_c_folder
from nnbake.common.targets import Size, parse_core, parse_hop, parse_size

if TYPE_CHECKING:
    from nnbake.build import Image

# SCons has no type annotations.
Environment = Any
Nodes = Any


def generate(env: Environment) -> None:
    for method in (NnbakeC, NnbakeFirmware, NnbakeFlash, NnbakeValidate, NnbakeBench):
        env.AddMethod(method)


def NnbakeC(
    env: Environment,
    folder: str,
    model: str,
    name: str = "net",
    board: str | None = None,
    optimize: str = "speed",
    state: str = "auto",
    front_end: bool = False,
    *,
    runner: bool = False,
    core: str | None = None,
    ram: Size = None,
    flash: Size = None,
    channels_last: bool = False,
    self_test: bool = False,
    hop: int | None = None,
) -> Nodes:
    """The targets are NAME.c, NAME.h and NAME_weights.h, then with `front_end` NAME_frontend.c and .h, and with
    `runner` NAME_runner.c and .h."""
    chosen, place = _board(env, board), env.Dir(folder)
    options = _checked(
        {"core": core, "ram": ram, "flash": flash, "optimize": optimize, "state": state, "channels_last": channels_last}
    )
    options |= {"self_test": self_test} | _checked({"hop": hop})

    def write(models: tuple[Path, ...]) -> None:
        from nnbake import generation

        result = generation.generate(models[0], place.abspath, name=name, board=chosen, runner=runner, **options)
        if front_end and not result.front_end:
            raise BadInput(f"{models[0].name} has no front end: leave out front_end=True")

    endings = [".c", ".h", "_weights.h"]
    if front_end:
        endings += ["_frontend.c", "_frontend.h"]
    if runner:
        endings += ["_runner.c", "_runner.h"]
    targets = [place.File(name + ending) for ending in endings]
    # SCons deletes targets without asking the action, as `scons -c` does, so a user's file must never become one.
    output = generated_c_folder(Path(place.abspath))
    try:
        output.check(output.foreign(target.name for target in targets))
    except (NnbakeError, OSError) as error:
        raise UserError(describe(error)) from None
    nodes = env.Command(targets, model, _Step(write, "Generating $TARGET"))
    env.Precious(nodes)  # or else a refusal by the action would come after SCons had deleted the earlier files
    return _depending_on(env, nodes, chosen, options | {"runner": runner})


def NnbakeFirmware(
    env: Environment,
    target: str,
    models: Iterable[str],
    board: str,
    app: str = "runner",
    optimize: str = "speed",
    state: str = "auto",
    *,
    core: str | None = None,
    ram: Size = None,
    flash: Size = None,
    channels_last: bool = False,
    hop: int | None = None,
) -> Nodes:
    """Build one of nnbake's applications as an ELF image."""
    options = _checked(
        {"app": app, "ram": ram, "flash": flash, "optimize": optimize, "state": state, "channels_last": channels_last}
    )
    options |= _checked({"hop": hop})
    chosen, elf, sources = _board(env, board), env.File(target), env.arg2nodes(models, env.fs.File)

    @functools.cache
    def build() -> Image:
        from nnbake.apps import build_firmware
        from nnbake.boards import load_board

        return build_firmware(
            load_board(chosen or board, core), [source.srcnode().abspath for source in sources], **options
        )

    def write(_: object) -> None:
        path, image = Path(elf.abspath), build()
        write_files(path.parent, {path.name: image.elf.read_bytes()})
        print(f"{elf}: {image.flash:,} bytes of flash, {image.ram:,} of RAM, build {image.build_id}")

    elf.attributes.nnbake_build = build
    nodes = env.Command(elf, sources, _Step(write, "Building $TARGET"))
    env.Depends(nodes, shutil.which("arm-none-eabi-gcc") or [])
    return _depending_on(env, nodes, chosen, options | {"core": core})


def NnbakeFlash(env: Environment, alias: str, firmware: Nodes, port: str = "auto") -> Nodes:
    """An alias that programs the image of an NnbakeFirmware."""

    def program(_: object) -> None:
        from nnbake.device.flash import flash

        print(flash(firmware[0].attributes.nnbake_build(), port))

    return env.AlwaysBuild(env.Alias(alias, firmware, _Step(program, "Flashing $SOURCE")))


def NnbakeValidate(
    env: Environment, alias: str, models: Iterable[str], board: str | None = None, port: str = "virtual", **options: Any
) -> Nodes:
    """An alias that fails if any model gives a mismatch. The options are those of `nnbake.device.validate`."""
    chosen, options = _board(env, board), _checked(options)

    def validate_each(files: tuple[Path, ...]) -> None:
        from nnbake.device import validate
        from nnbake.device.stand_in import board_to_run_on
        from nnbake.report.on_board import announce, print_validation

        announce(board_to_run_on(chosen, options.get("core"), port), port)
        for path in files:
            result = validate(path, chosen, port, **options)
            print_validation(result)
            result.check()

    return env.AlwaysBuild(env.Alias(alias, env.File(models), _Step(validate_each, "Validating $SOURCES")))


def NnbakeBench(
    env: Environment, alias: str, models: Iterable[str], board: str | None = None, port: str = "virtual", **options: Any
) -> Nodes:
    """An alias that times each model. The options are those of `nnbake.device.bench`."""
    chosen, options = _board(env, board), _checked(options)

    def bench_each(files: tuple[Path, ...]) -> None:
        from nnbake.device import bench
        from nnbake.device.stand_in import board_to_run_on
        from nnbake.report.on_board import announce, print_bench

        announce(board_to_run_on(chosen, options.get("core"), port), port)
        for path in files:
            print_bench(bench(path, chosen, port, **options))

    return env.AlwaysBuild(env.Alias(alias, env.File(models), _Step(bench_each, "Timing $SOURCES")))


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """Refuse a wrong core, size or hop while the SConscript is read. Sizes become bytes, so 1k is 1024."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "core": parse_core,
        "ram": parse_size,
        "flash": parse_size,
        "hop": parse_hop,
    }
    try:
        return options | {
            name: parse(options[name]) for name, parse in parsers.items() if options.get(name) is not None
        }
    except BadInput as error:
        raise UserError(str(error)) from None


def _board(env: Environment, board: str | None) -> Path | str | None:
    """A file is relative to the SConscript that names it."""
    if not board:
        return None
    file = Path(env.File(board).srcnode().abspath)
    return file if file.is_file() else board


@dataclass
class _Step:
    """An action that calls `work` with the sources. SCons would sign a closure with the objects that it holds,
    which differ from run to run."""

    work: Callable[[tuple[Path, ...]], None]
    message: str

    def __call__(self, target: Nodes, source: Nodes, env: Environment) -> None:
        try:
            self.work(tuple(Path(node.abspath) for node in source))
        except (NnbakeError, OSError) as error:
            raise UserError(describe(error)) from None  # which SCons prints as one line

    def strfunction(self, target: Nodes, source: Nodes, env: Environment) -> str:
        return env.subst(self.message, target=target, source=source)


def _depending_on(env: Environment, nodes: Nodes, board: Path | str | None, options: dict[str, Any]) -> Nodes:
    env.Depends(nodes, env.Value(f"{_own_digest()} {board} {options}"))
    for model in nodes[0].sources:
        env.Depends(nodes, list(map(str, weight_files(Path(model.srcnode().abspath)))))
    env.Depends(nodes, str(board) if isinstance(board, Path) else [])
    return nodes


@functools.cache
def _own_digest() -> str:
    """Another version of nnbake may generate other code. One digest is much quicker than a node for each file."""
    digest = hashlib.sha256()
    for folder in (Path(__file__).parent, paths.FIRMWARE, paths.BOARDS, paths.MODELS):
        for file in sorted(folder.rglob("*")):
            if file.suffix in (".py", ".j2", ".c", ".h", ".toml", ".tflite"):
                digest.update(file.read_bytes())
    return digest.hexdigest()
