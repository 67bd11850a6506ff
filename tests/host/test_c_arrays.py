"""C sources that hold a .tflite, in the forms that tools and people write."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnbake.common.errors import BadInput
from nnbake.importers import c_array
from nnbake.importers.c_array import extract_model

MODEL = b"\x1c\0\0\0TFL3" + bytes(range(256)) + b'/* "*/ \\n'
OTHER = MODEL + b"more"


def listed(data=MODEL, spell="0x{:02x}".format):
    rows = (", ".join(map(spell, data[start : start + 12])) for start in range(0, len(data), 12))
    return "  " + ",\n  ".join(rows)


def array(name="net", data=MODEL):
    return f"unsigned char {name}[] = {{\n{listed(data)}\n}};\nunsigned int {name}_len = {len(data)};\n"


def quoted(spell):
    return "\n".join(f'"{"".join(map(spell, MODEL[start : start + 16]))}"' for start in range(0, len(MODEL), 16))


def printable(byte):
    letters = {10: r"\n", 9: r"\t", 34: r"\"", 92: r"\\", 39: r"\'"}
    return letters.get(byte, chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")


FORMS = {
    "xxd": array(),
    "bare list": listed() + "\n",
    "TFLite Micro": f'/* It\'s {{}} */\n#include "m.h"\nalignas(16) const uint8_t g[{len(MODEL)}] = {{{listed()},}};',
    "attribute": f"const unsigned char m[] __attribute__((aligned(4))) PROGMEM =\n{{ {listed()} }};",
    "decimal": f"const byte m[] = {{{listed(spell=str)}}};",
    "signed": f"const int8_t m[] = {{{listed(spell=lambda byte: str((byte ^ 128) - 128))}}};",
    "octal": f"char m[] = {{{listed(spell='0{:o}'.format)}}};",
    "casts and suffixes": f"char m[] = {{{listed(spell='(char) 0X{:X}u'.format)}}};",
    "characters": "char m[] = {" + listed(spell=lambda byte: f"'{printable(byte)}'") + "};",
    "C++": f"namespace a {{ constexpr std::array<uint8_t, 9> m{{{{{listed()}}}}}; }}",
    "comments in rows": array().replace(",\n", ", // 0x00, }\n /* 1, */"),
    "macro": "#define MODEL { \\\n" + listed().replace("\n", " \\\n") + "}\n",
    "sketch": f'const float in[] = {{0.5, 1}};\n{array()}void loop() {{ if (1) {{ Serial.println("{{//"); }} }}',
    "old one commented out": f"/*{array('old', OTHER)}*/\n{array()}",
    "the same twice": array() + array("copy"),
    "hexadecimal string": "const char m[] =\n" + quoted("\\x{:02x}".format) + ";",
    "octal string": f"const char *m = // the model\n{quoted(printable)};",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_bytes(form):
    assert extract_model(FORMS[form].encode()) == MODEL


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", ["macro", "comments in rows", "octal string", "bare list"])
def test_the_way_a_file_was_saved_does_not_matter(form, encoding, newline):
    assert extract_model(f"// Modèle\n{FORMS[form]}".replace("\n", newline).encode(encoding)) == MODEL


def test_several_models_are_never_chosen_between():
    source = (array("first") + array("second", OTHER)).encode()
    with pytest.raises(BadInput, match=r"several models \(first, second\).*--array NAME"):
        extract_model(source)
    assert extract_model(source, "second") == OTHER
    with pytest.raises(BadInput, match="no model named third, only first, second"):
        extract_model(source, "third")
    with pytest.raises(BadInput, match="defines net as several models"):
        extract_model(f"#ifdef BIG\n{array(data=OTHER)}#else\n{array()}#endif".encode())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("extern const unsigned char net[];", "only declares"),
        (array()[:500], "cut short: net has no closing brace"),
        (FORMS["octal string"][:200], "cut short"),
        (array().replace("0x20", "0x120", 1), "element 40 of net is '0x120'"),
        (array().replace("0x20,", "0x20", 1), "'0x20 0x21', which is not a byte"),
        (array().replace("0x20,", "0x20,,", 1), "not a byte"),
        (array().replace("0x20,", "\n#if A\n0x20,\n#endif\n", 1), "'#if A 0x20'"),
    ],
)
def test_a_source_that_cannot_be_read_is_named_with_its_fault(source, message):
    with pytest.raises(BadInput, match=message):
        extract_model(source.encode())


def test_a_source_over_the_limit_is_refused():
    with pytest.raises(BadInput, match="limit of 64 MiB"):
        extract_model(bytes(c_array.MAX_BYTES + 1))


@pytest.mark.parametrize("piece", ["/*", "{", '"', "'", '"\\', "{1,", "(a ", "a[", '"1" ', "'\\"])
def test_time_grows_no_faster_than_the_source(piece):
    start = time.process_time()
    with pytest.raises(BadInput):
        extract_model((array()[:200] + piece * 50_000).encode())
    assert time.process_time() - start < 2


@settings(max_examples=400)
@given(st.sampled_from(list(FORMS.values())), st.data())
def test_a_damaged_source_gives_a_model_or_a_message(source, data):
    damaged = bytearray(source.encode())
    marks = st.sampled_from([mark.encode() for mark in (*"{}\"'\\,;#\n09-x", "/*", "//", "\\x", "")])
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(damaged)))
        damaged[start : start + data.draw(st.integers(0, 9))] = data.draw(marks | st.binary(max_size=4))
    try:
        assert extract_model(bytes(damaged))[4:8] == b"TFL3"
    except BadInput as error:
        assert "\n" not in str(error)
