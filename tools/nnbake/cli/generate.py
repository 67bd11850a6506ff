from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _options, _target_options


@click.command("generate")
@_options.model
@_options.folder
@click.option("--name", default="net", show_default=True, help="The prefix of the files and of the C names.")
@click.option(
    "--package",
    type=click.Choice(["platformio", "cmake", "arduino", "zephyr"], case_sensitive=False),
    help="Lay the files out as a library for that build system, with an example.",
)
@click.option("--self-test", is_flag=True, help="Add NAME_self_test, which checks the weights and some known answers.")
@click.option(
    "--runner", is_flag=True, help="Add NAME_runner.c and .h, so that validate and bench work in your own firmware."
)
@_board_options.optional_board
@_target_options.target
@_options.optimize
@_options.state
@_options.hop
@_options.channels_last
def command(model: Path, folder: Path, name: str, **settings: Any) -> None:
    """Write a model as C: NAME.h, NAME.c and NAME_weights.h.

    A model trained on recordings also gets NAME_frontend.h and NAME_frontend.c.
    """
    from nnbake.generation import generate

    result = generate(model, folder, name=name, **settings)
    compiled, stem = result.compiled, result.folder / name
    for note in compiled.notes:
        click.echo(f"note: {note}", err=True)
    click.echo(f"{stem}.c: {compiled.arena_size:,} bytes of RAM, about {compiled.flash:,} of flash")
    if own := result.front_end:
        click.echo(f"{stem}_frontend.c: {own.ram:,} bytes of RAM, about {own.flash:,} of flash")
    if settings["runner"]:
        click.echo(f"{stem}_runner.c: call {name}_serve in your main loop, then `nnbake validate MODEL --port DEVICE`")
