"""A model's C, linked with a small harness and run on the virtual Cortex-M4 or Cortex-M7.

Code for the Cortex-M3 is compiled without the DSP extension or an FPU, and is timed by the Cortex-M4's rules.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnbake import reference
from nnbake.build.toolchain import CORE_FLAGS, ZIG_FLAGS, Toolchain
from nnbake.common.errors import CheckFailed
from nnbake.common.files import write_files
from nnbake.compiler import Compiled
from nnbake.tflite import read_model
from nnbake.virtual import BareMachine

_HERE = Path(__file__).resolve().parent
_CLOCK = 0x6000_0000  # where the harness reads the cycle count
_TIMED_AS = {"cortex-m3": "cortex-m4"}
_ZIG = (sys.executable, "-m", "ziglang", "cc", "-fomit-frame-pointer", "-fno-unwind-tables", "-fshort-enums")


@dataclass(frozen=True)
class Figures:
    cycles: int
    ram: int  # arena and stack
    flash: int  # with the harness, and the library routines that the code calls


@dataclass(frozen=True)
class Program:
    compiled: Compiled
    elf: Path
    machine: BareMachine

    def measure(self) -> Figures:
        """Run once from cold caches. A figure for wrong results would be worthless, so they are checked."""
        inputs = self.write_inputs()
        call = self.machine.call("run")
        places = zip(self._addresses("output_offsets"), self.compiled.outputs, strict=True)
        outputs = [bytes(self.machine.core.cpu.mem_read(address, tensor.nbytes)) for address, tensor in places]
        (expected,) = reference.run_reference(self.compiled.model, [inputs])
        if mismatch := reference.Comparison(self.compiled.exact).outputs(outputs, expected):
            raise CheckFailed(str(mismatch))
        return Figures(call.cycles, self.compiled.arena_size + call.stack, self.machine.flash)

    def write_inputs(self) -> list[np.ndarray]:
        (inputs,) = reference.sample_inputs(read_model(self.compiled.model).graph, 1)
        for address, values in zip(self._addresses("input_offsets"), inputs, strict=True):
            self.machine.core.cpu.mem_write(address, values.tobytes())
        return inputs

    def _addresses(self, table: str) -> list[int]:
        arena, _ = self.machine.symbol("arena")
        return [arena + int(offset) for offset in np.frombuffer(self.machine.peek(table), "<u4")]


@contextmanager
def built(compiled: Compiled, core: str, *flags: str, zig: bool = False, preloads: bool = True) -> Iterator[Program]:
    """The flags follow -O2. GCC links what Zig's Clang compiles too, so that both call newlib's memmove and memset."""
    gcc = Toolchain("gcc", ("arm-none-eabi-gcc", *CORE_FLAGS[core]), ("-nostartfiles", "-Wl,--gc-sections"))
    compiler = Toolchain("zig", (*_ZIG, *ZIG_FLAGS[core]), ()) if zig else gcc
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, compiled.files)
        objects = {source: folder / f"{source.stem}.o" for source in (folder / "net.c", _HERE / "harness.c")}
        for source, output in objects.items():
            compiler.compile(
                source, output, ["-O2", "-g", "-ffunction-sections", "-fdata-sections", f"-I{folder}", *flags]
            )
        gcc.link(list(objects.values()), folder / "net.elf", _HERE / "harness.ld")
        machine = BareMachine(folder / "net.elf", _TIMED_AS.get(core, core), preloads=preloads)
        machine.call("start")
        yield Program(compiled, folder / "net.elf", machine)


def step_cycles(compiled: Compiled, core: str, preloads: bool = True) -> list[int]:
    """Each step's count takes in a few cycles of the observer for each call, and any move that comes before it."""
    flags = ("-DNNBAKE_OBSERVE", f"-DSTEPS={len(compiled.steps)}", f"-DCLOCK={_CLOCK}")
    with built(compiled, core, *flags, preloads=preloads) as program:
        machine = program.machine
        machine.core.cpu.mmio_map(_CLOCK, 0x1000, lambda *_: machine.core.state.cycles, None, None, None)
        program.write_inputs()
        machine.call("run_steps")
        return [int(cycles) for cycles in np.frombuffer(machine.peek("step_cycles"), "<u4")]
