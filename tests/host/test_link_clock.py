"""The link's timeouts on a real port, whose reads may take far longer than was asked."""

from types import SimpleNamespace

import pytest

from nnbake.device import failures, frames, link


class SlowPort:
    """Each read takes `read_seconds` of a simulated host clock, and gives the next of `replies` if there is one."""

    name, baudrate = "COM4", 921_600

    def __init__(self, monkeypatch, read_seconds):
        self.read_seconds, self.now, self.written, self.replies = read_seconds, 0.0, [], []
        monkeypatch.setattr(link, "time", SimpleNamespace(monotonic=lambda: self.now))

    def read(self, size):
        self.now += self.read_seconds
        return self.replies.pop(0) if self.replies else b""

    def write(self, data):
        self.written.append(self.now)


@pytest.mark.parametrize("read_seconds", [0.0001, 0.002, 0.016])
def test_timeouts_do_not_depend_on_how_long_a_read_takes(monkeypatch, read_seconds):
    port = SlowPort(monkeypatch, read_seconds)
    with pytest.raises(failures.Silent):
        link.Link(port).hello()
    assert port.now == pytest.approx(link.SILENCE_SECONDS, abs=0.1)
    assert port.written[1] == pytest.approx(link.RESEND_SECONDS, abs=0.1)

    port.now = 0.0
    assert link.Link(port).read_line(1.0) is None
    assert port.now == pytest.approx(1.0, abs=0.02)


def test_an_answer_that_came_while_the_host_was_paused_is_taken(monkeypatch):
    monkeypatch.setattr(link.random, "getrandbits", lambda bits: 0)
    port = SlowPort(monkeypatch, 10 * link.SILENCE_SECONDS)
    port.replies = [b"", frames.encode(frames.Frame(link.Status.OK, 1, b"answer"))]
    assert link.Link(port).request(0x20) == b"answer"
