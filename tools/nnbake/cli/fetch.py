from pathlib import Path

import click

from nnbake.cli import _recipe_options


@click.command("fetch")
@click.argument("database")
@click.option("-o", "--output", type=_recipe_options.FOLDER, required=True, help="The folder for the records.")
def command(database: str, output: Path) -> None:
    """Download a PhysioNet database, such as wrist.

    It must hold WFDB records. The latest version is taken.
    """
    from nnbake.apps.activity.recordings.physionet import fetch

    records = fetch(database, output)
    click.echo(f"{output} holds the {len(records)} records of {database}.")
    click.echo(f"Its licence, and how to cite it: https://physionet.org/content/{database}/")
