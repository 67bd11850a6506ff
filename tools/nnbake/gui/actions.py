"""What the page's controls do. Each posts its form to /NAME, and gets the page's parts back."""

from collections.abc import Callable

from flask import request

from nnbake.common.errors import BadInput
from nnbake.data.class_order import SORTED
from nnbake.data.labels_file import parse_labels
from nnbake.gui.batch import Hints
from nnbake.gui.captures import save_frame
from nnbake.gui.network import Network
from nnbake.gui.results import Truth
from nnbake.gui.sources import READERS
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
    network.name_classes(parse_labels(file.read(), file.filename or "", len(network.classes)))
    network.results.regression = False


def _send(station: Station) -> None:
    form, network = request.form, current(station)
    if form["kind"] not in READERS or form.get("values", "auto") not in VALUES:
        raise BadInput("that kind of data is not on offer")
    truth = _chosen_class(network, "truth") if form.get("truth") else None
    if "looping" not in form:  # so that a frame can be looked at, and saved, while the camera goes on
        network.view.chosen = network.view.top = None
    hints = Hints(truth, form.get("values", "auto"), "whole_picture" in form, SORTED if "sorted" in form else None)
    station.start(READERS[form["kind"]], request.files.getlist("files"), hints)


def _show(station: Station) -> None:
    network, key = current(station), request.form["sample"]
    network.view.chosen = network.results.find(key) if key else None


def _list(station: Station) -> None:
    view = current(station).view
    view.only_wrong, view.top = "only_wrong" in request.form, request.form.get("top", type=int)


def _go_to(station: Station) -> None:
    network, row = current(station), request.form.get("row", 0, type=int)
    if not 1 <= row <= len(network.results.all):
        raise BadInput(f"there is no such row: {network.title} has {len(network.results.all):,} results")
    view = network.view
    view.chosen, view.top, view.only_wrong = network.results.all[row - 1], row - 1, False


def _save(station: Station) -> None:
    network = current(station)
    results, truth = network.results, _chosen_class(network, "label")
    result = results.find(request.form["sample"])
    frame, folder = results.inputs.frame(result.number), network.title.replace(": ", ".")
    result.saved = save_frame(station.captures, folder, str(truth), result, frame, network.crop)
    results.last_saved = result
    results.relabel(result, truth)


def _clear(station: Station) -> None:
    network = current(station)
    station.backlog.stop("the results were cleared", network)
    network.clear()


def current(station: Station) -> Network:
    """The selected network. All tabs share it, so a request says which one its tab was showing."""
    network = station.network
    if network is None:
        raise BadInput("connect a board first")
    if request.values.get("for", network.key) != network.key:
        raise BadInput(f"the network has been changed to {network.title}, so nothing was done")
    return network


def _chosen_class(network: Network, field: str) -> Truth:
    """The form holds the class as the user saw it, since another tab may have put the names in another order."""
    shown = request.form.get(field, "")
    if shown not in network.classes:
        raise BadInput(f"{network.title} has no such class")
    return shown if network.names else int(shown)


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
    "list": _list,
    "go": _go_to,
    "save": _save,
    "clear": _clear,
}
