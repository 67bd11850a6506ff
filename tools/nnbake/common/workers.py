"""Calling a library in a process of its own, so that its crashes and its printing stay there.

loky starts the process. Unlike `multiprocessing`, it does not run the user's script again in the child, so scripts and
SCons files need no `if __name__ == "__main__"`. Its executor is not used: one process needs no queues, and their
semaphores make it slower to start and to stop.
"""

import atexit
import importlib
import os
import signal
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

# No worker multiplies matrices with NumPy, and starting its threads takes a good part of its import.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}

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
            if self._process is not None and self._process.is_alive():
                return
            self.stop()
            from loky.backend import get_context  # Most runs of `generate` need no worker, and skip this import.

            context = get_context("loky")
            handle, self._log = tempfile.mkstemp(prefix="nnbake-", suffix=".log")
            self._printed = os.fdopen(handle, "rb")
            self._pipe, theirs = context.Pipe()
            arguments = theirs, self._log, self._preload, os.getpid()
            process = context.Process(target=_serve, args=arguments, daemon=True, env=_ENVIRONMENT)
            with theirs, _starting():
                process.start()
            self._process = process

    def call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Return `function(*arguments)`, or raise what it raised. The function must be at the top of its module."""
        with self._lock:
            self.start()
            try:
                self._pipe.send((function, arguments))
                result: _Result
                result, error = self._pipe.recv()
            except (EOFError, OSError):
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
            self._pipe.close()
            process.terminate()
            process.join()
            self._printed.close()
            Path(self._log).unlink(missing_ok=True)

    def _cause_of_death(self) -> str:
        self._process.join()
        status = self._process.exitcode
        last_line = self._printed.read().decode(errors="replace").strip().rpartition("\n")[2]
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        return f"{cause}: {last_line}" if last_line else cause

    def _forget(self) -> None:
        self._process = None
        self._lock = threading.RLock()


@contextmanager
def _starting() -> Iterator[None]:
    """Set what a new process inherits, and put it back afterwards."""
    from multiprocessing import current_process

    with ExitStack() as undo:
        # Ctrl-C is the parent's to handle, even before the child has run a line of this module.
        if threading.current_thread() is threading.main_thread():
            undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        # A user's random.py in the current folder must not be imported in place of Python's.
        if not os.environ.get("PYTHONSAFEPATH"):
            os.environ["PYTHONSAFEPATH"] = "1"
            undo.callback(os.environ.pop, "PYTHONSAFEPATH", None)
        # A process in a user's pool may have no children, lest they be orphaned. A worker ends with its parent.
        if current_process().daemon:
            current_process().daemon = False
            undo.callback(setattr, current_process(), "daemon", True)
        yield


def _serve(pipe: Any, log: str, preload: str, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    with Path(log).open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if os.name == "posix":  # The file lasts while it is open, so nothing is left behind if both processes are killed.
        Path(log).unlink()
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    importlib.import_module(preload)
    while True:
        os.ftruncate(1, 0)  # What earlier calls printed says nothing about a crash in the next.
        function, arguments = pipe.recv()
        reply: tuple[Any, Exception | None]
        try:
            reply = function(*arguments), None
        except Exception as error:
            error.add_note(traceback.format_exc())
            reply = None, error
        pipe.send(reply)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop this process, which may be in the middle of a long call."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
