"""Serving the page, on loopback only."""

import logging
from typing import Any

from waitress.server import create_server

from nnbake.common.errors import BadInput
from nnbake.gui import uploads
from nnbake.gui.app import create_app
from nnbake.gui.station import Station

HOST = "127.0.0.1"


def listen(station: Station, port: int = 0) -> tuple[Any, str]:
    """A server to `run()`, and its address. Port 0 takes a free one."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever requests wait for the board
    try:
        server: Any = create_server(create_app(station), host=HOST, port=port, max_request_body_size=uploads.MAX_BYTES)
    except OSError as error:
        raise BadInput(f"cannot listen on port {port} ({error.strerror}); choose another with --http-port") from None
    return server, f"http://{HOST}:{server.effective_port}/"
