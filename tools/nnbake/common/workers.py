"""Calling a library in a process of its own, so that its crashes and its printing stay there.

The process runs this module, and exchanges pickles with its parent over its standard input and output. It is not
started by `multiprocessing`, which would run the user's script again in the child, and start a third process besides.
"""

import atexit
import importlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeVar

# No worker multiplies matrices with NumPy, and starting its threads takes a good part of its import.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}

_GREETING = b"nnbake worker\n"  # Only replies follow it. A site's own start-up code may have printed before it.

_Result = TypeVar("_Result")


class Crashed(Exception):
    """The process died during a call. The message gives its signal or status, and the last line that it printed."""


class Worker:
    """One process that serves calls in turn. It starts when first needed, and again after it dies."""

    _process: Any
    _lock: threading.RLock

    def __init__(self, preload: str) -> None:
        self._preload = preload  # a module that the process imports as it starts
        self._forget()
        atexit.register(self.stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)  # A forked child must not share its parent's worker.

    def start(self) -> None:
        """Have the process load its library while the caller gets on with something else."""
        with self._lock:
            if self._process is not None and self._process.poll() is None:
                return
            self.stop()
            # With -P, a user's random.py in the current folder is not imported in place of Python's.
            command = [sys.executable, "-P", "-m", __name__, self._preload, str(os.getpid())]
            environment = os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
            self._printed, self._has_greeted = tempfile.TemporaryFile(buffering=0), False  # noqa: SIM115
            with _ignoring_interrupts():
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._printed, env=environment
                )

    def call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Return `function(*arguments)`, or raise what it raised. The function must be at the top of its module."""
        with self._lock:
            self.start()
            try:
                self._has_greeted = self._has_greeted or any(line.endswith(_GREETING) for line in self._process.stdout)
                _send((function, arguments), self._process.stdin)
                result: _Result
                result, error = pickle.load(self._process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                cause = self._cause_of_death()
                self.stop()
                raise Crashed(cause) from None
            except BaseException:  # After Ctrl-C, a late reply would answer the wrong request.
                self.stop()
                raise
        if error:
            raise error
        return result

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            # Leaving the block closes the pipes, which fails if a request was cut short, and waits for the process.
            with suppress(OSError), self._printed, process:
                process.kill()

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        self._printed.seek(0)
        last_line = self._printed.read().decode(errors="replace").strip().rpartition("\n")[2]
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        return f"{cause}: {last_line}" if last_line else cause

    def _forget(self) -> None:
        self._process = None
        self._lock = threading.RLock()


@contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """A new process inherits this. So Ctrl-C is the parent's to handle, even before the child has run a line."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve(preload: str, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # From here on, all that is printed goes to the parent's temporary file.
    replies.write(_GREETING)
    replies.flush()
    if os.name == "posix":
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    importlib.import_module(preload)
    while True:
        os.ftruncate(2, 0)  # What earlier calls printed says nothing about a crash in the next.
        os.lseek(2, 0, os.SEEK_SET)
        function, arguments = pickle.load(requests)
        reply: tuple[Any, Exception | None]
        try:
            reply = function(*arguments), None
        except Exception as error:
            error.add_note(traceback.format_exc())
            reply = None, error
        _send(reply, replies)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop this process, which may be in the middle of a long call."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
