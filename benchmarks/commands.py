"""Wall and CPU seconds of each command through each interface. The boards are virtual; `fetch` is left out."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click
import psutil

from command_inputs import SIZES, Size, write_inputs, write_keras_model
from nnbake.common import paths

Jobs = Iterator[tuple[str, Callable[[], object]]]
SHARED_MODELS = Path(__file__).resolve().parents[2] / "shared" / "models"


def run(line: str) -> None:
    done = subprocess.run(shlex.split(line), capture_output=True, text=True, check=False)
    if done.returncode:
        raise click.ClickException(f"{line} failed:\n{done.stdout}{done.stderr}")


def lines(*commands: str) -> Jobs:
    return ((line, partial(run, line)) for line in commands)


def command_line(size: Size) -> Jobs:
    return lines(
        "nnbake boards",
        "nnbake analyze net.tflite --board cloudjam",
        "nnbake analyze net.tflite --report net.html",
        "nnbake analyze sensor.tflite --data samples.csv",
        "nnbake generate net.tflite -o c",
        "nnbake sources net.tflite --board cloudjam -o firmware",
        "nnbake flash net.tflite --board cloudjam --port virtual",
        "nnbake validate net.tflite --board cloudjam",
        "nnbake validate sensor.tflite --board cloudjam --data samples.csv",
        "nnbake bench net.tflite --board cloudjam",
        "nnbake replay har_best.tflite walk.csv --board cloudjam",
        "nnbake cage --board cloudjam --data frames",
        f"nnbake scenes -o scenes --count {size.frames}",
    )


def scons(size: Size) -> Jobs:
    yield from lines("scons model=net.tflite")
    yield "scons, with nothing to do", partial(run, "scons model=net.tflite")
    yield from lines(*(f"scons {target} model=net.tflite port=virtual" for target in ("flash", "validate", "bench")))


def pytest_plugin(size: Size) -> Jobs:
    return lines("pytest test_board.py -k validate", "pytest test_board.py -k bench")


def python_api(size: Size) -> Jobs:
    from nnbake.data.samples import read_for_model
    from nnbake.device import bench, deploy, validate
    from nnbake.generation import generate
    from nnbake.report.analysis import analyze
    from nnbake.tflite import read_model

    def run_samples() -> None:
        with deploy(["sensor.tflite"], "cloudjam") as device:
            for sample in read_for_model(Path("samples.csv"), read_model(Path("sensor.tflite")).graph).inputs[0]:
                device.models["sensor"].run(sample)

    yield "analyze()", partial(analyze, Path("net.tflite"))
    yield "generate()", partial(generate, "net.tflite", "c")
    yield "validate()", partial(validate, "net.tflite", "cloudjam")
    yield "bench()", partial(bench, "net.tflite", "cloudjam")
    yield "deploy(), and run() on samples.csv", run_samples


def page(size: Size) -> Jobs:
    import requests

    from nnbake.runner import file_digest

    def post(action: str, uploads: list[Path], **form: str) -> None:
        files = [("files", (path.as_posix(), path.read_bytes())) for path in uploads]
        answer = session.post(address + action, form, files=files).json()
        while answer["busy"]:
            answer = session.post(address + "step").json()
        if answer["error"]:
            raise click.ClickException(f"/{action}: {answer['error']}")

    def connect(model: str) -> Callable[[], None]:
        return partial(post, "connect", [], board="cloudjam", port="virtual", models=file_digest(Path(model)))

    with _served("net.tflite sensor.tflite") as address, requests.Session() as session:
        session.trust_env = False  # no proxy
        yield "GET /", partial(session.get, address)
        yield "POST /connect net.tflite", connect("net.tflite")
        connect("har_best.tflite")()
        yield "POST /send walk.csv", partial(post, "send", [Path("walk.csv")], kind="recording")
        connect("sensor.tflite")()
        yield "POST /send samples.csv", partial(post, "send", [Path("samples.csv")], kind="samples")
        connect("ucagenet.tflite")()
        yield "POST /send pictures", partial(post, "send", [*Path("pictures").rglob("*.jpg")], kind="pictures")
        yield "GET /results.csv", partial(session.get, address + "results.csv")


@contextmanager
def _served(models: str) -> Iterator[str]:
    with subprocess.Popen(f"nnbake gui {models} --no-browser".split(), stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield next(word for word in server.stdout.readline().split() if word.startswith("http:"))
        finally:
            server.terminate()


def training(size: Size) -> Jobs:
    write_keras_model(Path(), size)
    return lines(
        "nnbake quantize lstm.keras --data windows.npy -o lstm.tflite",
        "nnbake train pace.toml --data recordings -o out",
        "nnbake evaluate pace.toml --data recordings --model out/pace.tflite",
        "nnbake tune pace.toml --data recordings --board cloudjam --trials 1",
        "nnbake compare pace.toml --data recordings --seeds 1 --decimate 2",
        "nnbake export ucagenet --data pictures -o arrays",
    )


INTERFACES = {
    "cli": (command_line, "nnbake"),
    "scons": (scons, "SCons"),
    "pytest": (pytest_plugin, "pytest"),
    "python": (python_api, "nnbake"),
    "page": (page, "flask"),
    "training": (training, "tensorflow"),
}


def goals(scratch: Path) -> Iterator[tuple[str, float, Callable[[], object]]]:
    """Each with the wall seconds that it should stay under."""
    rnn = shlex.quote(str(paths.MODELS / "har_rnn.tflite"))
    yield "nnbake --help", 0.2, partial(run, "nnbake --help")
    yield "validate har_rnn, with empty caches", 15, partial(run, f"nnbake validate {rnn} --board cloudjam")
    for model in sorted(SHARED_MODELS.glob("*.tflite")) or sorted(paths.MODELS.glob("*.tflite")):
        yield f"generate {model.stem}", 1, partial(run, f"nnbake generate {shlex.quote(str(model))} -o c")
    build = f"scons -f {shlex.quote(str(Path(__file__).resolve().parents[1] / 'SConstruct'))}"
    (scratch / "models").symlink_to(paths.MODELS)
    run(build)
    yield "scons, with nothing to do", 1, partial(run, build)


def timed(job: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), _cpu_seconds()
    job()
    return time.perf_counter() - wall, _cpu_seconds() - cpu


def _cpu_seconds() -> float:
    """Of this process and all that it has started, running or ended."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


