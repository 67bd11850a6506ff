"""Options of the commands that read samples."""

import click

values = click.option(
    "--values",
    type=click.Choice(["auto", "real", "quantized", "pixels"]),
    default="auto",
    show_default=True,
    help="What the numbers in the data are. Under auto, a file that leaves it open is refused.",
)
labels = click.option(
    "--labels",
    metavar="FILE|sorted",
    help="The order of the classes, for a model that does not name them: a file with a name a line, or 'sorted'.",
)
