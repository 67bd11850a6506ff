"""Wall seconds, CPU seconds and peak memory of each command through each interface, on virtual boards.

Each job runs once on inputs of the usual size, and once on ten times that. A model's name says what grows in it.
The caches start empty and later jobs reuse earlier builds, so name one part to see its cost from cold.
It needs the dev extra.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import click

from command_inputs import write_inputs
from command_meter import HEADINGS, measure
from command_models import write_keras_models, write_onnx_models, write_tflite_models
from nnbake.common import paths
from synthetic.large import SHAPES

Jobs = Iterator[tuple[str, Callable[[], object]]]
SHARED_MODELS = Path(__file__).resolve().parents[2] / "shared" / "models"
SCALES = {"usual": 1, "tenfold": 10}
LABEL_WIDTH = 86

# Each of these is validated through every interface, so that the interfaces can be compared.
ON_A_BOARD: list[tuple[str, dict[str, str]]] = [
    ("layers.tflite", {"board": "cloudjam"}),
    ("layers.tflite", {"board": "nucleo_h743"}),
    ("layers.tflite", {"core": "cortex-m0", "ram": "4k", "flash": "1M"}),
    ("float_layers.tflite", {"core": "cortex-m7"}),
    ("conv_steps.tflite", {"board": "cloudjam", "hop": "4"}),
    ("weights.h", {"board": "cloudjam"}),
    ("lstm_steps.onnx", {"board": "cloudjam"}),
]


def run(line: str) -> None:
    done = subprocess.run(shlex.split(line), capture_output=True, text=True, check=False)
    if done.returncode:
        raise click.ClickException(f"{line} failed:\n{done.stdout}{done.stderr}")


def lines(*commands: str) -> Jobs:
    return ((line, partial(run, line)) for line in commands)


def spelt(options: dict[str, str], form: str = "--{} {}") -> str:
    return " ".join(form.format(*option) for option in options.items())


def command_line(scale: int) -> Jobs:
    return lines(
        "nnbake boards",
        "nnbake analyze layers.tflite --board cloudjam",
        "nnbake analyze layers.tflite --core cortex-m7 --report net.html",
        "nnbake analyze conv_steps.tflite --hop 4",
        "nnbake analyze sensor.tflite --data test_set.csv",
        "nnbake generate layers.tflite -o c --runner --self-test",
        "nnbake generate layers.tflite -o c --core cortex-m0 --ram 4k --flash 1M",
        "nnbake generate float_layers.tflite -o c",
        "nnbake generate lstm_steps.tflite -o c --hop 4",
        "nnbake sources layers.tflite --board cloudjam -o firmware",
        "nnbake flash layers.tflite --board cloudjam --port virtual",
        *(f"nnbake validate {model} {spelt(options)}" for model, options in ON_A_BOARD),
        "nnbake validate sensor.tflite --board cloudjam --data samples.csv",
        "nnbake bench layers.tflite --board cloudjam",
        "nnbake bench lstm_steps.tflite --board nucleo_h743",
        "nnbake replay har_best.tflite walk.csv --board cloudjam",
        "nnbake cage --board cloudjam --data frames",
        f"nnbake scenes -o scenes --count {scale}",
    )


def importing(scale: int) -> Jobs:
    names = ("layers", "weights", "gru_steps", "lstm_steps")
    return lines(
        "nnbake convert weights.h -o net.tflite",
        *(f"nnbake convert {name}.onnx -o net.tflite" for name in (*names, "attention_layers")),
        *(f"nnbake quantize {name}.onnx --data {name}.npy -o int8_{name}.tflite" for name in (*names, "samples")),
        "nnbake generate gru_steps.onnx -o c",
        "nnbake generate int8_gru_steps.tflite -o c",
        "nnbake analyze int8_gru_steps.tflite",
    )


def growth(scale: int) -> Jobs:
    """These networks have 100 layers at the usual size."""
    yield from lines(*(f"nnbake generate {shape.__name__}.tflite -o c" for shape in SHAPES))
    yield from lines("nnbake analyze varied_chain.tflite")


def scons(scale: int) -> Jobs:
    yield from lines("scons model=layers.tflite", "scons model=layers.tflite core=cortex-m4 runner=1")
    yield "scons, with nothing to do", partial(run, "scons model=layers.tflite")
    yield from lines(*(f"scons {target} model=layers.tflite port=virtual" for target in ("flash", "bench")))
    yield from lines(*(f"scons validate model={model} {spelt(options, '{}={}')}" for model, options in ON_A_BOARD))


def pytest_plugin(scale: int) -> Jobs:
    yield from lines("env MODEL=layers.tflite pytest -k bench")
    yield from lines(*(f"env MODEL={model} pytest -k validate {spelt(options)}" for model, options in ON_A_BOARD))


def python_api(scale: int) -> Jobs:
    import numpy as np

    from nnbake.data.samples import read_for_model
    from nnbake.device import bench, deploy, validate
    from nnbake.generation import generate
    from nnbake.importers.conversion import convert
    from nnbake.quantize import quantize
    from nnbake.report.analysis import analyze
    from nnbake.tflite import read_model

    def run_samples() -> None:
        with deploy(["sensor.tflite"], "cloudjam") as device:
            for sample in read_for_model(Path("samples.csv"), read_model(Path("sensor.tflite")).graph).inputs[0]:
                device.models["sensor"].run(sample)

    yield "analyze(layers.tflite)", partial(analyze, Path("layers.tflite"))
    yield "generate(layers.tflite, runner=True)", partial(generate, "layers.tflite", "c", runner=True)
    yield "convert(layers.onnx)", partial(convert, "layers.onnx", "net.tflite")
    yield "quantize(weights.onnx)", partial(quantize, "weights.onnx", np.load("weights.npy"))
    for model, options in ON_A_BOARD:
        yield f"validate({model}, {spelt(options, '{}={}')})", partial(validate, model, **options)
    yield "bench(layers.tflite)", partial(bench, "layers.tflite", "cloudjam")
    yield "deploy(), and run() on samples.csv", run_samples


def page(scale: int) -> Jobs:
    import requests

    from nnbake.runner import file_digest

    def post(action: str, uploads: list[Path], **form: str) -> None:
        files = [("files", (path.as_posix(), path.read_bytes())) for path in uploads]
        answer = session.post(address + action, form, files=files).json()
        while answer["busy"]:
            answer = session.post(address + "step").json()
        if answer["error"]:
            raise click.ClickException(f"/{action}: {answer['error']}")

    def connect(model: str, board: str = "cloudjam", core: str = "", ram: str = "", flash: str = "") -> None:
        limits = {"ram_limit": ram, "flash_limit": flash}
        post("connect", [], board=core or board, port="virtual", models=file_digest(Path(model)), **limits)

    offered = [(model, options) for model, options in ON_A_BOARD if "hop" not in options]  # The page has no hop.
    with _served(["sensor.tflite", *dict(offered)]) as address, requests.Session() as session:
        session.trust_env = False  # no proxy
        yield "GET /", partial(session.get, address)
        yield (
            "POST /models layers.onnx",
            partial(post, "models", [Path("layers.onnx")], board="cloudjam", port="virtual"),
        )
        for model, options in offered:
            yield f"POST /connect {model} {spelt(options, '{}={}')}", partial(connect, model, **options)
        connect("har_best.tflite")
        yield "POST /send walk.csv", partial(post, "send", [Path("walk.csv")], kind="recording")
        connect("sensor.tflite")
        yield "POST /send samples.csv", partial(post, "send", [Path("samples.csv")], kind="samples")
        connect("ucagenet.tflite")
        yield "POST /send pictures", partial(post, "send", [*Path("pictures").rglob("*.jpg")], kind="pictures")
        yield "GET /results.csv", partial(session.get, address + "results.csv")


@contextmanager
def _served(models: list[str]) -> Iterator[str]:
    with subprocess.Popen(["nnbake", "gui", *models, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield next(word for word in server.stdout.readline().split() if word.startswith("http:"))
        finally:
            server.terminate()


def training(scale: int) -> Jobs:
    write_keras_models(Path(), scale)
    return lines(
        "nnbake convert layers.keras -o net.tflite",
        "nnbake validate layers.keras --core cortex-m4",
        "nnbake quantize gru_steps.keras --data gru_steps.keras.npy -o net.tflite",
        "nnbake init --data recordings --rate 25 -o recordings.toml",
        "nnbake init --data pictures -o pictures.toml",
        "nnbake train pace.toml --data recordings -o out",
        "nnbake evaluate pace.toml --data recordings --model out/pace.tflite",
        "nnbake tune pace.toml --data recordings --board cloudjam --trials 1",
        "nnbake compare pace.toml --data recordings --seeds 1 --decimate 2",
        "nnbake export ucagenet --data pictures -o arrays",
    )


PARTS = {
    "cli": command_line,
    "importing": importing,
    "growth": growth,
    "scons": scons,
    "pytest": pytest_plugin,
    "python": python_api,
    "page": page,
    "training": training,
}


def goals() -> Iterator[tuple[str, float, Callable[[], object]]]:
    """Each comes with the wall seconds that it should stay under."""
    rnn = shlex.quote(str(paths.MODELS / "har_rnn.tflite"))
    yield "nnbake --help", 0.2, partial(run, "nnbake --help")
    yield "validate har_rnn, with empty caches", 15, partial(run, f"nnbake validate {rnn} --board cloudjam")
    for model in sorted(SHARED_MODELS.glob("*.tflite")) or sorted(paths.MODELS.glob("*.tflite")):
        for core in ("cortex-m4", "cortex-m7", "cortex-m3"):
            generate = partial(run, f"nnbake generate {shlex.quote(str(model))} --core {core} -o c")
            generate()  # Jinja compiles each template once on a computer.
            yield f"generate {model.stem} --core {core}", 1, generate
    quantize = "nnbake quantize weights.onnx --data weights.npy -o net.tflite"
    yield "quantize 1 MB of ONNX on 200 samples", 3, partial(run, quantize)
    Path("models").symlink_to(paths.MODELS)
    run("scons")
    yield "scons, with nothing to do", 1, partial(run, "scons")


@click.command(help=f"{__doc__}\n\nEach PART is one of goals, {', '.join(PARTS)}. The default is all.")
@click.argument("parts", nargs=-1, type=click.Choice(["goals", *PARTS]), metavar="[PART]...")
@click.option("-k", "words", default="", metavar="TEXT", help="Run only the jobs whose labels have this text.")
def main(parts: tuple[str, ...], words: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        paths.CACHE = scratch / "nnbake"
        os.environ.update(XDG_CACHE_HOME=folder, TMPDIR=folder)  # where Linux keeps the builds and the templates
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for part in parts or ("goals", *PARTS):
            if part == "goals":
                _time_goals(scratch, words)
            else:
                _time_part(part, scratch, words)


def _time_goals(scratch: Path, words: str) -> None:
    click.echo(f"\n{'goals':<{LABEL_WIDTH}}{HEADINGS}{'goal':>7}")
    with chdir(_inputs(scratch, "usual")):
        for label, goal, job in (each for each in goals() if words in each[0]):
            cost = measure(job)
            click.echo(f"{label:<{LABEL_WIDTH}}{cost}{goal:7}{'  MISSED' if cost.wall >= goal else ''}")


def _time_part(part: str, scratch: Path, words: str) -> None:
    columns = []
    for size, scale in SCALES.items():
        with chdir(_inputs(scratch, size)):
            columns.append([(label, measure(job)) for label, job in PARTS[part](scale) if words in label])
    click.echo(f"\n{f'{part}: ' + ', then '.join(SCALES):<{LABEL_WIDTH}}{HEADINGS * len(SCALES)}")
    for row in zip(*columns, strict=True):
        click.echo(f"{row[-1][0]:<{LABEL_WIDTH}}" + "".join(str(cost) for _, cost in row))


def _inputs(scratch: Path, size: str) -> Path:
    folder = scratch / size
    if not folder.exists():
        for write in (write_inputs, write_tflite_models, write_onnx_models):
            write(folder, SCALES[size])
    return folder


if __name__ == "__main__":
    main()
