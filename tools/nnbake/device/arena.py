"""The models of a firmware share one arena. This keeps track of whose state is in it, also across restarts."""

from collections.abc import Callable
from typing import TypeVar

from nnbake.device.failures import Restarted, StaleFirmware, StateLost
from nnbake.device.ports import Connection
from nnbake.device.runner import Runner

MAX_RESTARTS = 2  # in one call

_Result = TypeVar("_Result")


class Arena:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.runner = connection, Runner(connection.link)
        self._in_session = True
        self._owner: int | None = None  # the model whose state is in the arena

    def is_owner(self, number: int) -> bool:
        """Whether the arena still holds what this model left in it."""
        return self._owner == number

    def use(self, number: int, work: Callable[[], _Result], *, clear: bool | None = None) -> _Result:
        """Do `work` while a model owns the arena, starting over if the board restarts.

        `clear` says whether the model's state must be cleared first, must be intact (False), or either will do.
        """
        restarts = 0
        while True:
            try:
                self._resume()
                if clear or self._owner != number:
                    if clear is False:
                        raise StateLost(
                            "the model's state is gone: the board restarted, a request failed, or another model "
                            "took the arena. Call reset() and start the sequence again"
                        )
                    self.runner.reset(number)
                    self._owner = number
                return work()
            except BaseException as failure:  # Ctrl-C too: there is no knowing how far the board got
                self._in_session, self._owner = False, None
                restarts += 1
                if not isinstance(failure, Restarted) or restarts > MAX_RESTARTS:
                    raise

    def _resume(self) -> None:
        if not self._in_session:
            if self.connection.link.hello().build_id != self.connection.identity.build_id:
                raise StaleFirmware("the board has been flashed with another build: connect again")
            self._in_session = True
