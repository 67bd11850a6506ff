"""Labels files, as people write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnbake.common.errors import BadInput
from nnbake.data.labels_file import parse_labels


@pytest.mark.parametrize(
    "text",
    [
        "0: cat\n1: big dog\n2: gnu",
        "2=gnu\r\n0=cat\r\n1 = big dog\r\n\r\n",
        "\ufeff0,cat\n1,big dog\n2,gnu\n",
        'My animals;;\n\nkey;value\n"0";"cat";\n1;big dog;\n;;\n2;gnu;',
        "# animals\n0\tcat\n1\tbig dog\n2\tgnu",
        "0 cat\n1 big dog\n2 - gnu",
        "0,,cat\n1,,big\u00a0dog\n2,,gnu",
        "cat: 0\ngnu: 2\nbig dog: 1",
        "cat\nbig dog\ngnu\n",
        "{0: 'cat',\n 1: 'big dog',\n 2: 'gnu'}",
        '{"1": "big dog", "0": "cat", "2": "gnu"}',
        '{"gnu": 2, "cat": 0, "big dog": 1}',
        '["cat", "big dog", "gnu"]',
    ],
)
def test_every_spelling_gives_the_same_labels(text):
    assert parse_labels(text.encode(), "labels.txt", 3) == ("cat", "big dog", "gnu")


def test_equal_names_are_told_apart():
    assert parse_labels(b"crane\nemu\nCrane", "labels.txt", 3) == ("crane (0)", "emu", "Crane (2)")


def test_a_name_may_start_with_a_number():
    assert parse_labels(b"coin\n5 euro\n10 euro", "labels.txt", 3) == ("coin", "5 euro", "10 euro")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"1: cat\n2: dog", "numbered 1 to 2"),
        (b"0: cat\n0: dog", "numbered 0 to 0"),
        (b"cat\ndog\ngnu", "as 3 labels"),
        (b"0,n01,cat\n1,n02,dog", "more than two columns"),
        (b"", "no labels"),
        ("0: caf\xe9\n1: tea".encode("cp1252"), "not UTF-8"),
        (b'["cat", "d\\u0000g"]', "control character"),
        (b"x" * (2 << 20), "limit of 1 MiB"),
    ],
    ids=range(8),
)
def test_what_is_unclear_is_refused(data, message):
    with pytest.raises(BadInput, match=message):
        parse_labels(data, "labels.txt", 2)


@given(st.binary() | st.text("01a ,:=\"'\n{}[]#-\t").map(str.encode))
def test_any_bytes_give_labels_or_a_message(data):
    try:
        labels = parse_labels(data, "labels.txt", 2)
    except BadInput as error:
        assert "labels.txt" in str(error)
    else:
        assert len(set(labels)) == 2 and all(labels)


def test_one_damaged_line_does_not_make_names_of_the_numbered_ones():
    with pytest.raises(BadInput, match="'O,cat' does not"):
        parse_labels(b"O,cat\n1,dog\n2,gnu", "labels.txt", 3)
