"""The `nnbake` command. Each public module here holds one subcommand, named `command`, and is listed in SECTIONS.

They import the rest of nnbake inside the command's function, which keeps `--help` quick.
"""

import atexit
import gc
import importlib
import os
import sys
from difflib import get_close_matches

import click

from nnbake.common.errors import BadInput, NnbakeError, describe
from nnbake.common.version import VERSION

INTERRUPTED = 130  # what a shell reports for Ctrl-C

SECTIONS = {
    "Compile a model": ("analyze", "generate", "sources", "convert"),
    "Run it on a board, virtual or real": ("validate", "bench", "flash", "gui", "boards"),
    "Make a model (all but quantize need the train extra)": ("quantize", "init", "train", "evaluate", "tune"),
    "Sensor recordings": ("fetch", "compare", "replay"),
    "Camera pictures": ("scenes", "export", "cage"),
}

# At the usual 700, a large model spends a fifth of its time in the collector.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.list_commands(ctx):
            return _load(cmd_name)
        if not ctx.resilient_parsing and (near := get_close_matches(cmd_name, self.list_commands(ctx), 1)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {near[0]!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), _load(name).get_short_help_str(limit=200)) for name in names])

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (NnbakeError, OSError) as error:
            click.echo(f"nnbake: {describe(error)}", err=True)
            sys.exit(error.exit_code if isinstance(error, NnbakeError) else BadInput.exit_code)
        except KeyboardInterrupt:
            click.echo("\nnnbake: interrupted", err=True)
            sys.exit(INTERRUPTED)


def _load(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"{__name__}.{name}").command
    return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="A MODEL is a .tflite, a C source that holds one, .onnx, .keras or .h5.\n\n"
    "To begin: nnbake validate MODEL.tflite --board cloudjam",
)
@click.version_option(VERSION)
def main() -> None:
    """Bake small neural networks into fast, bit-exact C for microcontrollers."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Python would otherwise search every object for cycles on its way out.
    # NumPy's matrices are small here, and its idle threads spin on the cores that the workers and compilers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
