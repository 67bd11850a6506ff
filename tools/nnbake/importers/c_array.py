"""The .tflite file that a C or C++ source holds as an array, as `xxd -i` and TFLite Micro's tools write it.

The source is not preprocessed. Every list in braces and every run of string literals is a candidate, and those that
begin as a .tflite file does are models.
"""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache

from nnbake.common.errors import BadInput
from nnbake.tflite.model import IDENTIFYING_BYTES, is_tflite

MAX_BYTES = 64 << 20  # which holds a model of about 10 MiB

_BYTE_ORDER_MARKS = codecs.BOM_UTF8 + codecs.BOM_UTF16
_NAMES_SHOWN = 10
_DECLARATION_BYTES = 300  # how far before an array its name is looked for

# Closing marks are optional, so that a missing one cannot make the search start again at each opening one.
_COMMENT_OR_LITERAL = re.compile(
    rb"""//[^\n]*+|/\*.*?(?:\*/|\Z)|"(?P<string>(?:[^"\\\n]|\\.)*+)"?|'(?P<character>[^'\\\n]|\\.\w{0,2})'""", re.DOTALL
)
_LIST = re.compile(rb"\{([^{}]*+)(\}?)")
_STRINGS = re.compile(rb'(?:"\d++"\s*+)++')
_ARRAY_NAME = re.compile(rb"\b(\w++)\s*+\[(?!\[)")
_NUMBER = re.compile(rb"(?:\([\w ]++\)\s*+)?(-?)(0x[0-9a-f]{1,16}|0b[01]{1,16}|0[0-7]{0,16}|[1-9]\d{0,2})[ul]*", re.I)
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]++)|([0-7]{1,3})|(.))")
_LETTER_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


def extract_model(source: bytes, name: str | None = None) -> bytes:
    """Return the bytes of the source's one model, or of the array with this name."""
    if len(source) > MAX_BYTES:
        raise BadInput(f"it is larger than the limit of {MAX_BYTES >> 20} MiB for a C source")
    found = list(_models(source))
    if not found:
        raise BadInput("it holds no .tflite as an array. If it only declares the array, give the file that defines it")
    names = list(dict.fromkeys(array for array, _ in found))
    shown = ", ".join(names[:_NAMES_SHOWN]) + (" and more" if len(names) > _NAMES_SHOWN else "")
    models = {model for array, model in found if name in (None, array)}
    if not models:
        raise BadInput(f"it has no model named {name}, only {shown}")
    if len(models) == 1:
        return models.pop()
    if name or len(names) == 1:
        raise BadInput(f"it defines {name or shown} as several models, perhaps under #if. Keep only the one to use")
    raise BadInput(f"it holds several models ({shown}). Choose with `nnbake convert FILE --array NAME -o OUT.tflite`")


def _models(source: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the bytes of each array that begins as a .tflite file."""
    code, strings = _without_comments_and_literals(source)
    if b"{" not in code and b"=" not in code:  # `xxd -i < FILE` writes the bare list, for an #include
        code = b"{" + code + b"}"
    for match in _LIST.finditer(code):
        head = [_byte(element) for element in match[1].split(b",", IDENTIFYING_BYTES)[:IDENTIFYING_BYTES]]
        if is_tflite(bytes(value or 0 for value in head)):
            name = _name_before(code, match.start())
            if not match[2]:
                raise BadInput(f"it is cut short: {name} has no closing brace")
            yield name, _listed_bytes(name, match[1])
    for match in _STRINGS.finditer(code):
        content = b"".join(strings[int(number)] for number in re.findall(rb"\d+", match[0]))
        if is_tflite(content):
            name = _name_before(code, match.start())
            if code[match.end() : match.end() + 1] not in (b";", b"}", b",", b")"):
                raise BadInput(f"it is cut short, or something other than a string interrupts {name}")
            yield name, content


def _without_comments_and_literals(source: bytes) -> tuple[bytes, list[bytes]]:
    """Return the code and its strings. In the code, a character is its value, and a string is its number."""
    strings: list[bytes] = []

    def replacement(match: re.Match[bytes]) -> bytes:
        if match["string"] is not None:
            strings.append(_unescaped(match["string"]))
            return b'"%d"' % (len(strings) - 1)
        return b"%d" % int.from_bytes(_unescaped(match["character"])) if match["character"] else b" "

    # Windows PowerShell's `>` writes UTF-16, which without its zero bytes is the same ASCII.
    lines = source.replace(b"\0", b"").lstrip(_BYTE_ORDER_MARKS).splitlines()
    text = b"\n".join(lines).replace(b"\\\n", b"")
    return _COMMENT_OR_LITERAL.sub(replacement, text), strings


def _unescaped(literal: bytes) -> bytes:
    def value(escape: re.Match[bytes]) -> bytes:
        hexadecimal, octal, other = escape.groups()
        if other:
            return bytes([_LETTER_ESCAPES.get(other[0], other[0])])
        return bytes([(int(hexadecimal, 16) if hexadecimal else int(octal, 8)) & 0xFF])  # as compilers cut it

    return _ESCAPE.sub(value, literal)


def _listed_bytes(name: str, body: bytes) -> bytes:
    elements = body.rstrip().removesuffix(b",").split(b",")
    values = list(map(_byte, elements))
    if None in values:
        position = values.index(None)
        text = " ".join(elements[position][:200].decode("ascii", "replace").split())[:40]
        raise BadInput(f"element {position:,} of {name} is {text!r}, which is not a byte")
    return bytes(values)  # type: ignore[arg-type]


@lru_cache(maxsize=4096)  # A source spells each of the 256 values in a few ways at most.
def _byte(element: bytes) -> int | None:
    if not (number := _NUMBER.fullmatch(element.strip())):
        return None
    sign, digits = number.groups()
    is_octal = digits.isdigit() and digits.startswith(b"0")
    value = int(sign + digits, 8 if is_octal else 0)
    return value & 0xFF if -128 <= value <= 255 else None


def _name_before(code: bytes, position: int) -> str:
    """Return the name in the declaration that ends at the position: the word before `[`, or else the last word."""
    declaration = code[max(0, position - _DECLARATION_BYTES) : position].rpartition(b";")[2]
    names = _ARRAY_NAME.findall(declaration) or re.findall(rb"[A-Za-z_]\w*", declaration)
    return names[-1].decode() if names else "the array"
