"""What `nnbake export` does: an image recipe's data, cut, scaled and split as training sees it, for other tools."""

import json
from pathlib import Path

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.image_export import new_folder, write_arrays, write_csv
from nnbake.train import splits
from nnbake.train.dataset import UNLABELLED
from nnbake.train.images import ImagesTable
from nnbake.train.recipe import Recipe


def export_images(recipe: Recipe, source: Path | None, out: Path, csv_rows: int) -> dict[str, int]:
    """Write the parts, and return their sizes. The labels have a column for each head, but the CSV only the first."""
    if not isinstance(recipe.data, ImagesTable):
        raise BadInput(f"recipe {recipe.name} is for {recipe.data.kind}, and only pictures can be exported")
    if any(head.regresses for head in recipe.heads):
        raise BadInput(f"recipe {recipe.name} has a regression head, and only classes can be exported")
    with new_folder(out) as folder:
        dataset = recipe.data.load(source, recipe.heads)
        split = splits.fixed(dataset, recipe.split)
        pixels, first = dataset.images.pixels, dataset.labels[:, 0]
        parts = {"train": split.train, "validation": split.validation, "test": split.test}
        for part, rows in parts.items():
            write_arrays(folder, part, pixels, first if len(recipe.heads) == 1 else dataset.labels, rows)
        chosen = np.random.default_rng(0).permutation(split.test[first[split.test] != UNLABELLED])[:csv_rows]
        if len(chosen):
            write_csv(folder / "samples.csv", pixels[chosen], first[chosen])
        classes = {head.name: head.classes for head in recipe.heads}
        (folder / "classes.json").write_text(json.dumps(classes, indent=2), encoding="utf-8")
    return {part: len(rows) for part, rows in parts.items()}
