"""The runner inside firmware that nnbake did not write, on cores for which it has no board."""

import shutil
import sys

import pytest

from nnbake.common import paths
from nnbake.device import bench, validate
from nnbake.generation import generate
from support.own_firmware import FIRMWARES, STRICT, build, on_a_port
from support.small_models import save_small_cnn

LINK = f"-T '{FIRMWARES}/in_ram.ld'"
ARM = f"arm-none-eabi-gcc {STRICT} -O2 -I. *.c '{FIRMWARES}/on_mps2.c' -nostartfiles {LINK} -o firmware"
RISCV = (
    f"clang --target=riscv32 -march=rv32imac -mno-relax -ffreestanding {STRICT} -O2 -I. -I'{paths.FIRMWARE}/libc' "
    f"-c *.c '{FIRMWARES}/on_riscv.c' '{paths.FIRMWARE}/libc/string.c' && "
    f"'{sys.executable}' -m ziglang ld.lld --defsym=origin=0x80000000 {LINK} *.o -o firmware"
)

MACHINES = {  # by core: how to build, how to run, and what the timer counts
    "cortex-m3": (f"{ARM} -mcpu=cortex-m3 -Wl,--defsym=origin=0", "qemu-system-arm -M mps2-an385", "cycles"),
    "cortex-m33": (f"{ARM} -mcpu=cortex-m33 -Wl,--defsym=origin=0x10000000", "qemu-system-arm -M mps2-an505", "cycles"),
    "riscv32": (RISCV, "qemu-system-riscv32 -M virt -bios none", "ticks"),
}


@pytest.mark.parametrize("core", MACHINES)
def test_a_model_is_exact_and_the_firmware_names_its_core_clock_and_compiler(core, tmp_path):
    command, machine, counts = MACHINES[core]
    if not shutil.which(machine.split()[0]):
        pytest.skip(f"needs {machine.split()[0]}")
    model = save_small_cnn(tmp_path / "cnn.tflite")
    generate(model, tmp_path, core=core, runner=True)
    build(command, tmp_path)
    qemu = [*machine.split(), "-display", "none", "-monitor", "none", "-chardev", "stdio,id=line,signal=off"]
    with on_a_port(*qemu, "-serial", "chardev:line", "-kernel", tmp_path / "firmware") as port:
        result, timed = validate(model, port=port, runs=5), bench(model, port=port)
    assert result.exact
    assert result.compared_steps == len(timed.step_cycles) == 2
    setting = timed.setting
    assert (setting.core, setting.counts, setting.notes) == (core, counts, ())
    assert setting.compiler.split()[0] in command.split()[0]
    assert setting.clock_hz in (25_000_000, 20_000_000, 160_000_000)
    assert timed.milliseconds > 0
