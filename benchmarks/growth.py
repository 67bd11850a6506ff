"""CPU seconds of `generate` and `analyze` on networks of several shapes, as they grow."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from nnbake.tflite import write_model
from synthetic.large import SHAPES


def cpu_seconds(*words: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "nnbake", *words], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@click.command(help=__doc__)
@click.option("--layers", "sizes", multiple=True, default=(100, 500, 2000), show_default=True)
def main(sizes: list[int]) -> None:
    click.echo(f"{'generate / analyze':20}" + "".join(f"{layers:>16,}" for layers in sizes))
    with tempfile.TemporaryDirectory() as name:
        model = Path(name, "net.tflite")
        for shape in SHAPES:
            cells = []
            for layers in sizes:
                model.write_bytes(write_model(shape(layers)))
                cells.append(f"{cpu_seconds('generate', model, '-o', name):.1f} / {cpu_seconds('analyze', model):.1f}")
            click.echo(f"{shape.__name__:20}" + "".join(f"{cell:>16}" for cell in cells))


if __name__ == "__main__":
    main()
