"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Any

import click

from nnbake.common.targets import HELP


class OutputFile(click.Path):
    """The path must have the suffix, so that a slip such as `--save model.tflite` overwrites nothing."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self.suffixes = suffixes

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"FILE{self.suffixes[0]}"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        from nnbake.common.files import check_writable

        super().convert(value, param, ctx)
        path = Path(value)
        if path.suffix.lower() not in self.suffixes:
            self.fail(f"the name must end in {self.suffixes[0]}", param, ctx)
        check_writable(path.parent)
        return path


class ModelFile(click.Path):
    """A shipped model goes by its bare name, as a shipped recipe does: a wheel keeps both out of sight."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not Path(value).is_file():
            from nnbake.common.paths import MODELS

            value = {path.stem: path for path in MODELS.glob("*.tflite")}.get(value, value)
        return super().convert(value, param, ctx)


MODEL = ModelFile(exists=True, dir_okay=False, path_type=Path)

model = click.argument("model", type=MODEL)
models = click.argument("models", nargs=-1, type=MODEL, metavar="[MODEL]...")
folder = click.option(
    "-o",
    "--output",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write into.",
)
optimize = click.option(
    "--optimize",
    type=click.Choice(["speed", "ram", "flash"]),
    default="speed",
    show_default=True,
    help="What to favour. The least RAM may take 1.75 times the cycles, and the least flash 4 times.",
)
state = click.option(
    "--state",
    type=click.Choice(["auto", "keep", "reset"]),
    default="auto",
    show_default=True,
    help="Whether recurrent state lasts from one run to the next. Under auto, the model's metadata decides. "
    "Without that, only an LSTM over several steps is cleared.",
)
hop = click.option("--hop", type=click.IntRange(min=1), metavar="N", help=HELP["hop"])
channels_last = click.option("--channels-last", is_flag=True, help=HELP["channels_last"])
as_json = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
