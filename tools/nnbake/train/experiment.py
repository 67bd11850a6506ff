"""Training a recipe on one split or many, with one seed or several, and collecting what it scored."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.class_order import Labels, classes_from_data, known_classes
from nnbake.data.names import folded
from nnbake.importers.keras.framework import keras
from nnbake.ir.labels import stored_heads
from nnbake.tflite import read_model
from nnbake.train import export
from nnbake.train.dataset import UNLABELLED, Dataset, Feed
from nnbake.train.fit import History, batches, fit, float_scores
from nnbake.train.recipe import Recipe
from nnbake.train.scoring import Scores, errors, figures, int8_scores, joined, spread, titles
from nnbake.train.splits import Split

_GROUPS_TO_NAME = 12


@dataclass(frozen=True)
class Outcome:
    split: Split
    seed: int | None  # None for a model that was trained earlier
    model: bytes = field(repr=False)  # the int8 .tflite; empty if it was not asked for
    scores: dict[str, Scores] = field(repr=False)  # of the split's test examples, under "float" and "int8"
    history: History | None = None
    network: keras.Model | None = None


def run(
    recipe: Recipe, dataset: Dataset, split: Split, seed: int = 0, *, int8: bool = True, feed: Feed | None = None
) -> Outcome:
    """Train once. The test examples are used for the scores alone."""
    feed = feed or dataset.feed(split.train)
    network, history = fit(recipe, feed, dataset, split, seed)
    model = export.trained(recipe, network, feed, split) if int8 else b""
    scores = {}
    if len(split.test):
        scores["float"] = float_scores(recipe, network, feed, split.test)
        if int8:
            scores["int8"] = int8_scores(model, map(feed.batch, batches(recipe, split.test)))
    return Outcome(split, seed, model, scores, history, network)


def run_all(
    recipe: Recipe, dataset: Dataset, splits: Sequence[Split], seeds: Sequence[int], *, int8: bool = True
) -> list[Outcome]:
    outcomes = []
    for split in splits:
        feed = dataset.feed(split.train)
        outcomes += [run(recipe, dataset, split, seed, int8=int8, feed=feed) for seed in seeds]
    return outcomes


def rescore(recipe: Recipe, dataset: Dataset, split: Split, model: bytes, labels: Labels = None) -> Outcome:
    """Score a .tflite that was trained earlier on the split's test examples."""
    graph = read_model(model).graph
    if [tensor.shape[1:] for tensor in graph.inputs] != [recipe.data.input_shape()]:
        raise BadInput(f"the model's input is {graph.inputs[0].shape}; the recipe gives {recipe.data.input_shape()}")
    classes = [tuple(head.classes) for head in recipe.heads]
    sizes = [tensor.size for tensor in graph.outputs]
    stored = list(stored_heads(graph.metadata).values())
    if sizes != [head.size for head in recipe.heads] or stored not in (classes, []):
        raise BadInput("the model's classes are not the recipe's, in the same order")
    feed = dataset.stored_feed(graph.metadata)
    places = [_places(names, names if stored else (), labels) if names else [0] for names in classes]
    scores = int8_scores(model, map(feed.batch, batches(recipe, split.test)))
    return Outcome(split, None, model, {"int8": [each[:, own] for each, own in zip(scores, places, strict=True)]})


def _places(classes: tuple[str, ...], stored: tuple[str, ...], labels: Labels) -> list[int]:
    """Return the position of each of a head's classes among the model's scores."""
    order = known_classes(stored, labels, len(classes)) or classes_from_data(classes, labels, len(classes))
    if set(map(folded, order)) != set(map(folded, classes)):
        raise BadInput(f"the model's classes, {', '.join(order)}, are not the recipe's: {', '.join(classes)}")
    return [list(map(folded, order)).index(folded(name)) for name in classes]


def results(recipe: Recipe, dataset: Dataset, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Every figure, as JSON data. A seed's folds are pooled, as one fold may hold a single class.

    runs[seed].figures[head]["float" or "int8"] is `scoring.figures`, or `scoring.errors` for a regression;
    summary[head][...][figure] spans the seeds.
    """
    runs = []
    for seed in dict.fromkeys(outcome.seed for outcome in outcomes):
        own = [outcome for outcome in outcomes if outcome.seed == seed]
        histories = {each.split.name: asdict(each.history) for each in own if each.history}
        runs.append({"seed": seed, "figures": _pooled(recipe, dataset, own), "histories": histories})
    first: dict[str, Any] = runs[0]
    summary = {
        head: {
            form: {name: spread(_figure(each, head, form, name) for each in runs) for name in titles(own)}
            for form, own in forms.items()
        }
        for head, forms in first["figures"].items()
    }
    network = outcomes[0].network
    return {
        "format": 1,
        "recipe": recipe.name,
        "data": dataset.summary,
        "parameters": network.count_params() if network else None,
        "splits": [_described(dataset, each.split) for each in outcomes if each.seed == first["seed"]],
        "summary": summary,
        "runs": runs,
    }


def _figure(run: dict[str, Any], head: str, form: str, name: str) -> float | None:
    return run["figures"][head][form][name]


def _pooled(recipe: Recipe, dataset: Dataset, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    tested = np.concatenate([outcome.split.test for outcome in outcomes])
    labels = dataset.labels[tested]
    scores = {form: joined(outcome.scores[form] for outcome in outcomes) for form in outcomes[0].scores}
    return {
        head.name: {
            form: errors(dataset.numbers[head.name][tested], scores[form][number][:, 0], head.unit)
            if head.regresses
            else figures(labels[:, number], scores[form][number], head.classes)
            for form in scores
        }
        for number, head in enumerate(recipe.heads)
        if (labels[:, number] != UNLABELLED).any()
    }


def _described(dataset: Dataset, split: Split) -> dict[str, Any]:
    parts: dict[str, Any] = {"name": split.name}
    for part in ("train", "validation", "test"):
        examples = getattr(split, part)
        groups = np.unique(dataset.groups[examples]).tolist()
        names = groups if len(groups) <= _GROUPS_TO_NAME else []
        parts[part] = {"examples": len(examples), "groups": len(groups), "names": names}
    return parts
