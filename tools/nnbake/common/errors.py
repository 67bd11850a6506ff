"""The failures that users see as one message, without a traceback."""


class NnbakeError(Exception):
    """The message names the cause and, where there is one, the fix."""

    exit_code = 1


class CheckFailed(NnbakeError):
    """The request was sound and the answer is no: a mismatch, a model too large, a silent board."""


class BadInput(NnbakeError):
    """A file or an option cannot be used."""

    exit_code = 2


def describe(error: NnbakeError | OSError) -> str:
    """The message, without the number that Python puts before the system's."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
