"""Requests to a board, each carried out at most once, over a line that may damage, lose or repeat bytes.

Timeouts follow the host's clock, unless the port has a `clock` of its own. A virtual board's port does, because its
time passes only while it is being read. A run on it is therefore the same however busy the host is.
"""

import random
import struct
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from serial import SerialBase

from nnbake.boards import UART_FRAME_BITS
from nnbake.device import frames
from nnbake.device.failures import Fault, Garbled, Refused, Restarted, Silent, StaleFirmware, Unplugged
from nnbake.device.frames import Frame

HELLO = 0x01

SLICE_SECONDS = 0.002  # the timeout of one read; Windows rounds it up to its timer's tick of about 16 ms
RESEND_SECONDS = 0.5  # two of the firmware's heartbeats
SILENCE_SECONDS = 2.0
MAX_WORK_SECONDS = 120.0  # for one request, even if the heartbeat goes on
MAX_DAMAGED = 30

_READ_BYTES = 1 << 14  # more than can come in a slice, so that each read takes a whole one
_CACHES = ("instruction", "data", "prefetch")


class Status(IntEnum):
    OK = 0x80
    REFUSED = 0x81
    DAMAGED = 0x82
    NO_SESSION = 0x83
    FAULT = 0x84


@dataclass(frozen=True)
class Identity:
    build_id: str
    device_id: int
    revision: int
    clock_hz: int
    caches: tuple[str, ...]  # those switched on


class Link:
    def __init__(self, port: SerialBase) -> None:
        self.port = port
        self.resends = 0
        self._clock: Callable[[], float] = getattr(port, "clock", time.monotonic)
        self._sequence = random.getrandbits(16)  # so that replies meant for an earlier program are ignored
        self._unfinished = b""
        self._lines: deque[bytes] = deque(maxlen=10_000)
        port.timeout = SLICE_SECONDS

    def hello(self) -> Identity:
        """Start a session. A board that crashed earlier restarts on hearing this."""
        try:
            reply = self.request(HELLO)
        except Fault:
            self._discard(RESEND_SECONDS)
            reply = self.request(HELLO)
        build_id, idcode, clock_hz, caches = struct.unpack_from("<8sIII", reply)
        switched_on = tuple(name for bit, name in enumerate(_CACHES) if caches & (1 << bit))
        return Identity(build_id.hex(), idcode & 0xFFF, idcode >> 16, clock_hz, switched_on)

    def request(self, command: int, payload: bytes = b"", wait: float = 0.0) -> bytes:
        """`wait` is how many seconds the board may work without a heartbeat. After a failure, call `hello`."""
        request = self._next_request(command, payload)
        on_the_wire = UART_FRAME_BITS * (len(request) + 2 * frames.MAX_PAYLOAD) / self.port.baudrate
        elapsed = sent = alive = 0.0
        damaged, heard = 0, False
        self._write(request)
        start = self._clock()
        while damaged < MAX_DAMAGED and elapsed - alive < SILENCE_SECONDS + on_the_wire + wait:
            # The clock is read first, so that a pause of the host's is not taken for silence while an answer waits.
            elapsed = self._clock() - start
            data = self._read()
            heard |= bool(data)
            resend = elapsed - max(sent, alive) > RESEND_SECONDS + on_the_wire + wait
            for frame in self._frames_in(data):
                if frame is None or frame.code == Status.DAMAGED:
                    damaged += 1
                    resend = True
                elif frame.sequence == self._sequence or frame.code == Status.FAULT:
                    return payload_of(frame, command)
            if frames.END in data:
                alive = elapsed
            if elapsed > MAX_WORK_SECONDS + wait:
                raise Silent(f"the board is alive, but has not finished its work in {elapsed:.0f} s")
            if resend:
                self.resends += 1
                self._write(request)
                sent = self._clock() - start
        raise self._no_answer(garbled=damaged > 0 or (heard and not alive))

    def read_line(self, seconds: float) -> str | None:
        """The next line that the firmware printed, or None if none comes in time."""
        deadline = self._clock() + seconds
        while not self._lines and self._clock() < deadline:
            for frame in self._frames_in(self._read()):
                if frame and frame.code == Status.FAULT:
                    raise Fault(frame.payload)
            self._unfinished = self._take_lines(self._unfinished)
        return self._lines.popleft().decode(errors="replace") if self._lines else None

    def _next_request(self, command: int, payload: bytes) -> bytes:
        self._sequence = (self._sequence + 1) & 0xFFFF
        return frames.encode(Frame(command, self._sequence, payload))

    def _frames_in(self, data: bytes) -> list[Frame | None]:
        """The replies that `data` completes, with None for a damaged one. Printed lines are set aside."""
        *pieces, unfinished = (self._unfinished + data).split(frames.END)
        self._unfinished = unfinished[-_READ_BYTES:]
        replies: list[Frame | None] = []
        for piece in pieces:
            if frame := frames.decode(piece):
                if frame.code >= Status.OK:  # A looped-back line echoes requests.
                    replies.append(frame)
            elif self._take_lines(piece):
                replies.append(None)
        return replies

    def _take_lines(self, piece: bytes) -> bytes:
        """Set aside the whole lines of text, and return the rest. What starts as a frame does is not text."""
        if piece.startswith(bytes([frames.VERSION])):
            return piece
        *lines, rest = piece.split(b"\r\n")
        self._lines.extend(lines)
        return rest

    def _discard(self, seconds: float) -> None:
        deadline = self._clock() + seconds
        while self._clock() < deadline:
            self._frames_in(self._read())

    def _read(self, size: int = _READ_BYTES) -> bytes:
        try:
            return self.port.read(size)
        except OSError as error:
            raise self._unplugged() from error

    def _write(self, data: bytes) -> None:
        try:
            self.port.write(data)
        except OSError as error:
            raise self._unplugged() from error

    def _unplugged(self) -> Unplugged:
        return Unplugged(f"lost {self.port.name}; check the cable, and connect again")

    def _no_answer(self, garbled: bool) -> Silent | Garbled:
        where = f"{self.port.name} at {self.port.baudrate} baud"
        if garbled:
            return Garbled(f"{where} gives no sound answer: other firmware, another baud rate, or a very noisy line")
        return Silent(f"no answer on {where}: is the board powered, and flashed by nnbake?")


def payload_of(reply: Frame, command: int) -> bytes:
    if reply.version != frames.VERSION:
        raise StaleFirmware(f"the board speaks version {reply.version} of the protocol, not {frames.VERSION}: flash it")
    if reply.code == Status.FAULT:
        raise Fault(reply.payload)
    if reply.code == Status.NO_SESSION:
        raise Restarted("the board restarted")
    if reply.code != Status.OK:
        raise Refused(f"the board's firmware refused command {command:#04x}")
    return reply.payload
