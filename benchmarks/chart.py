"""Draw the README's chart, docs/speed.svg, from the first table of docs/speed.md."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PAGE = Path(__file__).resolve().parents[1] / "docs/speed.md"
PICTURE = PAGE.with_suffix(".svg")

TASKS = {
    "mlperf_kws": "Keyword spotting",
    "mlperf_vww": "Visual wake words",
    "mlperf_resnet": "Image classification",
    "mlperf_ad": "Anomaly detection",
}
# The colours also differ in lightness, so that they can be told apart in grey.
ENGINES = {
    "nnbake (modelled)": "#0b5cad",
    "Published record: X-CUBE-AI and others (measured on chips)": "#e69f00",
    "TFLite Micro + CMSIS-NN (modelled)": "#c4c9cf",
}
LINES_A_MODEL = 4.5  # a title, three bars and a gap

# The text stays text, and the file is the same each time that it is drawn.
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nnbake",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 11,
}


@dataclass(frozen=True)
class Row:
    core: str
    model: str
    millions: tuple[str, ...]  # cycles as the page writes them, in the order of ENGINES


def read_rows() -> list[Row]:
    rows = []
    for line in PAGE.read_text(encoding="utf-8").splitlines():
        if line.startswith("| Cortex-"):
            core, model, nnbake, tflite_micro, record, _holder = (cell.strip(" `") for cell in line.split("|")[1:-1])
            rows.append(Row(core, model, (nnbake, record, tflite_micro)))
    return rows


def draw_core(axes: Axes, core: str, rows: list[Row]) -> None:
    """The models differ 75-fold in size, so each one's bars are scaled to its slowest engine."""
    for position, row in enumerate(rows):
        top = position * LINES_A_MODEL
        cycles = [float(figure) for figure in row.millions]
        lengths = [count / max(cycles) for count in cycles]
        labels = list(row.millions)
        if min(cycles) < cycles[0]:
            labels[0] += " (slower)"
        axes.text(0, top, TASKS[row.model], verticalalignment="center")
        bars = axes.barh([top + 1, top + 2, top + 3], lengths, height=0.85, color=list(ENGINES.values()))
        axes.bar_label(bars, labels, padding=3)[0].set_fontweight("bold")
    axes.set_title(core, loc="left", fontweight="bold", fontsize=12)
    axes.set(xlim=(0, 1.25), ylim=(len(rows) * LINES_A_MODEL - 0.8, -0.5))
    axes.set_axis_off()


def draw() -> Figure:
    # The picture is narrow so that a phone need not shrink it much, and opaque so that it suits a dark page.
    figure = Figure(figsize=(5.6, 4.7), facecolor="white")
    cores = {core: list(rows) for core, rows in groupby(read_rows(), lambda row: row.core)}
    panels = figure.subplots(1, len(cores), gridspec_kw={"left": 0.03, "right": 0.98, "top": 0.71, "bottom": 0.07})
    for axes, (core, rows) in zip(panels, cores.items(), strict=True):
        draw_core(axes, core, rows)
    figure.text(0.03, 0.94, "MLPerf Tiny: millions of cycles (fewer is better)", fontweight="bold", fontsize=13)
    figure.text(0.03, 0.02, "Each group of bars has its own scale.", color="#555555")
    figure.legend(panels[0].containers[0], ENGINES, loc="upper left", bbox_to_anchor=(0.01, 0.94), frameon=False)
    return figure


if __name__ == "__main__":
    with matplotlib.style.context(STYLE):
        draw().savefig(PICTURE, metadata={"Date": None, "Creator": None})
