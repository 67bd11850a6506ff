"""What `validate` and `bench` print."""

from rich.console import Console
from rich.text import Text

from nnbake.boards import BareCore, Hardware
from nnbake.boards.bare import MEMORY_MIB
from nnbake.common.targets import TIME_UNITS
from nnbake.device import Bench, Validation
from nnbake.device.origin import as_words
from nnbake.device.ports import VIRTUAL
from nnbake.device.setting import Setting
from nnbake.report.entries import entries
from nnbake.report.kernels import TEXT_COLUMNS, kernel_notes, kernel_rows
from nnbake.report.terminal import console, print_facts, print_rows
from nnbake.report.verdict import agreement, gaps, headline, what_was_compared


def announce(board: Hardware | None, port: str, to_stderr: bool = False) -> None:
    if isinstance(board, BareCore):
        timed = f"It is timed as an {board.timing.chip}" if board.timing else "It counts instructions, not cycles"
        console(to_stderr).print(f"Using a virtual {board.title}, with {MEMORY_MIB} MiB of RAM and of flash. {timed}.")
    elif board and port == VIRTUAL:
        line = f"Using a virtual {board.title}, an emulated {board.chip}. The port 'auto' selects a real one."
        console(to_stderr).print(line)


def print_validation(result: Validation) -> None:
    """A mismatch is left to `result.check()`."""
    out = console()
    print_setting(out, result.setting)
    if not result.passed:
        return
    out.print(*what_was_compared(result), sep="\n")
    if confusion := result.confusion:
        out.print(f"\nAccuracy {confusion.accuracy:.2%}, balanced {confusion.balanced_accuracy:.2%}")
        out.print(confusion.table(), "")
    if result.errors:
        out.print(f"\n{result.errors}\n")
    for gap in gaps(result):
        out.print(gap)
    style = "bold yellow" if result.unexercised else "bold green"
    out.print(Text.assemble((headline(result), style), f": {agreement(result)}"))


def print_bench(result: Bench) -> None:
    out = console()
    print_setting(out, result.setting)
    if any(result.step_cycles):
        listed = entries(result.compiled.steps, result.step_cycles)
        print_rows(kernel_rows(listed, result.setting.counts), TEXT_COLUMNS)
        timing = f"Kernels were timed in a separate run that stops after each call: {sum(result.step_cycles):,} in all."
        out.print(timing, *kernel_notes(listed), "", sep="\n")
    print_facts(bench_facts(result))


def bench_facts(result: Bench) -> dict[str, str]:
    compiled, image, rows = result.compiled, result.image, _time_facts(result)
    if result.microjoules is not None and result.power:
        rows["Energy"] = f"about {result.microjoules:,.1f} uJ, an estimate ({result.power.source})"
    arena = f"arena {compiled.arena_size:,}" + (f" in {image.layout.arena.name}" if image else "")
    stack = (
        f"stack {result.stack:,}, not measured but the bound for an optimized build"
        if result.peak_stack is None
        else f"peak stack {result.stack:,}"
    )
    rows["RAM"] = f"{result.ram:,} bytes: {arena}, {stack}"
    if image:
        rows["Flash"] = f"{result.flash:,} bytes; {image.flash:,} with the runner"
    else:
        rows["Flash"] = f"about {result.flash:,} bytes, an estimate: your linker's map has the figure"
    if cost := result.front_end:
        figures = f"about {cost.cycles:,} cycles a window, {cost.ram:,} of RAM, {cost.flash:,} of flash"
        rows["Front end"] = f"{figures} more: an estimate, which `nnbake replay` counts"
    return rows


def _time_facts(result: Bench) -> dict[str, str]:
    setting = result.setting
    if result.cycles is None:
        return {"Time": "unknown: the firmware's nnbake_port has no ticks"}
    fewest, most = min(result.run_cycles), max(result.run_cycles)
    if not most:
        return {"Time": "unknown: the firmware's timer did not advance. Start it, or give the port a finer one"}
    spread = f" ({fewest:,} to {most:,} over {len(result.run_cycles)} inputs)" if fewest < most else ""
    per_mac = "" if result.cycles_per_mac is None else f", {result.cycles_per_mac:.2f} a MAC"
    whose = f" on {setting.core}" if setting.caveat else ""
    stream = result.compiled.stream
    what = "Hop" if stream else "Inference"
    rows = {what: f"{result.cycles:,} {setting.counts}{whose}{per_mac}{spread}"}
    if stream and stream.hop > 1:
        rows["Push"] = f"the longest of a hop's {stream.hop:,} pushes takes {result.longest_push:,} {setting.counts}"
    if result.milliseconds is not None:
        rows["Time"] = f"{result.milliseconds:,.3f} ms" + (", modelled" if setting.virtual else "")
        if setting.counts in TIME_UNITS and setting.clock_hz:
            rows["Cycles"] = f"about {result.milliseconds * setting.clock_hz / 1000:,.0f}, from the time and the clock"
    elif setting.virtual:
        rows["Time"] = "unknown: this core has no timing model, so instructions are counted"
    else:
        rows["Time"] = "unknown: the firmware's nnbake_port gives no ticks_per_second"
    return rows


def print_setting(out: Console, setting: Setting) -> None:
    if setting.generated_with:
        out.print(f"{setting.model} in the firmware on {setting.port}, from {as_words(setting.generated_with)}")
    else:
        out.print(f"{setting.model} on {setting.board} ({setting.port}), build {setting.build_id}")
    clock = f" at {setting.clock_hz / 1e6:g} MHz" if setting.clock_hz else ", clock not reported"
    caches = f"; caches: {', '.join(setting.caches) or 'none'}" if setting.board or setting.caches else ""
    speed = "" if setting.counts == "instructions" else clock + caches
    out.print(f"{setting.chip}{speed}; {setting.compiler}")
    if setting.caveat:
        out.print(setting.caveat)
    for note in setting.notes:
        out.print(f"Note: {note}")
