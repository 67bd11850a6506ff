"""The web application. The page is drawn here, in parts; its script only posts forms and puts the parts in place."""

import io
import threading
from pathlib import Path
from typing import Any

import flask
from flask import Flask, Response, request
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.utils import secure_filename

from nnbake import reference
from nnbake.common.errors import BadInput, NnbakeError
from nnbake.gui import drawing, uploads
from nnbake.gui.actions import ACTIONS, VALUES, current
from nnbake.gui.export import results_csv
from nnbake.gui.messages import explain
from nnbake.gui.station import OWN_FIRMWARE, Station
from nnbake.report.html import environment

_CONTROLS = ("progress", "status", "board", "network", "sources", "truth")
_RESULTS = ("notice", "tiles", "notes", "timeline", "detail", "confusion", "listing", "results", "pager")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'none'; "
        "base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(station: Station) -> Flask:
    app, lock = Flask(__package__), threading.Lock()
    app.config.update(
        TRUSTED_HOSTS=["127.0.0.1", "localhost"],  # Any other name could be DNS rebinding by another site.
        MAX_CONTENT_LENGTH=uploads.MAX_BYTES,
        MAX_FORM_PARTS=uploads.MAX_FILES,
    )
    app.before_request(_refuse_other_origins)
    app.after_request(_with_headers)
    app.register_error_handler(BadInput, lambda error: Response(str(error), 404, mimetype="text/plain"))

    @app.get("/")
    def page() -> str:
        with lock:
            return _render("page", station, parts=_parts(station), uploads=uploads)

    @app.post(f"/<any({', '.join(ACTIONS)}):action>")
    def act(action: str) -> tuple[dict[str, Any], int]:
        with lock:
            message, status = None, 200
            try:
                ACTIONS[action](station)
            except RequestEntityTooLarge:
                message, status = uploads.TOO_LARGE, 413
            except (NnbakeError, OSError) as error:
                message, status = explain(error), 422
            except Exception as error:
                app.logger.exception("/%s failed", action)
                message, status = explain(error), 500
            state = {"busy": bool(station.backlog.jobs), "connected": station.device is not None}
            return {"error": message, "parts": _parts(station), **state}, status

    @app.get("/seen/<key>.png")
    def seen(key: str) -> Response:
        with lock:
            network = current(station)
            if not network.takes_pictures:
                raise BadInput(f"{network.title} does not take pictures")
            png = drawing.picture_png(network.results.inputs.seen(network.results.find(key).number))
        return Response(png, mimetype="image/png", headers={"Cache-Control": "private, max-age=3600"})

    @app.get("/results.csv")
    def export() -> Response:
        with lock:
            network = current(station)
            file = io.BytesIO(results_csv(network))
        return flask.send_file(file, "text/csv", True, f"{secure_filename(network.title)}-results.csv")

    return app


def _refuse_other_origins() -> None:
    """Any site that the user visits can make the browser send requests here. A link to the page itself is harmless."""
    own = request.host_url.rstrip("/")
    foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path != "/"
    if foreign or request.headers.get("Origin", own) != own:
        flask.abort(403, "nnbake answers only its own page")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _parts(station: Station) -> dict[str, str]:
    network = station.network
    shown = network and {
        "confusion": network.results.confusion(network.classes),
        "displayed": network.view.displayed(network.results),
        "page": network.view.page(network.results),
    }
    return {part: _render(part, station, **shown or {}) for part in _CONTROLS + _RESULTS}


def _render(name: str, station: Station, **more: Any) -> str:
    facts = {"OWN_FIRMWARE": OWN_FIRMWARE, "VALUES": VALUES, "INTERPRETER": reference.NAME, "drawing": drawing}
    template = environment(Path(__file__).with_name("templates")).get_template(f"{name}.html")
    # The style sheet hides a part that is `:empty`, which white space would prevent.
    return template.render(station=station, network=station.network, **facts, **more).strip()
