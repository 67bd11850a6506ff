"""The training loop: seeded, with class balancing and early stopping."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.progress import track
from nnbake.importers.keras.framework import keras, tf
from nnbake.train import sampling
from nnbake.train.dataset import UNLABELLED, Dataset, Feed
from nnbake.train.layers import Lstm
from nnbake.train.network import build, logits_of, rescale_output
from nnbake.train.recipe import Recipe
from nnbake.train.scoring import Scores, joined
from nnbake.train.splits import Split

_VALUES_AT_ONCE = 1 << 19  # of input, when only predicting
_STEPS_WORTH_COMPILING = 3000  # XLA takes seconds to start, and saves a millisecond a step


@dataclass
class History:
    """A value for each epoch. Accuracy is over all the labels of all the heads that have classes."""

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)
    kept_epoch: int = 0  # whose weights the model has, from 1


def fit(recipe: Recipe, feed: Feed, dataset: Dataset, split: Split, seed: int) -> tuple[keras.Model, History]:
    """Train the recipe's network. With `patience`, it ends with the weights that had the lowest validation loss."""
    table, labels, rng = recipe.training, dataset.labels, np.random.default_rng(seed)
    _check_labels(recipe, labels[split.train], split.name)
    model = build(recipe, seed)
    answers, scales = _answers(recipe, dataset, split.train)
    strata = sampling.strata_of(split.train, labels, oversample=table.balance == "oversample")
    steps = math.ceil(len(strata) * max(map(len, strata)) / table.batch)
    total_steps = table.steps or steps * table.epochs
    epochs = math.ceil(total_steps / steps)
    learn, measure = _steps(recipe, model, total_steps)
    weights = sampling.loss_weights(labels, split.train, balanced=table.balance == "weights")
    validation_weights = sampling.loss_weights(labels, split.validation, balanced=table.balance != "none")

    def prepared(examples: np.ndarray) -> tuple[np.ndarray, ...]:
        return sampling.mixed(feed.batch(examples, rng), answers[examples], weights[examples], table.mixup, rng)

    def plain(examples: np.ndarray) -> tuple[np.ndarray, ...]:
        return sampling.mixed(feed.batch(examples), answers[examples], validation_weights[examples], 0, rng)

    history, best = History(), model.get_weights()
    for epoch in track(range(1, epochs + 1), f"Training {recipe.name} ({split.name}, seed {seed})"):
        order = sampling.epoch_order(strata, steps * table.batch, rng).reshape(steps, table.batch)
        order = order[: total_steps - (epoch - 1) * steps]
        loss, right, labelled = np.sum([learn(*prepared(some)).numpy() for some in order], axis=0)
        if not np.isfinite(loss):
            raise CheckFailed(f"training diverged in epoch {epoch}; lower training.learning_rate")
        history.loss.append(float(loss / order.size))
        history.accuracy.append(float(right / max(labelled, 1)))
        if len(split.validation):
            chunks = batches(recipe, split.validation)
            loss, right, labelled = np.sum([measure(*plain(some)) for some in chunks], axis=0)
            history.validation_loss.append(float(loss / len(split.validation)))
            history.validation_accuracy.append(float(right / max(labelled, 1)))
        if not table.patience or history.validation_loss[-1] == min(history.validation_loss):
            history.kept_epoch, best = epoch, model.get_weights()
        elif epoch - history.kept_epoch >= table.patience:
            break
    model.set_weights(best)
    for head in recipe.heads:
        if head.regresses:
            rescale_output(model, head, *scales[head.name])
    return model, history


def float_scores(recipe: Recipe, model: keras.Model, feed: Feed, examples: np.ndarray) -> Scores:
    predict = _traced(recipe, lambda inputs: keras.tree.flatten(model(inputs)))
    return joined(predict(feed.batch(some)) for some in batches(recipe, examples))


