"""The link to a user's own firmware, of which nothing can be assumed.

Its receive buffer may hold one byte, its main loop may be away, it may print what it likes, and it has no heartbeat. So
the host calls until the runner is ready, and then sends a request in windows, each of which the runner acknowledges.
Where bytes still get lost, the windows shrink. See docs/protocol.md.
"""

from serial import SerialBase

from nnbake.boards import UART_FRAME_BITS
from nnbake.device import frames
from nnbake.device.failures import Garbled, Silent
from nnbake.device.frames import Frame
from nnbake.device.link import MAX_DAMAGED, RESEND_SECONDS, Identity, Link, Status, payload_of

CALL, READY, TAKEN = 0xF0, b"\x16", b"\x06"
WINDOWS = (256, 64, 16, 4, 1)
BOOT_SECONDS = 10.0  # A board may restart when its port opens, and then wait in its boot loader.

_SETTLE_SECONDS = 0.02  # for a buffer of one byte to be emptied


class PacedLink(Link):
    def __init__(self, port: SerialBase) -> None:
        super().__init__(port)
        self.window = WINDOWS[0]
        self.patience = BOOT_SECONDS  # how long the firmware may leave a call unanswered
        self._reply: Frame | None = None  # to the request under way
        self._heard = False  # anything at all, since that request began
        self._greeted = False
        self._between_frames = False  # whether the runner is known to hold no part of a frame

    def hello(self) -> Identity:
        identity = super().hello()
        self.window = WINDOWS[0]  # What a board loses while it boots says nothing of its buffer.
        self._greeted = True
        return identity

    def request(self, command: int, payload: bytes = b"", wait: float = 0.0) -> bytes:
        request = self._next_request(command, payload).removeprefix(frames.END)  # The call stands in its place.
        self._reply, self._heard = None, False
        for attempt in range(MAX_DAMAGED):
            self._call(self.patience + wait)
            lost = self._reply is None and not self._deliver(request)
            if self._reply is not None:
                self._between_frames = True
                return payload_of(self._reply, command)
            self.resends += 1
            if lost and attempt:  # A first loss may be noise on the line, and not a full buffer.
                self.window = self._next_window(len(request))
        raise self._no_answer(garbled=True)

    def _next_window(self, request_bytes: int) -> int:
        """If even single bytes get lost, the cause is noise, and large windows give it the fewest exchanges to hit."""
        smaller = (size for size in WINDOWS if size < min(self.window, request_bytes))
        return next(smaller, WINDOWS[0])

    def _call(self, seconds: float) -> None:
        """Call until the runner is ready, or until the reply to an earlier attempt comes at the end of a long run."""
        deadline = self._clock() + seconds
        while True:
            late = self._clock() > deadline
            if not self._between_frames:
                self._write(frames.END)
                self._listen(_SETTLE_SECONDS)
            self._between_frames = False
            if self._reply is not None:
                return
            log_of_window = self.window.bit_length() - 1
            self._write(bytes([CALL + log_of_window]))
            if self._listen(RESEND_SECONDS, READY) or self._reply is not None:
                return
            if late:
                raise self._no_answer(garbled=self._heard, seconds=seconds)

    def _deliver(self, request: bytes) -> bool:
        """Send the request and wait a while for its reply. Returns whether the runner got all of it."""
        for start in range(0, len(request), self.window):
            self._write(request[start : start + self.window])
            if not self._listen(RESEND_SECONDS + UART_FRAME_BITS * self.window / self.port.baudrate, TAKEN):
                return False
        return not self._listen(RESEND_SECONDS)

    def _listen(self, seconds: float, signal: bytes | None = None) -> bool:
        """Wait for a signal between frames, or by default for DAMAGED, and return whether it came.

        The wait also ends with the reply. It lasts for as long as a frame keeps coming, however slow the line.
        """
        deadline = self._clock() + seconds
        while True:
            # The clock is read first, so that a pause of the host's is not taken for silence while an answer waits.
            late = self._clock() > deadline
            data = self._read(1 if signal else self._waiting_bytes() or 1)
            self._heard |= bool(data)
            if data == signal and not self._inside_frame:
                return True
            for frame in filter(None, self._frames_in(data)):
                if frame.code == Status.DAMAGED:
                    if signal is None:
                        return True
                elif frame.sequence == self._sequence or frame.code == Status.FAULT:
                    self._reply = frame
                    return False
            if data and self._inside_frame:
                deadline = self._clock() + RESEND_SECONDS
            elif late:
                self._unfinished = b""
                return False

    def _waiting_bytes(self) -> int:
        """Return how many bytes have come. A read of more would wait out its timeout at the end of each reply."""
        try:
            return self.port.in_waiting  # type: ignore[attr-defined]
        except OSError as error:
            raise self._unplugged() from error

    @property
    def _inside_frame(self) -> bool:
        return self._unfinished.startswith(bytes([frames.VERSION])) and len(self._unfinished) < frames.MAX_ENCODED

    def _no_answer(self, garbled: bool, seconds: float | None = None) -> Silent | Garbled:
        where = f"{self.port.name} at {self.port.baudrate} baud" + (f" in {seconds:.0f} s" if seconds else "")
        if self._greeted and seconds:
            return Silent(f"no more answers on {where}: the firmware may have crashed. Does it have enough stack?")
        if self._greeted:
            return Garbled(f"{where} keeps losing or damaging bytes: try a lower rate, and print nothing in interrupts")
        advice = "The firmware must keep calling NAME_serve, from `nnbake generate --runner`, at that rate (--baud)"
        if garbled:
            return Garbled(f"no sound answer on {where}, though bytes came. {advice}")
        return Silent(f"no answer on {where}. {advice}. To flash nnbake's own firmware instead, give the board")
