"""CSV files give the clean file's values however they were saved, or a message that names the place."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnbake.common.errors import BadInput
from nnbake.data.table import parse_table

CLEAN = "ax,ay,label\n1.5,-2,walk\n0.25,1000,run\n-3e-2,4,walk\n"
ROWS = CLEAN.partition("\n")[2]
SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
    "quoted decimal commas": 'ax,ay,label\n"1,5",-2,walk\n"0,25",1000,run\n"-0,03",4,walk',
    "grouped": CLEAN.replace("1000", '"1,000"'),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , ").upper().replace("WALK", "walk").replace("RUN", "run"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Wrist test, 12 May 2025\n,,\nSubject,3\n" + CLEAN,
    "units": "ax,ay,label\ng,g,-\n" + ROWS,
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n,,,\n"),
    "comments": "# logger 2.1\n" + CLEAN + "# end\n",
    "repeated header": CLEAN.replace("\n0.25", "\nax,ay,label\n0.25"),
    "comment without a space": CLEAN + "#end of the log\n",
    "grouped with spaces": CLEAN.replace(",", ";").replace("1000", "1\N{NO-BREAK SPACE}000"),
    "typographic minus": CLEAN.replace(",-2", ",\N{MINUS SIGN}2"),
}


def table_of(text, **options):
    return parse_table(text.encode(), "data.csv", **options)


@pytest.mark.parametrize("name", SAVED_AS)
def test_the_way_of_saving_does_not_matter(name):
    table = table_of(SAVED_AS[name])
    assert [table.find(heading) for heading in ("ax", "AY", "label", "az")] == [0, 1, 2, None]
    assert table.numbers([0, 1]).tolist() == [[1.5, -2], [0.25, 1000], [-0.03, 4]]
    assert table.texts(2) == ["walk", "run", "walk"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("a;b\n1,234;5\n", "line 2: 1,234 could hold decimals"),
        ("1.5,2\n3,4\n5,6,7\n", "line 3: 3 values"),
        ("a,b\n1.5,2\n3\n4,5\n", r"line 3, column 2 \(b\): the value is missing"),
        ("1.5,oops,3\n4,5,6\n7,8,9\n", "line 1, column 2: 'oops'"),
        ("a,b\n1.5,2\n#DIV/0!,4\n", "line 3, column 1"),
        ("a,b\n1.5,2\nTotal,2\n", "'Total' is not a number"),
        ("a;b\n1,5;2\n2.25;3\n", "'2.25' is not a number"),
        ("a,b\n1.5,2\n3,1 2\n", "line 3, column 2 .b.: '1 2' is not a number"),
        ("a;b\n1,5;2\n3;1'23\n", "1'23\" is not a number"),
        ("a,b\n1.5,2\n3,1_2\n", "'1_2' is not a number"),
        ('a,b\n1.5,2\n3,"1,2"\n', "'1,2' is not a number"),
        ("0,1,2,3\n7,5,9,1\n", "could be a header"),
        ("1.5,2\n".encode("utf-16").decode("latin-1"), "CSV UTF-8"),
    ],
)
def test_what_is_wrong_or_open_is_named(text, message):
    with pytest.raises(BadInput, match=message):
        table_of(text).numbers([0, 1])


def test_column_numbers_from_pandas_are_a_header():
    assert table_of("0,1,2\n0.5,1,2\n").numbers([0, 1, 2]).tolist() == [[0.5, 1, 2]]


def test_gaps_are_kept_on_request():
    values = table_of("t,a,b,c\n0,,,\n1,2,NaN,4\n2,3,4,5\n3,4,5,6\n").numbers([0, 2], gaps=True)
    assert np.array_equal(values, [[0, np.nan], [1, np.nan], [2, 4], [3, 5]], equal_nan=True)


def test_a_table_of_text_keeps_its_spelling():
    table = table_of("My pictures\nFile;Group\n001;1.10\n002;\n", text_under=("file",))
    assert (table.texts(0), table.texts(1)) == (["001", "002"], ["1.10", ""])


@given(
    st.lists(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", ".")]),
)
def test_any_numbers_come_back(rows, marks):
    separator, decimal = marks
    text = "\n".join(separator.join(f"{value:.17e}".replace(".", decimal) for value in row) for row in rows)
    assert table_of(text).numbers(range(3)).tolist() == rows


@settings(max_examples=400)
@given(st.text('0123456789,;.\t "\n\r#-ea\xa0²٣', max_size=40), st.sampled_from([(), ("a",)]))
def test_any_text_is_read_or_refused(text, text_under):
    with suppress(BadInput):
        table = table_of(text, text_under=text_under)
        assert table.numbers(range(table.width), gaps=True).shape == (len(table.lines), table.width)


@pytest.mark.parametrize("separator", ",;\t ")
def test_a_label_may_begin_as_a_comment_does(separator):
    table = table_of("# a comment, 2\n" + "#1,0.5,2\nnull,1.5,3\n#b,2.5,4\n".replace(",", separator))
    assert (table.texts(0), table.numbers([1]).tolist()) == (["#1", "null", "#b"], [[0.5], [1.5], [2.5]])


def test_a_quoted_cell_may_hold_tabs_and_lines():
    table = table_of('note,a\n"one\ntwo",1\n"three\tfour",2\n')
    assert (table.texts(0), table.numbers([1]).tolist()) == (["one two", "three four"], [[1], [2]])
