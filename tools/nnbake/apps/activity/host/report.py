"""What a replayed recording gave: the classes over time, the agreement with the host, and the cost."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate, groupby
from typing import Any

from nnbake.apps.activity.front_end import cost
from nnbake.apps.activity.host.replay import Verdict, Wearable
from nnbake.build import Image
from nnbake.device.ports import Connection
from nnbake.device.setting import Setting
from nnbake.reference import NAME
from nnbake.report.terminal import console, print_rows


def replay_figures(
    wearable: Wearable, image: Image, connection: Connection, verdicts: Sequence[Verdict]
) -> dict[str, Any]:
    """Cycles are the worst window's. First windows are left out, because they take in more than a hop."""
    own, (compiled,) = cost(wearable.front_end), image.app.models
    steady = [verdict for verdict in verdicts if not verdict.is_first] or verdicts
    return {
        "setting": asdict(Setting.of(wearable.path, image, connection)),
        "reference": NAME,
        "classes": wearable.classes,
        "hop_seconds": wearable.layout.hop / wearable.layout.rate,
        "matching": sum(verdict.matches for verdict in verdicts),
        "front_end": {"cycles": max(each.front_end_cycles for each in steady), "ram": own.ram, "flash": own.flash},
        "model": {
            "cycles": max(each.model_cycles for each in steady),
            "ram": compiled.arena_size,
            "flash": compiled.flash,
        },
        "firmware": {"ram": image.ram, "flash": image.flash},
        "windows": list(map(asdict, verdicts)),
    }


def print_replay(figures: dict[str, Any]) -> None:
    runs = [["Class", "From window ending at", "To"]]
    windows = figures["windows"]
    stretches = accumulate(window["is_first"] for window in windows)  # A pause ends a run too.
    keyed = zip(stretches, windows, strict=True)
    for (_, label), run in groupby(keyed, key=lambda each: (each[0], each[1]["label"])):
        times = [window["seconds"] for _, window in run]
        runs.append([label, f"{times[0]:.1f} s", f"{times[-1]:.1f} s"])
    print_rows(runs)

    setting, cycles = figures["setting"], figures["front_end"]["cycles"] + figures["model"]["cycles"]
    parts = {"front end": figures["front_end"], "model": figures["model"]}
    parts["whole firmware"] = figures["firmware"] | {"cycles": cycles}
    costs = [[name, *(f"{part[key]:,}" for key in ("cycles", "ram", "flash"))] for name, part in parts.items()]
    print_rows([["A window", setting["counts"], "RAM", "flash"], *costs])
    seconds = cycles / setting["clock_hz"]
    time = f"{1000 * seconds:.1f} ms" + (", modelled" if setting["virtual"] else "")
    console().print(f"\nA window takes {time}: {seconds / figures['hop_seconds']:.1%} of its hop.")
    console().print(f"{figures['matching']} of {len(figures['windows'])} windows equal the host's, with {NAME}.")
