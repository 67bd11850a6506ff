"""The page that `pytest tests/board --board B` leaves: a board's cycles beside those of its virtual twin.

It is meant to be attached to a bug, so it holds no path, port or serial number.
"""

import platform
from importlib.metadata import version

from nnbake.common.outputs import OutputFolder

TITLE = "# nnbake board report"


def comparison(name, counted, modelled):
    """Reduce two results of `bench` to plain data, which can pass between pytest's processes."""
    setting, board = counted.setting, counted.image.board
    labels = [step.label for step in counted.compiled.steps]
    return {
        "model": name,
        "virtual": setting.virtual,
        "facts": {
            "Board": f"{board.title}, {board.chip}",
            "Clock": f"{setting.clock_hz / 1e6:g} MHz; the twin's is {modelled.setting.clock_hz / 1e6:g} MHz",
            "Caches": ", ".join(setting.caches) or "off",
            "Compiler": setting.compiler,
        },
        "whole": [counted.cycles, modelled.cycles],
        "spread": max(counted.run_cycles) - min(counted.run_cycles),
        "kernels": [list(row) for row in zip(labels, counted.step_cycles, modelled.step_cycles, strict=True)],
    }


def write_report(path, comparisons, passed, failed):
    """`passed` is a count, and `failed` has the names of tests."""
    virtual = any(each["virtual"] for each in comparisons)
    lines = [TITLE, "", f"- nnbake {version('nnbake')}, on {platform.system()}"]
    lines += [f"- {name}: {fact}" for each in comparisons[:1] for name, fact in each["facts"].items()]
    lines += [f"- Tests: {passed} passed, {len(failed)} failed", *(f"  - `{name}`" for name in failed), ""]
    if virtual:
        lines += ["**The board was virtual, so nothing here was measured.** Add `--port auto` for a real one.", ""]
    if comparisons:
        counted = "Virtual" if virtual else "Measured"
        lines += [f"| Model | Kernel | {counted} cycles | Modelled cycles | Difference | Spread over runs |"]
        lines += ["| --- | --- | --: | --: | --: | --: |"]
    else:
        lines += ["No model was timed."]
    for each in comparisons:
        lines.append(f"| **{each['model']}** | all | {_figures(*each['whole'])} | {each['spread']:,} |")
        lines += [f"| | {label} | {_figures(*cycles)} | |" for label, *cycles in each["kernels"]]
    folder = OutputFolder(path.parent, recognise=lambda old: old.read_bytes().startswith(TITLE.encode()))
    folder.write({path.name: "\n".join(lines) + "\n"})


def _figures(counted, modelled):
    return f"{counted:,} | {modelled:,} | {f'{counted / modelled - 1:+.1%}' if modelled else ''}"
