"""A board on the desk, simulated: JTAG over OpenOCD's remote_bitbang on loopback, and its UART on a pseudo-terminal."""

import os
import select
import socket
import threading
import tty

from nnbake.boards import load_board
from support.debug_port import DebuggedChip, DebugPort

OPENOCD_CONFIG = """
adapter driver remote_bitbang
remote_bitbang host 127.0.0.1
remote_bitbang port {port}
transport select jtag
source [find target/{target}.cfg]
# This adapter has no speed to set.
foreach event {{reset-start reset-init}} {{ [target current] configure -event $event {{}} }}
"""

NEXT_STATE = {  # for TMS low and high
    "reset": ("idle", "reset"),
    "idle": ("idle", "select DR"),
    "select DR": ("capture DR", "select IR"),
    "select IR": ("capture IR", "reset"),
}
for path in ("DR", "IR"):
    NEXT_STATE |= {
        f"capture {path}": (f"shift {path}", f"exit1 {path}"),
        f"shift {path}": (f"shift {path}", f"exit1 {path}"),
        f"exit1 {path}": (f"pause {path}", f"update {path}"),
        f"pause {path}": (f"pause {path}", f"exit2 {path}"),
        f"exit2 {path}": (f"shift {path}", f"update {path}"),
        f"update {path}": ("idle", "select DR"),
    }
ABORT, DPACC, APACC, IDCODE, ACK_OK = 0x8, 0xA, 0xB, 0xE, 0b010


class JtagChain:
    """The core's TAP, with four instruction bits and nearest to TDO, then the boundary-scan TAP with five."""

    def __init__(self, port):
        self.port = port
        self.state, self.instruction, self.after_reset = "reset", IDCODE, True
        self.bits = self.length = self.result = self.clock = 0

    def feed(self, commands):
        answers = bytearray()
        for command in commands:
            if 0x30 <= command <= 0x37:
                if command & 4 and not self.clock:
                    self._clock_in(tms=command >> 1 & 1, tdi=command & 1)
                self.clock = command & 4
            elif command == ord("R"):
                answers.append(0x30 | (1 if self.port.chip.asleep == "deep" else self.bits & 1))
            elif command in b"rstu":
                self.port.chip.drive_reset(command in b"su")
        return answers

    def _clock_in(self, tms, tdi):
        if self.state.startswith("shift"):
            self.bits = self.bits >> 1 | tdi << self.length - 1
        self.state = NEXT_STATE[self.state][tms]
        if self.state == "reset":
            self.instruction, self.after_reset = IDCODE, True
        elif self.state == "capture IR":
            self.bits, self.length = 1 | 1 << 4, 9
        elif self.state == "update IR":
            self.instruction, self.after_reset = self.bits & 0xF, False
        elif self.state == "capture DR":
            self._capture()
        elif self.state == "update DR" and self.instruction in (DPACC, APACC):
            self._transfer(reading=self.bits & 1, register=(self.bits & 6) << 1, value=self.bits >> 3 & 0xFFFF_FFFF)

    def _capture(self):
        if self.after_reset:
            self.bits, self.length = 0x4BA0_0477 | 0x0641_5041 << 32, 64
        elif self.instruction in (ABORT, DPACC, APACC):
            self.bits, self.length = self.result << 3 | ACK_OK, 36
        else:
            self.bits, self.length = (0x4BA0_0477, 33) if self.instruction == IDCODE else (0, 2)

    def _transfer(self, reading, register, value):
        if self.port.chip.asleep == "deep":
            return
        if self.instruction == APACC:
            self.result = self.port.access_ap(self.port.select & 0xFF00_00F0 | register, None if reading else value)
        elif reading:
            self.result = self.port.read_dp(register)
        else:
            self.port.write_dp(register, value)


class SimulatedBoard:
    """A Cloud-JAM L4 that runs `elf` in a thread, between `with` and its end. `device` is its serial port."""

    def __init__(self, elf):
        self.chip = DebuggedChip(load_board("cloudjam"), elf)
        self.debug_port = DebugPort(self.chip)
        self.lock = threading.Lock()  # for a probe that calls `debug_port` from another thread
        self._server = socket.create_server(("127.0.0.1", 0))
        self._chain, self._client = JtagChain(self.debug_port), None
        self._uart, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        self.device = os.ttyname(self._terminal)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def board_file(self, folder, like, target):
        """A copy of a shipped board's file, with this probe in place of the ST-LINK."""
        board, config = load_board(like), OPENOCD_CONFIG.format(port=self._server.getsockname()[1], target=target)
        (folder / "simulated.cfg").write_text(config)
        path = folder / board.path.name
        text = board.path.read_text().replace(f'[probe]\nopenocd = "{board.probe.openocd}"', "")
        path.write_text(f'{text}\n[probe]\nopenocd = "simulated.cfg"\n')
        return path

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        os.close(self._uart)
        os.close(self._terminal)

    def _serve(self):
        try:
            while not self._stop.is_set():
                readable, _, _ = select.select([self._client or self._server, self._uart], [], [], 0.002)
                with self.lock:
                    self._attend(readable)
        finally:  # so that OpenOCD does not wait for a simulation that has failed
            self._server.close()
            if self._client:
                self._client.close()

    def _attend(self, readable):
        console = self.chip.twin.console
        if self._server in readable:
            self._client, _ = self._server.accept()
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        elif self._client in readable:
            if commands := self._client.recv(1 << 16):
                self._client.sendall(self._chain.feed(commands))
            else:
                self._client.close()
                self._client = None
        if self._uart in readable:
            console.send(os.read(self._uart, 4096))
        if not readable:
            self.chip.run(0.01)
        if console.output:
            del console.output[: os.write(self._uart, console.output)]
