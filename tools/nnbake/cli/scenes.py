from pathlib import Path

import click

from nnbake.cli import _recipe_options


@click.command("scenes")
@click.option("-o", "--output", type=_recipe_options.FOLDER, required=True, help="A new folder.")
@click.option(
    "--count", type=click.IntRange(1, 100_000), default=10, show_default=True, help="The scenes, of four frames each."
)
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True, help="The shipped models learnt from 0.")
def command(output: Path, count: int, seed: int) -> None:
    """Render synthetic fisheye frames of a cage.

    With its labels.csv and regions.toml, the folder is also a pattern for a set of your own.
    """
    from nnbake.apps.cage import scenes
    from nnbake.data.image_export import new_folder, write_frames

    shots = scenes.shots(count, seed)
    with new_folder(output) as folder:
        write_frames(folder, (shot.render() for shot in shots), scenes.catalogue(shots), scenes.REGIONS)
    click.echo(f"Wrote {len(shots):,} synthetic frames into {output}.")
