"""Reading recordings, their classes and subjects, and fetching them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import create_autospec

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from nnbake.apps.activity.front_end import Layout, Signal
from nnbake.apps.activity.recordings.folder import Naming, read_folder
from nnbake.apps.activity.recordings.reading import read_timed
from nnbake.cli import main
from nnbake.common.errors import BadInput
from support.folders import assert_refused
from support.signals import RATE, motion, with_pause, write_csv, write_folder

AXES = Signal(channels=["x", "y", "z"], sensor="accelerometer", unit="g", range=4)
LAYOUT = Layout(rate=RATE, window=20, hop=10, signals=[AXES])
CLASSES = ["slow", "fast"]
CLEAN = "time,x,y,z\n0.00,0.5,-0.25,1.0\n0.02,0.25,0.0,1.5\n0.04,0.0,0.125,0.75\n"
COUNTS = [[4096, -2048, 8192], [2048, 0, 12288], [0, 1024, 6144]]


@pytest.fixture
def wfdb():
    return pytest.importorskip("wfdb", reason="needs the train extra")


def read_recording(path, layout):
    return read_timed(path, layout)[0].counts


def read_text(folder, text):
    (folder / "one.csv").write_text(text)
    return read_recording(folder / "one.csv", LAYOUT).tolist()


def write_wfdb(wfdb, folder, name, values, rate=RATE):
    wfdb.wrsamp(name, rate, ["g"] * 3, ["Z", "x", "y"], values[:, [2, 0, 1]], fmt=["16"] * 3, write_dir=str(folder))
    return folder / f"{name}.hea"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper(),
        CLEAN.replace(",", ";").replace(".", ","),
        "Exported by a logger\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN + "0.06,,0.1,1.0\n0.08,NaN,NaN,NaN\n",
        "\n".join(CLEAN.splitlines()[:1] + CLEAN.splitlines()[:0:-1]),
        CLEAN.replace("\n0.0", "\n2025-05-12T10:00:00.0"),
        "note,z,y,x,time\na,1.0,-0.25,0.5,1000\nb,1.5,0.0,0.25,1020\nc,0.75,0.125,0.0,1040\n",
    ],
)
def test_a_csv_file_however_it_was_saved(tmp_path, text):
    assert read_text(tmp_path, text) == COUNTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",z", ",w"), "no channel named z: it has time, x, y, w"),
        (CLEAN.replace("time", "X"), "several channels named x"),
        (CLEAN.partition("\n")[2], "no header row"),
        (CLEAN.replace("0.02,", "0.01,").replace("0.04,", "0.02,"), "show 100 samples a second"),
        ("Time (s),x,y,z\n0.00,0,0,1\n0.01,0,0,1\n0.02,0,0,1\n", "show 100 samples a second"),
        ("timestamp [ms],x,y,z\n0,0,0,1\n40,0,0,1\n80,0,0,1\n", "show 25 samples a second"),
        ("x,y,z\n0.1,0.2,9.8\n0.1,0.3,9.7\n", "reach 9.8.*range for them is 4"),
        ("x,y,z\n0.01,0.02,0.1\n0.01,0.03,0.1\n", "usual acceleration is 0.1 g"),
        ("x,y,z\n0.1,,1.0\n0.1,,1.0\n", "y has no valid sample"),
        (CLEAN.replace("\n0.0", "\nMonday 0.0"), "'Monday 0.00' is not a number. To check the rate"),
        (CLEAN.replace("1.5", "oops"), "line 3, column 4"),
    ],
)
def test_a_csv_file_that_would_mislead_is_refused(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        read_text(tmp_path, text)


CLOCKS = {
    "time": lambda moment: moment.isoformat(),
    "recorded": lambda moment: f"{moment:%Y-%m-%d %H:%M:%S}",
    "Zeit": lambda moment: f"{moment:%d.%m.%Y %H:%M:%S.%f}",
    "epoch (ms)": lambda moment: round(moment.timestamp() * 1000),
    "Sensor time [s]": lambda moment: moment.timestamp(),
    "unixTimestamp": lambda moment: round(moment.timestamp() * 1e6),
}


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("heading", CLOCKS)
def test_every_kind_of_clock_gives_the_rate_and_the_order(tmp_path, heading, order):
    def text(rate):
        start = datetime(2025, 5, 12, 23, 59, 56, 300_000, UTC)
        rows = [f"{CLOCKS[heading](start + timedelta(seconds=n / rate))},{n / 8192},0,1" for n in range(400)]
        return "\n".join([f"{heading},x,y,z", *rows[::order]])

    assert read_text(tmp_path, text(RATE)) == [[n, 0, 8192] for n in range(400)]
    with pytest.raises(BadInput, match="show 25 samples a second"):
        read_text(tmp_path, text(25))


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_samples_keep_their_times_and_rows_across_a_pause_and_an_incomplete_start(tmp_path, order):
    seconds = np.arange(200) / RATE + np.repeat([0, 60], 100)
    rows = [f"{round(1000 * (time + 7))},{'' if time < 0.1 else 0},0,1" for time in seconds]
    (tmp_path / "one.csv").write_text("\n".join(["ms,x,y,z", *rows[::order]]))
    timed, _ = read_timed(tmp_path / "one.csv", LAYOUT)
    np.testing.assert_allclose(timed.seconds, seconds[5:])
    assert timed.resumed.tolist() == [95] and timed.rows.tolist() == list(range(200))[::order][5:]


def ramp(empty):
    return "x,y,z\n" + "".join(f"{'' if n in empty else n / 8192},0,1\n" for n in range(400))


def test_short_gaps_keep_their_time(tmp_path):
    assert read_text(tmp_path, ramp({0, 7, 20, 21, 22, 399})) == [[n, 0, 8192] for n in range(1, 399)]


@pytest.mark.parametrize(
    ("empty", "message"),
    [(range(1, 400, 2), "x is empty in 199 of 400 samples"), (range(100, 115), "15 in a row before sample 116")],
)
def test_many_or_long_gaps_are_named(tmp_path, empty, message):
    with pytest.raises(BadInput, match=message):
        read_text(tmp_path, ramp(empty))


@settings(max_examples=150)
@given(st.integers(0, len(CLEAN)), st.integers(0, 8), st.text(',;\n"0123456789.e-xnaif', max_size=6))
def test_a_damaged_csv_file_is_read_or_refused(tmp_path_factory, place, cut, inserted):
    try:
        counts = read_text(tmp_path_factory.getbasetemp(), CLEAN[:place] + inserted + CLEAN[place + cut :])
    except BadInput as error:
        assert "one.csv" in str(error)
    else:
        assert np.shape(counts)[1] == 3


def test_a_wfdb_record_by_any_of_its_names(tmp_path, wfdb):
    values = motion(1, seconds=2)
    values[-7:, 1] = np.nan
    header = write_wfdb(wfdb, tmp_path, "ann_slow", values)
    for path in (header, header.with_suffix(".dat"), header.with_suffix("")):
        np.testing.assert_allclose(read_recording(path, LAYOUT), values[:-7] * 8192, atol=1)


def test_a_wfdb_record_at_another_rate_or_cut_short(tmp_path, wfdb):
    with pytest.raises(BadInput, match="show 100 samples a second; the recipe's rate is 50"):
        read_recording(write_wfdb(wfdb, tmp_path, "quick", motion(1), rate=100), LAYOUT)
    header = write_wfdb(wfdb, tmp_path, "cut", motion(1))
    header.with_suffix(".dat").write_bytes(bytes(100))
    with pytest.raises(BadInput, match=r"cut\.hea cannot be read"):
        read_recording(header, LAYOUT)
    header.with_suffix(".dat").unlink()
    with pytest.raises(BadInput, match=r"cut\.dat is missing"):
        read_recording(header, LAYOUT)


def described(folder, **naming):
    return [
        (each.subject, each.label, len(each.counts)) for each in read_folder(folder, LAYOUT, Naming(**naming), CLASSES)
    ]


def test_subjects_and_classes_come_from_names_in_any_case(tmp_path):
    for name in ("Ann_Lee_SLOW.CSV", "ann_lee_fast.csv", "more/bob_fast.csv", "._bob_slow.csv", "__MACOSX/x.csv"):
        write_csv(tmp_path / name, motion(1, seconds=1))
    assert described(tmp_path) == [("ann_lee", 1, 50), ("ann_lee", 0, 50), ("bob", 1, 50)]


@pytest.mark.parametrize("naming", [{}, {"names": "{subject}_*", "label_column": "label"}], ids=["names", "column"])
def test_a_pause_parts_a_file_into_recordings(tmp_path, naming):
    path = write_csv(tmp_path / "ann_slow.csv", with_pause(motion(1, seconds=1), 22), "time,x,y,z")
    path.write_text(path.read_text().replace("\n", ",slow\n").replace("z,slow", "z,label"))
    assert described(tmp_path, **naming) == [("ann", 0, 22), ("ann", 0, 28)]


def test_a_longer_label_is_not_taken_for_a_new_subject(tmp_path):
    for name in ("ann_slow.csv", "ann_not_slow.csv", "ann_not_fast.csv"):
        write_csv(tmp_path / name, motion(1, seconds=1))
    with pytest.raises(BadInput, match=r"ann_not_fast\.csv could be 'fast' by the subject 'ann_not'"):
        described(tmp_path)
    assert described(tmp_path, ignore=["*_not_*"]) == [("ann", 0, 50)]
    assert described(tmp_path, subjects=["ann_not"]) == [("ann_not", 1, 50), ("ann_not", 0, 50), ("ann", 0, 50)]


@pytest.mark.parametrize(("name", "names"), [("s1_no_fast", "{subject}_{label}"), ("fast-ish-s1", "{label}-{subject}")])
def test_a_lone_name_with_a_word_to_spare_is_asked_about(tmp_path, name, names):
    write_csv(tmp_path / f"{name}.csv", motion(1, seconds=1))
    with pytest.raises(BadInput, match=f"{name}.csv could be"):
        described(tmp_path, names=names)


@pytest.mark.parametrize(("folder", "message"), [("names", "s1_no_run.csv could be"), ("gaps", "az is empty in 249")])
def test_train_stops_on_recordings_that_would_mislead(shared, tmp_path, folder, message):
    pytest.importorskip("tensorflow", reason="needs the train extra")
    faults = shared / "faults/recordings"
    words = ["train", faults / "recipe.toml", "--data", faults / folder, "-o", tmp_path]
    done = CliRunner().invoke(main, list(map(str, words)))
    assert (done.exit_code, message in done.output, list(tmp_path.iterdir())) == (2, True, [])


def test_an_accent_is_the_same_however_the_file_system_spells_it(tmp_path):
    write_csv(tmp_path / "Zoe\u0308_slow.csv", motion(1, seconds=1))
    write_csv(tmp_path / "zo\u00eb_fast.csv", motion(1, seconds=1))
    assert {subject for subject, _, _ in described(tmp_path)} == {"zo\u00eb"}


def test_class_folders(tmp_path):
    for name in ("slow/ann-1.csv", "slow/ann-2.csv", "fast/bob-1.csv"):
        write_csv(tmp_path / name, motion(1, seconds=1))
    assert described(tmp_path, names="{label}/{subject}-*") == [("bob", 1, 50), ("ann", 0, 50), ("ann", 0, 50)]


def test_a_file_of_no_class_is_never_skipped_in_silence(tmp_path):
    write_csv(write_folder(tmp_path, ["ann"]) / "ann_swim.csv", motion(1))
    with pytest.raises(BadInput, match=r"ann_swim\.csv does not match"):
        described(tmp_path)
    assert len(described(tmp_path, ignore=["*_swim"])) == 2


def test_columns_part_one_file_into_recordings(tmp_path):
    stretches = [("1", "slow", 30), ("1", "", 25), ("1", "Fast", 21), ("2", "fast", 22), ("2", "rest", 40)]
    rows = [f"{who},{what},0.1,0.2,0.9\n" * count for who, what, count in stretches]
    (tmp_path / "all.csv").write_text("Person,Activity,x,y,z\n" + "".join(rows))
    columns = {"names": "*", "label_column": "activity", "subject_column": "person"}
    with pytest.raises(BadInput, match="from line 100 is labelled 'rest', which is not among the classes"):
        described(tmp_path, **columns)
    assert described(tmp_path, **columns, ignore=["rest"]) == [("1", 0, 30), ("1", 1, 21), ("2", 1, 22)]


def test_fetch_goes_on_after_a_failure(tmp_path, wfdb, monkeypatch):
    """The two functions of wfdb that would use the network are mocks, with the real ones' signatures."""
    asked = []

    def download(database, destination, *, records, **_):
        asked.extend(records)
        write_wfdb(wfdb, Path(destination), records[0], motion(1))
        if len(asked) == 2:
            raise ConnectionError("the line dropped")

    monkeypatch.setattr(
        wfdb, "get_record_list", create_autospec(wfdb.get_record_list, return_value=["a_slow", "a_fast"])
    )
    monkeypatch.setattr(wfdb, "dl_database", create_autospec(wfdb.dl_database, side_effect=download))
    command = ["fetch", "wrist", "-o", str(tmp_path)]

    failed = CliRunner().invoke(main, command)
    assert (failed.exit_code, "the line dropped" in failed.output) == (1, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a_slow.dat", "a_slow.hea"]
    assert CliRunner().invoke(main, command).exit_code == 0
    assert asked == ["a_slow", "a_fast", "a_fast"]
    assert described(tmp_path) == [("a", 1, 1000), ("a", 0, 1000)]
    assert CliRunner().invoke(main, ["fetch", "not a name", "-o", str(tmp_path)]).exit_code == 2

    (tmp_path / "a_fast.hea").unlink()  # as if it was stopped between a record's two files
    assert CliRunner().invoke(main, command).exit_code == 0
    for path in tmp_path.iterdir():
        path.unlink()
    (tmp_path / "a_fast.dat").write_text("mine")
    assert_refused(lambda: CliRunner().invoke(main, command), tmp_path, "a_fast.dat")
