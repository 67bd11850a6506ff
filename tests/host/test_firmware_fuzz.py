"""The firmware's frame parser and command handlers, on the host under ASan and UBSan."""

import random
import shutil
import struct
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnbake.common.files import write_files
from nnbake.device import frames
from nnbake.device.frames import Frame
from nnbake.device.link import HELLO, Status
from nnbake.device.paced_link import READY, TAKEN
from nnbake.device.runner import Command
from support.toy_models import ACCUMULATE, INVERT, toy_app

SIZE = 2500
EDGES = [0, 0, 0, 1, 2, 1016, SIZE - 1, SIZE, SIZE + 1, 2**31, 2**32 - 1000, 2**32 - 1]


@pytest.fixture(scope="module")
def exchange(tmp_path_factory, request):
    """A function from the bytes that a fresh board receives to the frames that it sends."""
    if not shutil.which("cc"):
        pytest.skip("needs a host C compiler")
    folder = tmp_path_factory.mktemp("runner")
    app = toy_app(invert=(INVERT, SIZE), accumulate=(ACCUMULATE, 4))
    write_files(folder, {**app.generated, **app.models[0].files, **app.models[1].files})
    sources = [request.path.parent / "programs/runner_on_host.c", *folder.glob("*.c")]
    flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", f"-DARENA_BYTES={app.arena}"]
    subprocess.run(["cc", *flags, f"-I{folder}", *sources, "-o", folder / "runner"], check=True)

    def run(stream):
        done = subprocess.run([folder / "runner"], input=stream, capture_output=True, timeout=60, check=False)
        assert done.returncode == 0, done.stderr.decode()
        pieces = done.stdout.split(frames.END)
        assert not b"".join(pieces[::2]).translate(None, READY + TAKEN)
        replies = [frames.decode(piece) for piece in pieces[1::2]]
        assert None not in replies
        return replies

    return run


def request(command, sequence, index=0, offset=0, data=b""):
    return frames.encode(Frame(command, sequence & 0xFFFF, struct.pack("<II", index, offset) + data))


def rubbish(rng):
    frame = bytearray(request(rng.choice(list(Command)), rng.getrandbits(16), data=rng.randbytes(rng.randrange(40))))
    frame[rng.randrange(1, len(frame) - 1)] ^= 1 << rng.randrange(8)
    overlong = frames.encode(Frame(Command.WRITE, 0, rng.randbytes(rng.randrange(1025, 1040))))
    special = bytes(rng.choices(b"\xc0\xdb\xdc\xdd\x01\xf0\xf3\xf8", k=rng.randrange(30)))
    return rng.choice([frame, frame[: rng.randrange(len(frame) - 1)], overlong, special, rng.randbytes(1500)])


@pytest.mark.parametrize("seed", range(3))
def test_every_sound_request_gets_one_reply_whatever_surrounds_it(exchange, seed):
    rng, first = random.Random(seed), 60_000  # the sequence number wraps on the way
    stream, count = [request(HELLO, first)], 8000
    for sequence in range(first + 1, first + count):
        command = rng.choice([*Command, *Command, rng.randrange(256)])
        data = rng.randbytes(rng.choice([0, 1, 4, 1016, rng.randrange(1016)]))
        stream.append(rubbish(rng) if rng.random() < 0.3 else b"")
        if rng.random() < 0.05:
            stream.append(frames.encode(Frame(command, sequence & 0xFFFF, data[: rng.randrange(8)])))
        else:
            stream.append(request(command, sequence, rng.choice(EDGES), rng.choice(EDGES), data))
    answers = [reply for reply in exchange(b"".join(stream)) if reply.code != Status.DAMAGED]
    assert [answer.sequence for answer in answers] == [(first + n) & 0xFFFF for n in range(count)]
    assert {answer.code for answer in answers} == {Status.OK, Status.REFUSED}


def test_a_repeated_request_is_answered_again_but_not_carried_out(exchange):
    setup = request(HELLO, 1) + request(Command.RESET, 2, 1) + request(Command.WRITE, 3, data=b"\1\2\3\4")
    replies = exchange(setup + 3 * request(Command.RUN, 4) + request(Command.READ, 5))
    assert [reply.sequence for reply in replies] == [1, 2, 3, 4, 4, 4, 5]
    assert replies[-1].payload == b"\1\2\3\4"


def test_requests_outside_a_session_or_of_another_version_are_turned_away(exchange):
    other_version = frames.encode(Frame(HELLO, 7, version=2))
    replies = exchange(request(Command.RESET, 1) + other_version + request(HELLO, 1) + request(Command.RESET, 3))
    assert [reply.code for reply in replies] == [Status.NO_SESSION, Status.REFUSED, Status.OK, Status.NO_SESSION]


@given(st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\x00a"), max_size=30).map(bytes), st.integers(0, 0xFFFF))
def test_the_hosts_framing_round_trips(payload, sequence):
    frame = Frame(0xC0, sequence, payload)
    before, inside, after = frames.encode(frame).split(frames.END)
    assert (before, frames.decode(inside), after) == (b"", frame, b"")
    assert frames.decode(payload) is None
