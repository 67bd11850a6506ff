"""The front end as C, and what that costs."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from nnbake.apps.activity.front_end.description import TAP_BITS, FrontEnd, Layout
from nnbake.common.templating import render
from nnbake.ir.arithmetic import round_up

_TEMPLATES = Path(__file__).with_name("templates")
_CHANNELS_PER_PASS = 3  # as many sums as stay in registers
_VALUES_PER_TURN = 16  # of the projection's inner loop


class _Cycles:
    """What each step takes on a Cortex-M4 with STM32L4 flash, fitted to the virtual board's counts."""

    PUSH = 40  # for each sample
    HISTORY = 5  # for each value that enters a filter
    FILTER = 20  # for each value that leaves one, besides its taps
    TAP = 3.3
    STORE = 4  # for each new value of a window
    MOVE = 1.2  # for each value that the next window keeps
    MEAN = 7  # for each value of a window that is centered
    DEVIATION = 8  # for each value of a window that is standardized
    SCALE = 28  # for each result
    STANDARDIZE = 14  # for each result that is divided by the deviation
    PRODUCT: ClassVar = {1: 3.3, 2: 2.5, 3: 2.15}  # for each of the projection's, by the channels that share a pass


_CODE_BYTES = 300
_CODE_BYTES_PER_SIGNAL = 600
_COUNTER_BYTES = 12  # of the state's three counters
_BYTES_PER_COMPONENT = 8  # for its multiplier and its row's sum


@dataclass(frozen=True)
class Cost:
    cycles: int  # for each window, its hop of samples included; an estimate
    ram: int  # the size of the state
    flash: int  # constants, and an estimate of the code


def c_files(front_end: FrontEnd, name: str, hop: int | None = None) -> dict[str, str]:
    """Return the text of NAME_frontend.h and NAME_frontend.c, by their names. `hop` is the network's."""
    signals = _signals(front_end)
    for signal, constants in zip(signals, front_end.constants, strict=True):
        signal |= _basis(constants.rows(front_end.layout.length), _stride(front_end.layout))
    widths = {width for signal in signals for _, width in signal["chunks"]}
    facts = {
        "name": name,
        "NAME": name.upper(),
        "TAP_BITS": TAP_BITS,
        "hop": hop,
        "by_rows": hop is not None and hop == front_end.layout.row_hop,
        "layout": front_end.layout,
        "stride": _stride(front_end.layout),
        "signals": signals,
        "filters": [signal for signal in signals if signal["taps"]],
        "dot_widths": sorted(widths) if front_end.layout.components else [],
        "safe_in_comment": _safe_in_comment,
    }
    return {f"{name}_frontend.{end}": render(_TEMPLATES / f"frontend.{end}.j2", **facts) for end in ("h", "c")}


def cost(front_end: FrontEnd) -> Cost:
    layout = front_end.layout
    (rows, columns), stride, kept = layout.output_shape, _stride(layout), layout.hop // layout.decimate
    cycles = layout.hop * _Cycles.PUSH + columns * (kept * _Cycles.STORE + (layout.length - kept) * _Cycles.MOVE)
    ram, flash = _COUNTER_BYTES + 2 * columns * stride, _CODE_BYTES
    for signal in _signals(front_end):
        channels, taps = len(signal["channels"]), len(signal["taps"])
        if taps:
            cycles += channels * (layout.hop * _Cycles.HISTORY + kept * (_Cycles.FILTER + taps * _Cycles.TAP))
            ram += 4 + 4 * channels * taps  # a position, and two copies of each channel's int16 history
        if signal["normalize"] != "none":
            cycles += channels * layout.length * _Cycles.MEAN
        if signal["normalize"] == "standardize":
            cycles += channels * (layout.length * _Cycles.DEVIATION + rows * _Cycles.STANDARDIZE)
        cycles += channels * rows * _Cycles.SCALE
        cycles += layout.components * stride * sum(width * _Cycles.PRODUCT[width] for _, width in signal["chunks"])
        flash += _CODE_BYTES_PER_SIGNAL + 2 * taps + layout.components * (stride + _BYTES_PER_COMPONENT)
    return Cost(round(cycles), ram, flash)


def _stride(layout: Layout) -> int:
    """The values that a channel's window takes in memory, padded to whole turns of the inner loop."""
    return round_up(layout.length, _VALUES_PER_TURN)


def _safe_in_comment(text: str) -> str:
    return re.sub(r"[^\w .,()\[\]-]", "_", text, flags=re.ASCII)


def _signals(front_end: FrontEnd) -> list[dict[str, Any]]:
    """Each signal's settings and constants, and its channels in chunks of (first, count)."""
    signals = []
    for number, (signal, columns) in enumerate(front_end.layout.columns()):
        firsts = range(columns.start, columns.stop, _CHANNELS_PER_PASS)
        chunks = [(first, min(_CHANNELS_PER_PASS, columns.stop - first)) for first in firsts]
        places = {"number": number, "first": columns.start, "chunks": chunks}
        signals.append(dict(signal) | dict(front_end.constants[number]) | places)
    return signals


def _basis(rows: np.ndarray, stride: int) -> dict[str, list]:
    """Pack four weights a word, in the order 0 2 1 3, so that each SXTB16 takes out two neighbours."""
    padded = np.pad(rows, [(0, 0), (0, stride - rows.shape[1])])
    words = np.ascontiguousarray(padded.reshape(-1, 4)[:, [0, 2, 1, 3]]).view("<u4").ravel()
    return {"words": [f"{word:#010x}" for word in words.tolist()], "row_sums": rows.sum(axis=1, dtype=int).tolist()}
