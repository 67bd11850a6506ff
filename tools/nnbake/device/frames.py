"""The link's frames: a header, a payload and their CRC-32, between SLIP delimiters. See docs/protocol.md."""

import struct
import zlib
from typing import NamedTuple

VERSION = 1
MAX_PAYLOAD = 1024
MAX_ENCODED = 2 * (MAX_PAYLOAD + 8) + 2  # with the header, the CRC and the delimiters, and every byte escaped
END = b"\xc0"

_ESCAPE, _ESCAPED_END, _ESCAPED_ESCAPE = b"\xdb", b"\xdb\xdc", b"\xdb\xdd"
_HEADER = struct.Struct("<BBH")
_CRC = struct.Struct("<I")


class Frame(NamedTuple):
    code: int  # a request's command, or a reply's status
    sequence: int
    payload: bytes = b""
    version: int = VERSION


def encode(frame: Frame) -> bytes:
    body = _HEADER.pack(frame.version, frame.code, frame.sequence) + frame.payload
    body += _CRC.pack(zlib.crc32(body))
    return END + body.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(END, _ESCAPED_END) + END


def decode(between_delimiters: bytes) -> Frame | None:
    """Return the frame, or None if the bytes are not a sound one."""
    data = between_delimiters.replace(_ESCAPED_END, END).replace(_ESCAPED_ESCAPE, _ESCAPE)
    body, crc = data[: -_CRC.size], data[-_CRC.size :]
    if len(body) < _HEADER.size or crc != _CRC.pack(zlib.crc32(body)):
        return None
    version, code, sequence = _HEADER.unpack_from(body)
    return Frame(code, sequence, body[_HEADER.size :], version)
