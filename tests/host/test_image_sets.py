"""Classes, groups and regions of a set of pictures."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nnbake.common.errors import BadInput
from nnbake.data.images import allocate, read_images
from nnbake.data.pixels import Crop

FRAME = np.random.default_rng(0).integers(0, 256, (12, 16), np.uint8)
REGIONS = "frame = { width = 16, height = 12 }\n[regions]\nDoor = { x = 2, y = 3, width = 8, height = 4 }\n"


def make(folder, *names, **texts):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(FRAME).save(folder / name)
    for stem, text in texts.items():
        (folder / {"labels": "labels.csv", "regions": "regions.toml"}[stem]).write_text(text)
    return folder


def catalogue(folder, **options):
    return read_images(folder, (2, 2), **options).catalogue


def test_the_innermost_folder_is_the_class_and_those_above_are_the_group(tmp_path):
    found = catalogue(make(tmp_path, "A/busy/1.png", "A/free/1.png", "B/Busy/1.png"))
    assert found.labels("", ["busy", "free"]).tolist() == [0, 1, 0]
    assert found.groups == ["A", "A", "B"]


def test_known_classes_may_lie_above_the_groups_and_keep_their_order(tmp_path):
    classes = ["free", "busy"]
    found = catalogue(make(tmp_path, "busy/monday/1.png", "free/tuesday/1.png"), classes=classes)
    assert (found.labels("", classes).tolist(), found.groups) == ([1, 0], ["monday", "tuesday"])


def test_a_misspelt_class_folder_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"bussy/1\.png is labelled 'bussy'"):
        catalogue(make(tmp_path, "bussy/1.png", "free/1.png")).labels("", ["free", "busy"])


def test_loose_pictures_have_no_labels_and_no_groups(tmp_path):
    found = catalogue(make(tmp_path, "1.png", "2.png"))
    assert (found.labels("", ["on"]).tolist(), found.groups) == ([-1, -1], None)


def test_a_zip_for_each_class(tmp_path):
    for name, inside in (("busy", "busy/1.raw"), ("free", "1.raw")):
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr(inside, bytes(4))
    found = catalogue(tmp_path)
    assert (found.column(), found.groups) == (["busy", "free"], None)
    (tmp_path / "free").mkdir()
    (tmp_path / "free/1.raw").write_bytes(bytes(4))
    with pytest.raises(BadInput, match=r"free/1\.raw twice"):
        catalogue(tmp_path)


def test_groups_from_a_pattern(tmp_path):
    make(tmp_path, "A/busy/0800_12.png", "B/free/0900_3.png")
    assert catalogue(tmp_path, group=r"(\w)/\w+/\d+_(\d+)").groups == ["A/12", "B/3"]
    with pytest.raises(BadInput, match="does not match B/free"):
        catalogue(tmp_path, group="(A)/")


@pytest.mark.parametrize(
    "text",
    [
        "file,group,door,lamp\nday/2.png,x,open,\nday/1.png,y,shut,on\n",
        "\ufeffMy labels\r\n\r\nDoor;FILE;Group;Lamp\r\nOpen ;day\\2.PNG;X;\r\n;;;\r\nSHUT;1.png;y;on\r\n",
    ],
)
def test_labels_csv_answers_several_questions(tmp_path, text):
    found = catalogue(make(tmp_path, "day/1.png", "day/2.png", labels=text))
    assert (found.names, found.groups) == (["day/2.png", "day/1.png"], ["x", "y"])
    assert found.labels("door", ["shut", "open"]).tolist() == [1, 0]
    assert found.labels("", ["off", "on"]).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,door\n3.png,open\n", "'3.png', which is not among the pictures"),
        ("file,door\n1.png,open\n", "could be a/1.png or b/1.png"),
        ("file,door\na/1.png,open\nA/1.png,shut\n", "lists a/1.png twice"),
        ("file,group,door\na/1.png,x,open\nb/1.png,,open\n", "no group for b/1.png"),
        ("file,door,DOOR\na/1.png,open,shut\n", "several columns named"),
        ("picture,door\na/1.png,open\n", "file"),
        ("file,door\n", "labels.csv"),
    ],
)
def test_a_doubtful_labels_csv_is_refused(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        catalogue(make(tmp_path, "a/1.png", "b/1.png", labels=text))


def test_a_named_region_is_cut_from_whole_frames(tmp_path):
    found = read_images(make(tmp_path, "open/1.png", regions=REGIONS), (4, 8, 1), region="door")
    assert found.crop == Crop(2, 3, 8, 4, (12, 16))
    assert np.array_equal(found.pixels[0, ..., 0], FRAME[3:7, 2:10])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (REGIONS.replace("Door", "lamp"), "no region 'door'; it has lamp"),
        (REGIONS.replace("x = 2", "x = 9"), "does not lie inside"),
        (REGIONS.replace("x = 2", "left = 2"), "regions.Door.left: unknown key"),
        ("format = 2\n" + REGIONS, "format"),
        ("[", "regions.toml"),
    ],
)
def test_a_bad_regions_file_is_refused(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        read_images(make(tmp_path, "open/1.png", regions=text), (4, 8), region="door")


def test_limits(tmp_path):
    with pytest.raises(BadInput, match="holds no pictures"):
        catalogue(tmp_path)
    with pytest.raises(BadInput, match="limit of 16 GiB"):
        allocate(1_000_000, (480, 640))


def test_another_questions_column_is_never_taken_by_mistake(tmp_path):
    found = catalogue(make(tmp_path, "1.png", labels="file,lamp\n1.png,on\n"))
    assert found.labels("door", ["off", "on"]).tolist() == [-1]
    found = catalogue(make(tmp_path, labels="file,lamp,door\n1.png,on,off\n"))
    with pytest.raises(BadInput, match="both hold the model's classes"):
        found.labels("", ["off", "on"])


def test_accents_as_macos_spells_them(tmp_path):
    found = catalogue(make(tmp_path, "occupe\u0301/1.png", "libre/1.png"))
    assert found.labels("", ["libre", "occupé"]).tolist() == [0, 1]


@pytest.mark.parametrize(("folder", "labels"), [("holiday", [-1, -1]), ("On", [1, 1])])
def test_the_folder_inside_a_zip_is_no_class_unless_it_is_named_after_one(tmp_path, folder, labels):
    make(tmp_path / "set", f"{folder}/1.png", f"{folder}/2.png")
    archive = Path(shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"))
    assert catalogue(archive, classes=["off", "on"]).labels("", ["off", "on"]).tolist() == labels


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("labels.csv", "file,label\n1.png,on\n", ["labels.csv lists 1 of the 2 pictures; the rest were left out"]),
        ("labels.csv", "file,lamp\n1.png,on\n2.png,on\n", ["heading must be 'label' or 'door', and it has lamp"]),
        ("truth.csv", "file,label\n1.png,on\n", ["truth.csv was not read"]),
        ("labels.csv", "file,door\n1.png,on\n2.png,\n", []),
    ],
)
def test_pictures_and_labels_that_are_passed_over_are_named(tmp_path, name, text, said):
    (make(tmp_path, "1.png", "2.png") / name).write_text(text)
    notes = read_images(tmp_path, (2, 2)).omissions("door", ["off", "on"])
    assert all(words in note for words, note in zip(said, notes, strict=True))