@click.command(help=f"{__doc__}\n\nEach PART is one of goals, {', '.join(INTERFACES)}. The default is all.")
@click.argument("parts", nargs=-1, type=click.Choice(["goals", *INTERFACES]), metavar="[PART]...")
def main(parts: tuple[str, ...]) -> None:
    parts = parts or ("goals", *INTERFACES)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        scratch = Path(folder)
        paths.CACHE = scratch / "nnbake"
        os.environ.update(XDG_CACHE_HOME=folder, TMPDIR=folder)  # where Linux keeps the builds and the templates
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        if "goals" in parts:
            click.echo(f"{'goals':<74}{'wall':>7}{'CPU':>7}{'goal':>7}")
            for name, goal, job in goals(scratch):
                wall, cpu = timed(job)
                click.echo(f"  {name:<72}{wall:7.2f}{cpu:7.2f}{goal:7}{'  MISSED' * (wall >= goal)}")
        for part in filter(INTERFACES.__contains__, parts):
            _time_interface(part, scratch)


def _time_interface(part: str, scratch: Path) -> None:
    jobs, module = INTERFACES[part]
    if not find_spec(module):
        click.echo(f"\n{part}: skipped, as it needs {module}")
        return
    columns = []
    for name, size in SIZES.items():
        if not (scratch / name).exists():
            write_inputs(scratch / name, size)
        with chdir(scratch / name):
            columns.append([(label, timed(job)) for label, job in jobs(size)])
    click.echo(f"\n{part:<70}" + "".join(f"{name + ' wall':>11}{'CPU':>7}" for name in SIZES))
    for row in zip(*columns, strict=True):
        click.echo(f"  {row[-1][0]:<68}" + "".join(f"{wall:11.2f}{cpu:7.2f}" for _, (wall, cpu) in row))


if __name__ == "__main__":
    main()
