"""A first recipe for a folder or zip of pictures."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.data import image_labels, regions
from nnbake.data.image_files import Entry, decode, open_entries
from nnbake.data.image_labels import Catalogue
from nnbake.data.names import distinct, folded, listed
from nnbake.train.starter.draft import MOST_CLASSES, Answers, Draft, Question, checked, head

OPTIONS = ("classes", "group", "region")

_PARTS = {"test": r"test(ing)?([-_ ]?set)?", "other": r"(train(ing)?|val(id|idation)?)([-_ ]?set)?"}
_GROUP_FOLDER = re.compile(
    "|".join([*_PARTS.values(), r"(cam|camera|day|scene|session|site|subject|person|batch)[-_ ]?\w?\d*|\d{4}[-_\d]+"]),
    re.IGNORECASE,
)
_LONGER_SIDE, _SHORTEST_SIDE = 64, 8
_PICTURES_TO_MEASURE = 9


def draft(source: Path, answers: Answers) -> Draft:
    notes = ["The network sees the pictures in grey, so it cannot tell classes that differ only in colour."]
    with open_entries(source) as entries:
        pictures = [entry for entry in entries if entry.is_image]
        if not pictures:
            raise BadInput(f"{source} holds no pictures")
        names, files = [entry.name for entry in pictures], {Path(each.name).name.casefold(): each for each in entries}
        if table := files.get(image_labels.FILE_NAME):
            catalogue = image_labels.from_table(table, names)
            heads = _heads_of_table(catalogue, answers, notes)
        elif answers.predict:
            raise BadInput(f"--predict needs a {image_labels.FILE_NAME} with the columns file and {answers.predict[0]}")
        else:
            heads = [head("label", answers.classes or _class_folders(names))]
            catalogue = image_labels.from_folders(names, heads[0]["classes"])
        region, size = _region(files.get(regions.FILE_NAME), answers.region)
        size = size or _usual_size(pictures)

    groups = image_labels.groups_from_names(catalogue.names, answers.group) if answers.group else catalogue.groups
    if not groups:
        notes.append("If some pictures are near-duplicates, as a video's frames are, say what they share with --group.")
    tested = [name for name in distinct(groups or ()) if re.search(rf"(^|/){_PARTS['test']}(/|$)", name, re.IGNORECASE)]
    scale = min(1, _LONGER_SIDE / max(size))
    height, width = (max(_SHORTEST_SIDE, round(side * scale)) for side in size)
    return checked(
        "pictures.toml.j2",
        source,
        {"Size": f"{size[1]:.0f}x{size[0]:.0f}{f' in the region {region}' if region else ''}, as {width}x{height}"},
        notes,
        heads=heads,
        height=height,
        width=width,
        choices={key: value for key, value in (("region", region), ("group", answers.group)) if value},
        regresses=bool(answers.predict),
        test=tested or 0.2,
    )


def _class_folders(names: Sequence[str]) -> list[str]:
    """Find the one level of folders that varies, and is not named like the parts of a split, cameras or days."""
    paths = [name.split("/")[:-1] for name in names if "/" in name]
    levels = [distinct(level) for level in zip(*paths, strict=False)]
    if len(set(map(len, paths))) > 1:
        levels.append(distinct(path[-1] for path in paths))
    varying = [level for level in levels if len(level) > 1]
    candidates = [level for level in varying if not all(map(_GROUP_FOLDER.fullmatch, level))]
    if not varying:
        raise BadInput(
            f"nothing gives the class of {names[0]}. Put the pictures in a folder for each class, or list them in "
            f"a {image_labels.FILE_NAME} with the columns file and label."
        )
    if len(candidates) != 1:
        examples = (",".join(level[:MOST_CLASSES]) for level in candidates or varying)
        raise Question(f"Which folders of a path like {names[0]} are the classes?", "classes", *examples)
    return candidates[0]


def _heads_of_table(catalogue: Catalogue, answers: Answers, notes: list[str]) -> list[dict[str, Any]]:
    """Make a head for each number to predict or, if there is none, for each column that looks like classes."""
    if answers.predict:
        return [head(title) for title in answers.predict]
    heads, unused = [], []
    for title, cells in catalogue.columns.items():
        classes = distinct(cells)
        measured = any(re.fullmatch(r"[-+]?\d*[.,]\d+", name) for name in classes)
        few = 2 <= len(classes) <= min(MOST_CLASSES, len(cells) / 2) and not measured
        wanted = not answers.classes or set(map(folded, answers.classes)) == set(map(folded, classes))
        if few and wanted and head(title)["name"] == title:
            heads.append(head(title, answers.classes or classes))
        else:
            unused.append(title)
    if not heads:
        raise Question(
            f"No column of {image_labels.FILE_NAME} holds classes, under a heading of plain letters without spaces. "
            "Does one hold a number to predict?",
            "predict",
            *unused or ["weight"],
        )
    if unused:
        notes.append(f"These columns are not used: {listed(unused)}. --predict learns a number.")
    return heads


def _region(file: Entry | None, wanted: str | None) -> tuple[str | None, tuple[float, float] | None]:
    """The region's name, and its height and width."""
    crops = regions.parse_regions(file.read()) if file else {}
    if not crops and not wanted:
        return None, None
    if not wanted and len(crops) > 1:
        raise Question(f"Which region of {regions.FILE_NAME} should the network look at?", "region", *crops)
    for name, crop in crops.items():
        if not wanted or folded(name) == folded(wanted):
            return name, (crop.height, crop.width)
    raise BadInput(f"the data has no {regions.FILE_NAME} with a region {wanted}")


def _usual_size(pictures: Sequence[Entry]) -> tuple[float, float]:
    some = pictures[:: max(1, len(pictures) // _PICTURES_TO_MEASURE)]
    heights, widths = zip(*(decode(entry.read(), entry.name).shape for entry in some), strict=True)
    return median(heights), median(widths)
