"""What the page's controls do. Each posts its form to /NAME, and gets the page's parts back."""

from collections.abc import Callable

from flask import request

from nnbake.common.errors import BadInput
from nnbake.data.class_order import SORTED
from nnbake.data.labels_file import parse_labels
from nnbake.gui.captures import save_frame
from nnbake.gui.network import Network
from nnbake.gui.results import UNKNOWN, Results
from nnbake.gui.sources import READERS, Hints
from nnbake.gui.station import Choice, Station


def _choose(station: Station) -> None:
    form = request.form
    models = tuple(form.getlist("models"))
    limits = (form.get(name, "").strip() for name in ("ram_limit", "flash_limit"))
    station.choose(Choice(form["board"], form["port"], models, form.get("baud", type=int), "flash" in form, *limits))


def _connect(station: Station) -> None:
    _choose(station)
    station.connect()


def _add_models(station: Station) -> None:
    _choose(station)
    station.add_models(request.files.getlist("files"))


def _select(station: Station) -> None:
    station.select(request.form["network"])


def _load_labels(station: Station) -> None:
    network, file = current(station), request.files["files"]
    network.check_classifies()
    network.names = parse_labels(file.read(), file.filename or "", len(network.classes))


def _send(station: Station) -> None:
    form, network = request.form, current(station)
    if form["kind"] not in READERS or form.get("values", "auto") not in VALUES:
        raise BadInput("that kind of data is not on offer")
    if form.get("for", network.key) != network.key:  # its true class would mean something else
        raise BadInput(f"the network has been changed to {network.title}; send it again if it is meant for that")
    truth = _class_number(network, "truth") if form.get("truth") else UNKNOWN
    if "looping" not in form:  # so that a frame can be looked at, and saved, while the camera goes on
        network.results.chosen = None
    hints = Hints(truth, form.get("values", "auto"), "whole_picture" in form, SORTED if "sorted" in form else None)
    station.start(READERS[form["kind"]], request.files.getlist("files"), hints)


def _show(station: Station) -> None:
    results, key = current(station).results, request.form["sample"]
    results.chosen = results.find(key) if key else None


def _save(station: Station) -> None:
    network = current(station)
    detail, truth = network.results.find(request.form["sample"]), _class_number(network, "label")
    save_frame(station.captures, network.title.replace(": ", "."), network.classes[truth], detail, network.crop)
    network.results.relabel(detail, truth)


def _clear(station: Station) -> None:
    station.stop()
    current(station).results = Results()


def current(station: Station) -> Network:
    if station.network is None:
        raise BadInput("connect a board first")
    return station.network


def _class_number(network: Network, field: str) -> int:
    number = request.form.get(field, UNKNOWN, type=int)
    if number not in range(len(network.classes)):
        raise BadInput(f"{network.title} has no such class")
    return number


VALUES = {"auto": "Tell from the file", "real": "Real values", "quantized": "Quantized", "pixels": "Pixels"}

ACTIONS: dict[str, Callable[[Station], None]] = {
    "connect": _connect,
    "reconnect": Station.connect,
    "disconnect": Station.disconnect,
    "look": Station.check_cable,
    "models": _add_models,
    "network": _select,
    "labels": _load_labels,
    "send": _send,
    "step": Station.step,
    "stop": Station.stop,
    "show": _show,
    "save": _save,
    "clear": _clear,
}
