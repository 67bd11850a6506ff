"""The front end as C, and what that costs."""

import re
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from nnbake.apps.activity.front_end.description import TAP_BITS, FrontEnd, Layout

_CHANNELS_A_PASS = 3  # as many sums as stay in registers

# Cycles on a Cortex-M4 with STM32L4 flash, fitted to the virtual board's counts.
_PUSH, _HISTORY, _STORE, _FILTER, _TAP = 40, 5, 4, 20, 3.3
_MOVE, _MEAN, _DEVIATION, _SCALE, _STANDARDIZE = 1.2, 7, 8, 28, 14
_PRODUCT = {1: 3.3, 2: 2.5, 3: 2.15}
_CODE_BYTES, _CODE_BYTES_A_SIGNAL = 300, 600


@dataclass(frozen=True)
class Cost:
    cycles: int  # for each window, its hop of samples included; an estimate
    ram: int  # the size of the state
    flash: int  # constants, and an estimate of the code


def c_files(front_end: FrontEnd, name: str) -> dict[str, str]:
    """NAME_frontend.h and NAME_frontend.c."""
    signals = _signals(front_end)
    for signal, constants in zip(signals, front_end.constants, strict=True):
        signal |= _basis(constants.rows(front_end.layout.length), _stride(front_end.layout))
    widths = {width for signal in signals for _, width in signal["chunks"]}
    facts = {
        "name": name,
        "NAME": name.upper(),
        "TAP_BITS": TAP_BITS,
        "layout": front_end.layout,
        "stride": _stride(front_end.layout),
        "signals": signals,
        "filters": [signal for signal in signals if signal["taps"]],
        "dot_widths": sorted(widths) if front_end.layout.components else [],
    }
    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters["comment"] = lambda text: re.sub(r"[^\w .,()\[\]-]", "_", text, flags=re.ASCII)
    return {f"{name}_frontend.{end}": templates.get_template(f"frontend.{end}.j2").render(facts) + "\n" for end in "hc"}


def cost(front_end: FrontEnd) -> Cost:
    layout = front_end.layout
    (rows, columns), stride, kept = layout.output_shape, _stride(layout), layout.hop // layout.decimate
    cycles = layout.hop * _PUSH + columns * (kept * _STORE + (layout.length - kept) * _MOVE)
    ram, flash = 12 + 2 * columns * stride, _CODE_BYTES
    for signal in _signals(front_end):
        channels, taps = len(signal["channels"]), len(signal["taps"])
        centered, standardized = signal["normalize"] != "none", signal["normalize"] == "standardize"
        if taps:
            cycles += channels * (layout.hop * _HISTORY + kept * (_FILTER + taps * _TAP))
            ram += 4 + 4 * channels * taps
        cycles += channels * layout.length * (centered * _MEAN + standardized * _DEVIATION)
        cycles += channels * rows * (_SCALE + standardized * _STANDARDIZE)
        cycles += layout.components * stride * sum(each * _PRODUCT[each] for _, each in signal["chunks"])
        flash += _CODE_BYTES_A_SIGNAL + 2 * taps + layout.components * (stride + 8)
    return Cost(round(cycles), ram, flash)


def _stride(layout: Layout) -> int:
    """The inner loop takes sixteen values a turn."""
    return -(-layout.length // 16) * 16


def _signals(front_end: FrontEnd) -> list[dict[str, Any]]:
    """Each signal's settings and constants, and its channels in chunks of (first, count)."""
    signals = []
    for number, (signal, columns) in enumerate(front_end.layout.columns()):
        firsts = range(columns.start, columns.stop, _CHANNELS_A_PASS)
        chunks = [(first, min(_CHANNELS_A_PASS, columns.stop - first)) for first in firsts]
        places = {"number": number, "first": columns.start, "chunks": chunks}
        signals.append(dict(signal) | dict(front_end.constants[number]) | places)
    return signals


def _basis(rows: np.ndarray, stride: int) -> dict[str, list]:
    padded = np.pad(rows, [(0, 0), (0, stride - rows.shape[1])])
    words = np.ascontiguousarray(padded.reshape(-1, 4)[:, [0, 2, 1, 3]]).view("<u4").ravel()
    return {"words": [f"{word:#010x}" for word in words.tolist()], "row_sums": rows.sum(axis=1, dtype=int).tolist()}
