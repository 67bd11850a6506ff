import json
from pathlib import Path

import click

from nnbake.cli import _options


@click.command("convert")
@_options.model
@click.option("-o", "--output", required=True, type=_options.OutputFile(".tflite"), help="The model to write.")
@_options.channels_last
@click.option("--array", metavar="NAME", help="The model to take from a C source that holds several.")
@_options.as_json
def command(model: Path, output: Path, channels_last: bool, array: str | None, as_json: bool) -> None:
    """Write a C array, ONNX or Keras model as a .tflite that computes the same."""
    from nnbake.importers.conversion import RUNS, convert

    result = convert(model, output, channels_last=channels_last, array=array)
    if as_json:
        click.echo(json.dumps(result.as_dict(), indent=2))
    result.check()
    if as_json:
        return
    for note in result.notes:
        click.echo(f"note: {note}", err=True)
    click.echo(f"{output}: {result.size:,} bytes")
    for role, ends in (("input", result.inputs), ("output", result.outputs)):
        for end in ends:
            click.echo(f"  {role} {end.name}: {end.dtype}{list(end.shape)}")
    if result.runtime:
        difference = f"{max(result.errors):.1g} of an output's largest magnitude"
        click.echo(f"On {RUNS} generated inputs it differs from {result.runtime} by at most {difference}.")
    else:
        click.echo(f"These are the bytes that {model.name} holds, unchanged.")
