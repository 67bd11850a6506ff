"""What `analyze` prints."""

from collections.abc import Sequence

from nnbake.ir import Tensor
from nnbake.report.analysis import Analysis
from nnbake.report.entries import counted, entries, spans
from nnbake.report.kernels import TEXT_COLUMNS, kernel_notes, kernel_rows
from nnbake.report.metrics import Metrics
from nnbake.report.terminal import console, duration, print_facts, print_rows
from nnbake.report.trade import Point, trade_note, trade_rows


def print_analysis(name: str, analysis: Analysis, trade: Sequence[Point], metrics: Metrics | None = None) -> None:
    """Why a model does not fit is left to `analysis.check()`."""
    out, steps = console(), analysis.compiled.steps
    aim = f"planned for {analysis.options.optimize} on {analysis.options.target.core}"
    out.print(f"{name}: {counted(analysis.layer_count, 'layer')} in {counted(len(steps), 'kernel')}, {aim}")
    print_facts(interface_facts(analysis))
    print_rows(kernel_rows(entries(steps), "cycles*", memory=True, front_end=analysis.front_end), TEXT_COLUMNS)
    out.print(
        f"* Modelled: {analysis.cycles_are}. `nnbake bench` counts them on a board.",
        *table_notes(analysis),
        "",
        sep="\n",
    )
    print_facts(cost_facts(analysis))
    for note in analysis.compiled.notes:
        out.print(f"Note: {note}")
    if trade:
        print_rows(trade_rows(trade, "cycles*"))
        out.print(trade_note(analysis))
    if metrics:
        out.print("", metrics.summary, *(confusion.table() for confusion in metrics.confusions.values()), sep="\n")


def interface_facts(analysis: Analysis) -> dict[str, str]:
    compiled = analysis.compiled
    facts = {
        f"{end} {number}": _described(tensor)
        for end, tensors in (("Input", compiled.inputs), ("Output", compiled.outputs))
        for number, tensor in enumerate(tensors)
    }
    if stream := compiled.stream:
        facts["Stream"] = (
            f"{stream.rows:,} rows of {stream.row_bytes:,} bytes, and the figures are for a hop of {stream.hop:,}"
        )
    if compiled.stateful or compiled.clears_state:
        facts["State"] = "kept from run to run" if compiled.stateful else "cleared at the start of each run"
    return facts


def table_notes(analysis: Analysis) -> list[str]:
    notes = kernel_notes(entries(analysis.compiled.steps))
    if analysis.free_layers:
        notes.append(f"Layers that need no kernel, being views, constants or unused: {spans(analysis.free_layers)}.")
    return notes


def cost_facts(analysis: Analysis) -> dict[str, str]:
    compiled, own, board, room = analysis.compiled, analysis.front_end, analysis.board, analysis.options.target
    per_mac = f", {compiled.cycles / compiled.macs:.2f} cycles a MAC" if compiled.macs else ""
    facts = {
        "MACs": f"{compiled.macs:,}{per_mac}",
        "Cycles": f"about {analysis.cycles:,}"
        + (f": network {compiled.cycles:,}, front end {own.cycles:,}" if own else ""),
        "RAM": f"{analysis.ram:,} bytes"
        + (f": arena {compiled.arena_size:,}, front end {own.ram:,}" if own else "")
        + f"; {analysis.ram_with_stack:,} with an allowance for the stack",
        "Flash": f"about {analysis.flash:,} bytes"
        + (f": network {compiled.flash:,}, front end {own.flash:,}" if own else ""),
    }
    if compiled.stream:
        facts["Cycles"] += f" for a hop; the longest push takes about {compiled.longest_push:,}"
    if analysis.better_hops:
        hops = (f"{hop:,} takes about {cycles:,} cycles" for hop, cycles in analysis.better_hops.items())
        facts["Better"] = f"a hop of {', and one of '.join(hops)}, as more layers reuse their rows"
    bounds = []
    if board and analysis.milliseconds is not None:
        facts["Time"] = f"about {duration(analysis.milliseconds)} at {board.clock_mhz} MHz{core_caveat(analysis)}"
        beside = "its firmware and the front end" if own else "its firmware"
        bounds.append(
            f"{board.name}: beside {beside}, it has {room.ram:,} bytes for the arena and {room.flash:,} of flash"
        )
    if analysis.limited:
        limits = {"RAM": analysis.options.ram, "flash": analysis.options.flash}
        given = " and ".join(f"{size:,} bytes of {kind}" for kind, size in limits.items() if size is not None)
        bounds.append(f"the limits given: {given}")
    if bounds:
        facts["Too large" if analysis.misfit else "Fits"] = "; ".join(bounds)
    if analysis.quantized:
        facts["In int8"] = _savings(analysis, analysis.quantized)
    return facts


def _savings(analysis: Analysis, quantized: Analysis) -> str:
    figures = (
        (quantized.cycles, analysis.cycles, "cycles"),
        (quantized.ram, analysis.ram, "bytes of RAM"),
        (quantized.flash, analysis.flash, "of flash"),
    )
    cycles, ram, flash = (f"{after:,} {unit} ({after / before - 1:+.0%})" for after, before, unit in figures)
    fit = ", and fit" if analysis.misfit and not quantized.misfit else ""
    return f"after `nnbake quantize` it would take about {cycles}, {ram} and {flash}{fit}"


def core_caveat(analysis: Analysis) -> str:
    return "" if analysis.has_own_costs else ", if it took a Cortex-M4's cycles"


def _described(tensor: Tensor) -> str:
    quantization = f", scale {tensor.scale:.6g}, zero point {tensor.zero_point}" if tensor.quantization else ""
    return f"{tensor.dtype} {'x'.join(map(str, tensor.shape)) or 'scalar'}{quantization}"
