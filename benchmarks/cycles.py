"""Modelled cycles, RAM and flash of generated code on a Cortex-M4 with STM32L4 flash. See docs/speed.md."""

import json
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import click
import numpy as np

from nnbake import reference
from nnbake.build.toolchain import find_toolchain
from nnbake.cli import _options
from nnbake.common.files import write_files
from nnbake.compiler import Compiled, Options, compile_model
from nnbake.tflite import read_model, write_model
from nnbake.virtual import BareMachine
from synthetic import FAMILIES, random_network

HERE = Path(__file__).resolve().parent
BASELINE = HERE / "baseline.json"
TOLERANCE = 1.02
CLOCK = 0x6000_0000  # where the harness reads the cycle count


@dataclass(frozen=True)
class Figures:
    cycles: int
    ram: int  # arena and stack
    flash: int


def build(compiled: Compiled, *flags: str) -> BareMachine:
    toolchain = find_toolchain("cortex-m4")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, compiled.files)
        objects = []
        for source in (folder / "net.c", HERE / "harness.c"):
            objects.append(folder / f"{source.stem}.o")
            toolchain.compile(source, objects[-1], ["-O2", "-ffunction-sections", f"-I{folder}", *flags])
        toolchain.link(objects, folder / "net.elf", HERE / "harness.ld")
        machine = BareMachine(folder / "net.elf")
    machine.call("start")
    return machine


def addresses(machine: BareMachine, table: str) -> list[int]:
    return [machine.symbol("arena")[0] + int(offset) for offset in np.frombuffer(machine.peek(table), "<u4")]


def write_inputs(machine: BareMachine, inputs: list[np.ndarray]) -> None:
    for address, values in zip(addresses(machine, "input_offsets"), inputs, strict=True):
        machine.core.cpu.mem_write(address, values.tobytes())


def measure(compiled: Compiled, inputs: list[np.ndarray]) -> Figures:
    """One run from cold caches. A figure for wrong results would be worthless, so they are checked."""
    machine = build(compiled)
    write_inputs(machine, inputs)
    call = machine.call("run")
    places = zip(addresses(machine, "output_offsets"), compiled.outputs, strict=True)
    outputs = [bytes(machine.core.cpu.mem_read(address, tensor.nbytes)) for address, tensor in places]
    if mismatch := reference.output_mismatch(outputs, reference.run_reference(compiled.model, [inputs])[0]):
        raise click.ClickException(str(mismatch))
    return Figures(call.cycles, compiled.arena_size + call.stack, machine.flash)


def print_steps(compiled: Compiled, inputs: list[np.ndarray]) -> None:
    machine = build(compiled, "-DNNBAKE_OBSERVE", f"-DSTEPS={len(compiled.steps)}", f"-DCLOCK={CLOCK}")
    machine.core.cpu.mmio_map(CLOCK, 0x1000, lambda *_: machine.core.state.cycles, None, None, None)
    write_inputs(machine, inputs)
    machine.call("run_steps")
    for step, cycles in zip(compiled.steps, np.frombuffer(machine.peek("step_cycles"), "<u4"), strict=True):
        layer = f"{step.group:3} {step.label[:24]:24} {'x'.join(map(str, step.shape)):14}"
        per_mac = f"{cycles / step.macs:6.2f} a MAC" if step.macs else ""
        click.echo(f"  {layer} {cycles:>11,} cycles, {step.cycles / cycles:4.2f} of that estimated {per_mac}")


@click.command(help=__doc__)
@click.argument("models", nargs=-1, type=_options.FILE)
@click.option("--synthetic", default=0, metavar="N", help="Measure the first N seeded synthetic networks.")
@click.option("--steps", is_flag=True, help="Also list each step, beside the cost model's estimate.")
@click.option("--check", is_flag=True, help="Fail if a model takes 2% more cycles than in baseline.json.")
@click.option("--record", is_flag=True, help="Write the figures to baseline.json.")
@_options.optimize
def main(models: tuple[Path, ...], synthetic: int, steps: bool, check: bool, record: bool, optimize: str) -> None:
    paths = models or ([] if synthetic else sorted((HERE.parent / "models").glob("*.tflite")))
    sources = {path.stem: path.read_bytes() for path in paths}
    for seed in range(synthetic):
        sources[f"{list(FAMILIES)[seed % len(FAMILIES)]}_{seed}"] = write_model(random_network(seed))

    results = {}
    for name, source in sources.items():
        compiled = compile_model(source, Options(optimize=optimize))
        (inputs,) = reference.sample_inputs(read_model(source).graph, 1)
        results[name] = figures = measure(compiled, inputs)
        click.echo(
            f"{name:28} {figures.cycles:>11,} cycles {figures.cycles / max(compiled.macs, 1):6.2f} a MAC "
            f"{figures.ram:>8,} RAM {figures.flash:>8,} flash"
        )
        if steps:
            print_steps(compiled, inputs)

    if record:
        write_files(HERE, {BASELINE.name: json.dumps({k: asdict(v) for k, v in results.items()}, indent=1) + "\n"})
    if check:
        baseline = json.loads(BASELINE.read_text())
        slower = [name for name, now in results.items() if now.cycles > TOLERANCE * baseline[name]["cycles"]]
        if slower:
            sys.exit(f"more than 2% slower than {BASELINE.name}: {', '.join(slower)}")


if __name__ == "__main__":
    main()
