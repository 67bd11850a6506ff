import shlex
import sys
from pathlib import Path
from typing import Any

import click

from nnbake.cli import _extras


def _comma_separated(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for text in texts for name in text.split(",") if name.strip())


def _list_option(name: str, help: str) -> Any:
    return click.option(name, multiple=True, metavar="A,B", callback=_comma_separated, help=help)


@click.command("init")
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True, help="Recordings or pictures.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The new recipe.")
@click.option("--kind", type=click.Choice(["recordings", "images"]), help="Which to use, if the folder has both.")
@_list_option("--predict", "Columns of numbers to learn, by regression.")
@click.option("--names", metavar="PATTERN", help="How recordings are named, as '{label}/{subject}_*'.")
@click.option("--label-column", metavar="HEADING", help="The column of recordings that holds the class.")
@click.option("--subject-column", metavar="HEADING", help="The column that says who was recorded.")
@_list_option("--ignore", "Patterns of recordings' file names, or of labels in their column, to leave out.")
@_list_option("--channels", "The columns that are signals.")
@click.option("--rate", type=click.FloatRange(0.001, 1e6), metavar="HZ", help="Samples a second.")
@click.option(
    "--unit",
    multiple=True,
    type=click.Choice(["g", "mg", "m/s2", "deg/s", "rad/s", "mdps"]),
    help="The accelerometer's or the gyroscope's.",
)
@_list_option("--classes", "The folders of pictures that are classes.")
@click.option("--group", metavar="REGEX", help="What near-duplicate pictures share in their paths, in parentheses.")
@click.option("--region", metavar="NAME", help="The region of regions.toml to look at.")
@click.pass_context
def command(context: click.Context, data: Path, output: Path, **answers: Any) -> None:
    """Write a first recipe for your recordings or pictures.

    It says what it found, and asks for what the files do not show. The other options are the answers.
    """
    _extras.need("train")
    from nnbake.report.terminal import console, print_facts
    from nnbake.train.starter import Answers, Question, draft_recipe, write_recipe

    while True:
        try:
            draft = draft_recipe(data, Answers(**answers))
            break
        except Question as question:
            if not sys.stdin.isatty():
                raise
            click.echo(question, err=True)
            (option,) = (each for each in command.params if each.name == question.option)
            typed = click.prompt(option.opts[0], err=True).strip().strip("'")
            answers[question.option] = option.process_value(context, [typed] if option.multiple else typed)
    write_recipe(output, draft)
    print_facts(draft.facts)
    for note in draft.notes:
        console().print(f"Note: {note}")
    next_step = shlex.join(["nnbake", "train", str(output), "--data", str(data), "-o", "out"])
    click.echo(f"\nWrote {output}. Next: {next_step}")
