"""The training loop: seeded, with class balancing and early stopping."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.progress import track
from nnbake.importers.keras.framework import keras, tf
from nnbake.train.dataset import UNLABELLED, Feed
from nnbake.train.layers import Lstm
from nnbake.train.network import build, logits_of
from nnbake.train.recipe import Recipe
from nnbake.train.scoring import Scores, joined
from nnbake.train.splits import Split

_VALUES_AT_ONCE = 1 << 19  # of input, when only predicting


@dataclass
class History:
    """A value for each epoch. Accuracy is over all the labels of all heads."""

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)
    kept_epoch: int = 0  # whose weights the model has, from 1


def fit(recipe: Recipe, feed: Feed, labels: np.ndarray, split: Split, seed: int) -> tuple[keras.Model, History]:
    """Train the recipe's network. With `patience`, it ends with the weights that had the lowest validation loss."""
    table, rng = recipe.training, np.random.default_rng(seed)
    _check_labels(recipe, labels[split.train], split.name)
    model, labels = build(recipe, seed), labels.astype(np.int64)
    strata = _strata(split.train, labels, oversample=table.balance == "oversample")
    steps = math.ceil(len(strata) * max(map(len, strata)) / table.batch)
    learn, measure = _steps(recipe, model, steps * table.epochs)
    weights = _weights(labels, split.train, balanced=table.balance == "weights")
    validation_weights = _weights(labels, split.validation, balanced=table.balance != "none")

    history, best = History(), model.get_weights()
    for epoch in track(range(1, table.epochs + 1), f"Training {recipe.name} ({split.name}, seed {seed})"):
        order = _epoch(strata, steps * table.batch, rng).reshape(steps, table.batch)
        totals = np.sum([learn(feed.batch(some, rng), labels[some], weights[some]).numpy() for some in order], axis=0)
        if not np.isfinite(totals[0]):
            raise CheckFailed(f"training diverged in epoch {epoch}; lower training.learning_rate")
        history.loss.append(float(totals[0] / order.size))
        history.accuracy.append(float(totals[1] / totals[2]))
        if len(split.validation):
            chunks = batches(recipe, split.validation)
            totals = np.sum([measure(feed.batch(some), labels[some], validation_weights[some]) for some in chunks], 0)
            history.validation_loss.append(float(totals[0] / len(split.validation)))
            history.validation_accuracy.append(float(totals[1] / max(totals[2], 1)))
        if not table.patience or history.validation_loss[-1] == min(history.validation_loss):
            history.kept_epoch, best = epoch, model.get_weights()
        elif epoch - history.kept_epoch >= table.patience:
            break
    model.set_weights(best)
    return model, history


def float_scores(recipe: Recipe, model: keras.Model, feed: Feed, examples: np.ndarray) -> Scores:
    predict = _traced(recipe, lambda inputs: keras.tree.flatten(model(inputs)))
    return joined(predict(feed.batch(some)) for some in batches(recipe, examples))


def batches(recipe: Recipe, examples: np.ndarray) -> Iterator[np.ndarray]:
    """Pieces small enough that their float inputs and activations take little memory."""
    size = min(256, max(1, _VALUES_AT_ONCE // math.prod(recipe.data.input_shape())))
    return (examples[first : first + size] for first in range(0, len(examples), size))


def _check_labels(recipe: Recipe, labels: np.ndarray, split: str) -> None:
    for head, column in zip(recipe.heads, labels.T, strict=True):
        missing = [name for number, name in enumerate(head.classes) if number not in column]
        # One fold of many may lack a rare class, and then scores badly on it. A model to keep may not.
        if missing and (split == "fixed" or len(missing) > len(head.classes) - 2):
            raise BadInput(f"the training part ({split}) has no example of {', '.join(missing)} for head {head.name}")


def _strata(train: np.ndarray, labels: np.ndarray, oversample: bool) -> list[np.ndarray]:
    """The sets of examples that each epoch draws from equally."""
    if not oversample:
        return [train]
    _, kind = np.unique(labels[train], axis=0, return_inverse=True)
    return [train[kind == number] for number in range(kind.max() + 1)]


def _epoch(strata: Sequence[np.ndarray], size: int, rng: np.random.Generator) -> np.ndarray:
    """Every example at least once, with repeats up to whole batches: a short last batch makes a noisy step."""
    largest = max(map(len, strata))
    drawn = np.concatenate([np.resize(rng.permutation(stratum), largest) for stratum in strata])
    return np.resize(rng.permutation(drawn), size)


def _weights(labels: np.ndarray, examples: np.ndarray, balanced: bool) -> np.ndarray:
    """Return each label's weight in the loss. `balanced` gives the classes of these examples equal total weights."""
    weights = (labels != UNLABELLED).astype(np.float32)
    if not balanced:
        return weights
    for head in range(labels.shape[1]):
        known = examples[labels[examples, head] != UNLABELLED]
        counts = np.bincount(labels[known, head])
        weights[known, head] = len(known) / (np.count_nonzero(counts) * counts[labels[known, head]])
    return weights


def _steps(recipe: Recipe, model: keras.Model, total_steps: int) -> tuple[Callable, Callable]:
    """Two functions of (inputs, labels, weights), to learn and to measure. Both give [loss, right, labelled] sums."""
    table, network = recipe.training, logits_of(model, recipe)
    rate: Any = table.learning_rate
    if table.schedule == "cosine":
        rate = keras.optimizers.schedules.CosineDecay(rate, total_steps)
    optimizer = keras.optimizers.Adam(rate, weight_decay=table.weight_decay or None)
    optimizer.build(network.trainable_variables)
    losses = {"softmax": keras.losses.categorical_crossentropy, "sigmoid": keras.losses.binary_crossentropy}

    def totals(inputs: Any, labels: Any, weights: Any, training: bool) -> Any:
        sums = []
        outputs = keras.tree.flatten(network(inputs, training=training))
        for number, (head, logits) in enumerate(zip(recipe.heads, outputs, strict=True)):
            truth = tf.one_hot(labels[:, number], len(head.classes))  # all zero where unlabelled
            loss = losses[head.activation](truth, logits, from_logits=True, label_smoothing=table.label_smoothing)
            right = truth * tf.one_hot(tf.argmax(logits, axis=1), len(head.classes))
            sums.append(tf.stack([tf.reduce_sum(each) for each in (loss * weights[:, number], right, truth)]))
        return tf.add_n(sums)

    def learn(inputs: Any, labels: Any, weights: Any) -> Any:
        with tf.GradientTape() as tape:
            sums = totals(inputs, labels, weights, training=True)
            loss = sums[0] / table.batch
        optimizer.apply(tape.gradient(loss, network.trainable_variables))
        return sums

    def measure(inputs: Any, labels: Any, weights: Any) -> Any:
        return totals(inputs, labels, weights, training=False)

    # XLA makes a recurrent step half as fast again, and a convolution several times slower.
    recurrent = any(isinstance(layer, Lstm) for layer in recipe.layers)
    heads = len(recipe.heads)
    answers = tf.TensorSpec((None, heads), tf.int64), tf.TensorSpec((None, heads))
    return _traced(recipe, learn, *answers, xla=recurrent), _traced(recipe, measure, *answers)


def _traced(recipe: Recipe, function: Callable, *others: Any, xla: bool = False) -> Callable:
    """A graph of a function of the inputs and `others`, for batches of any size."""
    inputs = tf.TensorSpec((None, *recipe.data.input_shape()))
    return tf.function(function, jit_compile=xla, autograph=False).get_concrete_function(inputs, *others)