def batches(recipe: Recipe, examples: np.ndarray) -> Iterator[np.ndarray]:
    """Split the examples into batches small enough that their inputs and activations take little memory."""
    size = min(256, max(1, _VALUES_AT_ONCE // math.prod(recipe.data.input_shape())))
    return (examples[first : first + size] for first in range(0, len(examples), size))


def _check_labels(recipe: Recipe, labels: np.ndarray, split: str) -> None:
    for head, column in zip(recipe.heads, labels.T, strict=True):
        if head.regresses and (column == UNLABELLED).all():
            raise BadInput(f"the training part ({split}) has no value for head {head.name}")
        missing = [name for number, name in enumerate(head.classes) if number not in column]
        # A fold of a cross-validation may lack a rare class, and just scores badly on it. A model to keep needs all.
        if missing and (split == "fixed" or len(missing) > len(head.classes) - 2):
            raise BadInput(f"the training part ({split}) has no example of {', '.join(missing)} for head {head.name}")


def _answers(recipe: Recipe, dataset: Dataset, train: np.ndarray) -> tuple[np.ndarray, dict[str, tuple[float, float]]]:
    """Return each head's targets: class positions, or standardized numbers, whose mean and deviation come too."""
    answers, scales = dataset.labels.astype(np.float32), {}
    for number, head in enumerate(recipe.heads):
        if head.regresses:
            values = dataset.numbers[head.name]
            mean, deviation = float(np.nanmean(values[train])), float(np.nanstd(values[train])) or 1.0
            answers[:, number] = np.nan_to_num((values - mean) / deviation)
            scales[head.name] = mean, deviation
    return answers, scales


def _steps(recipe: Recipe, model: keras.Model, total_steps: int) -> tuple[Callable, Callable]:
    """Build the training step and the validation step.

    Both take what `sampling.mixed` returns, and give three sums: the loss, the right answers and the labels.
    """
    table, network = recipe.training, logits_of(model, recipe)
    rate: Any = table.learning_rate
    if table.schedule == "cosine":
        rate = keras.optimizers.schedules.CosineDecay(rate, total_steps)
    optimizer = keras.optimizers.Adam(rate, weight_decay=table.weight_decay or None)
    optimizer.build(network.trainable_variables)
    losses = {"softmax": keras.losses.categorical_crossentropy, "sigmoid": keras.losses.binary_crossentropy}

    def totals(inputs: Any, answers: Any, weights: Any, training: bool) -> Any:
        sums = []
        outputs = keras.tree.flatten(network(inputs, training=training))
        for number, (head, logits) in enumerate(zip(recipe.heads, outputs, strict=True)):
            for part in range(answers.shape[0]):
                answer, weight = answers[part, :, number], weights[part, :, number]
                if head.regresses:
                    loss, right, truth = tf.square(logits[:, 0] - answer), 0.0, 0.0
                else:
                    truth = tf.one_hot(tf.cast(answer, tf.int32), head.size)  # all zero where unlabelled
                    loss = losses[head.activation](
                        truth, logits, from_logits=True, label_smoothing=table.label_smoothing
                    )
                    right = truth * tf.one_hot(tf.argmax(logits, axis=1), head.size)
                counted = (right, truth) if part == 0 else (0.0, 0.0)  # a blend is right if its larger share wins
                sums.append(tf.stack([tf.reduce_sum(each) for each in (loss * weight, *counted)]))
        return tf.add_n(sums)

    def learn(inputs: Any, answers: Any, weights: Any) -> Any:
        with tf.GradientTape() as tape:
            sums = totals(inputs, answers, weights, training=True)
            loss = sums[0] / table.batch
        optimizer.apply(tape.gradient(loss, network.trainable_variables))
        return sums

    def measure(inputs: Any, answers: Any, weights: Any) -> Any:
        return totals(inputs, answers, weights, training=False)

    # XLA makes a step on sequences nearly twice as fast, and one on pictures several times slower.
    recurrent = any(isinstance(layer, Lstm) for layer in recipe.layers)
    xla = recurrent or (len(recipe.data.input_shape()) == 2 and total_steps >= _STEPS_WORTH_COMPILING)
    taught = tf.TensorSpec((2 if table.mixup else 1, None, len(recipe.heads)))
    measured = tf.TensorSpec((1, None, len(recipe.heads)))
    return _traced(recipe, learn, taught, taught, xla=xla), _traced(recipe, measure, measured, measured)


def _traced(recipe: Recipe, function: Callable, *others: Any, xla: bool = False) -> Callable:
    """Trace a function of the network's inputs and `others` into a graph that takes batches of any size."""
    inputs = tf.TensorSpec((None, *recipe.data.input_shape()))
    return tf.function(function, jit_compile=xla, autograph=False).get_concrete_function(inputs, *others)
