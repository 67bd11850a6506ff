import json
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from nnbake.cli import _data_options, _options


@click.command()
@_options.model
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    help="Samples as the model saw them in training: .npy, .npz, CSV, or a folder or zip of pictures.",
)
@_data_options.labels
@click.option("-o", "--output", required=True, type=_options.OutputFile(".tflite"), help="The model to write.")
@click.option(
    "--io",
    type=click.Choice(["int8", "uint8", "int16", "float32"]),
    default="int8",
    show_default=True,
    help="The type of the inputs and outputs.",
)
@click.option(
    "--activations",
    type=click.Choice(["int8", "int16"]),
    default="int8",
    show_default=True,
    help="The type of the values between layers. Weights are int8 with either.",
)
@click.option("--pixels", type=(float, float), metavar="BLACK WHITE", help="What pixels were scaled to, as 0 1.")
@click.option(
    "--bits",
    multiple=True,
    metavar="[LAYER=]BITS",
    help="Fine-tune with weights of 2 to 8 bits, or ternary. Repeat it for single layers, as 'lstm*/kernel=2'.",
)
@click.option("--clusters", type=int, help="Fine-tune with so many distinct weights in each dense layer.")
@click.option("--epochs", default=10, show_default=True, help="The epochs of fine-tuning; 0 only rounds the weights.")
@click.option("--batch", default=32, show_default=True, help="The samples in a step of fine-tuning.")
@click.option("--learning-rate", default=1e-3, show_default=True, help="The rate at the start of fine-tuning.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="The seed of fine-tuning."
)
@_options.channels_last
@_options.as_json
def command(
    model: Path,
    data: Path,
    labels: str | None,
    output: Path,
    io: str,
    activations: str,
    pixels: tuple[float, float] | None,
    bits: tuple[str, ...],
    clusters: int | None,
    channels_last: bool,
    as_json: bool,
    **training: Any,
) -> None:
    """Turn a float model into an integer .tflite."""
    from nnbake.common.files import write_files
    from nnbake.quantize import Tuning, quantize
    from nnbake.quantize.text import print_report

    layer_bits = {pattern: value for pattern, _, value in (each.rpartition("=") for each in bits)}
    tuning = None
    if bits or clusters is not None:
        tuning = Tuning(layer_bits.pop("", None), clusters, layer_bits, **training)
    elif any(click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT for name in training):
        raise click.UsageError("fine-tuning needs --bits or --clusters")
    result = quantize(
        model,
        data,
        io=io,
        activations=activations,
        labels=labels,
        pixels=pixels,
        tuning=tuning,
        channels_last=channels_last,
    )
    write_files(output.parent, {output.name: result.model})
    if as_json:
        click.echo(json.dumps({"file": str(output), "bytes": len(result.model), **result.report.as_dict()}, indent=2))
    else:
        print_report(result.report)
        click.echo(f"Wrote {output} ({len(result.model):,} bytes).")
