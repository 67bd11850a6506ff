"""What `nnbake train` and `nnbake evaluate` do. Data is read before TensorFlow loads, so its errors come quickly."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.common.files import check_writable
from nnbake.common.progress import waiting
from nnbake.data.class_order import Labels
from nnbake.importers import keras as keras_importer
from nnbake.tflite import read_model
from nnbake.train import splits
from nnbake.train.recipe import Recipe
from nnbake.train.result_folder import result_folder

# These are the endings of the files that `_result_files` may give.
_RESULTS = ("json", "confusion.png", "roc.png", "errors.png", "learning.png")


def train(recipe: Recipe, source: Path | None, out: Path, seeds: Sequence[int] = (0,)) -> dict[str, Any]:
    """Write the first seed's model, its card, results and pictures into `out`. Returns `experiment.results`."""
    folder = result_folder(out, f"{recipe.name}.json")
    folder.check(f"{recipe.name}.{ending}" for ending in ("tflite", "keras", "md", *_RESULTS))
    dataset = recipe.data.load(source, recipe.heads)
    split = splits.fixed(dataset, recipe.split)

    keras_importer.start()
    from nnbake.train import experiment
    from nnbake.train.card import card

    outcomes = experiment.run_all(recipe, dataset, [split], seeds)
    results = experiment.results(recipe, dataset, outcomes)
    kept = outcomes[0]
    with waiting("Writing the card"), tempfile.TemporaryDirectory() as scratch:
        assert kept.network is not None
        kept.network.save(Path(scratch, "float.keras"))
        files: dict[str, str | bytes] = {
            f"{recipe.name}.tflite": kept.model,
            f"{recipe.name}.keras": Path(scratch, "float.keras").read_bytes(),
            f"{recipe.name}.md": card(recipe, results, kept.model),
        }
    folder.write(files | _result_files(recipe.name, results, _drawn(results)))
    return results


def evaluate(
    recipe: Recipe,
    source: Path | None,
    *,
    scheme: str = "fixed",
    spare_test: bool = False,
    seeds: Sequence[int] = (0,),
    model: bytes | None = None,
    labels: Labels = None,
    out: Path | None = None,
    report: Path | None = None,
) -> dict[str, Any]:
    """Train and score under a scheme of `splits.by_scheme`, or score `model` on the recipe's test groups."""
    if model and (scheme != "fixed" or len(seeds) > 1):
        raise BadInput("--model scores one trained file on the recipe's test groups; other splits and seeds retrain")
    if labels and not model:
        raise BadInput("--labels gives the order of the classes of --model; a recipe lists its own")
    stem = f"{recipe.name}.{'model' if model else scheme}"
    folder = result_folder(out, f"{stem}.json") if out else None
    if folder:
        folder.check(f"{stem}.{ending}" for ending in _RESULTS)
    if report:
        check_writable(report.parent)
    if model:
        dataset = recipe.data.load_for_model(source, recipe.heads, read_model(model).graph.metadata)
        chosen = [splits.test_only(dataset, recipe.split)]
    else:
        dataset = recipe.data.load(source, recipe.heads)
        chosen = splits.by_scheme(dataset, recipe.split, scheme, spare_test)
    if not len(chosen[0].test):
        raise BadInput(f"recipe {recipe.name} has an empty split.test, so there is nothing to evaluate on")

    from nnbake.train import experiment

    if model:
        outcomes = [experiment.rescore(recipe, dataset, chosen[0], model, labels)]
    else:
        outcomes = experiment.run_all(recipe, dataset, chosen, seeds)
    results = experiment.results(recipe, dataset, outcomes)
    pictures = _drawn(results) if folder or report else {}
    if folder:
        folder.write(_result_files(stem, results, pictures))
    if report:
        from nnbake.train.page import write_evaluation

        write_evaluation(report, results, outcomes[0].model, pictures)
    return results


def _drawn(results: dict[str, Any]) -> dict[str, bytes]:
    from nnbake.train.plots import plots

    with waiting("Drawing"):
        return plots(results)


def _result_files(stem: str, results: dict[str, Any], pictures: dict[str, bytes]) -> dict[str, str | bytes]:
    return {f"{stem}.json": json.dumps(results), **{f"{stem}.{name}": png for name, png in pictures.items()}}
