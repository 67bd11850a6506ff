"""A pyOCD probe that leads to a SimulatedBoard."""

from pyocd.core.exceptions import TransferError, TransferFaultError
from pyocd.probe.debug_probe import DebugProbe


def probe_class(board):
    port = board.debug_port

    class SimulatedProbe(DebugProbe):
        vendor_name = product_name = unique_id = "simulated"
        supported_wire_protocols = (DebugProbe.Protocol.DEFAULT, DebugProbe.Protocol.SWD)
        wire_protocol = DebugProbe.Protocol.SWD
        capabilities = frozenset({DebugProbe.Capability.MANAGED_AP_SELECTION})
        is_open = False

        @classmethod
        def get_all_connected_probes(cls, unique_id=None, is_explicit=False):
            return [cls()]

        @classmethod
        def get_probe_with_id(cls, unique_id, is_explicit=False):
            return None

        def open(self):
            self.is_open = True

        def close(self):
            self.is_open = False

        def _needs_nothing(self, *_):
            pass

        connect = disconnect = set_clock = _needs_nothing

        def assert_reset(self, asserted):
            with board.lock:
                board.chip.drive_reset(asserted)

        def is_reset_asserted(self):
            return board.chip.in_reset

        def _require_answer(self):
            if board.chip.asleep == "deep":
                raise TransferError("No ACK")

        def read_dp(self, addr, now=True):
            self._require_answer()
            value = port.read_dp(addr)
            return value if now else lambda: value

        def write_dp(self, addr, data):
            self._require_answer()
            port.write_dp(addr, data)

        def write_ap(self, addr, data):
            self._require_answer()
            with board.lock:
                value = port.access_ap(addr, data)
            if port.control & port.STICKY_ERROR:
                raise TransferFaultError()
            return value

        def read_ap(self, addr, now=True):
            value = self.write_ap(addr, None)
            return value if now else lambda: value

        def read_ap_multiple(self, addr, count=1, now=True):
            values = [self.read_ap(addr) for _ in range(count)]
            return values if now else lambda: values

        def write_ap_multiple(self, addr, values):
            for value in values:
                self.write_ap(addr, value)

    return SimulatedProbe
