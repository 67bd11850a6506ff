"""Quantization-aware fine-tuning: the forward pass sees the weights on their grids, and the updates go to floats."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.progress import track
from nnbake.importers.keras.framework import keras, keras_of, tf
from nnbake.importers.keras.models import call_model, float32_copy, outline_of
from nnbake.quantize.grids import Grid, fit_grids
from nnbake.quantize.tuning import Tuning

Loss = Callable[[Any, Any], Any]

_LABEL_SHARE = 0.5  # of a classifier's target; the rest is the float model's answer, which keeps the two alike


def fine_tune(model: Any, inputs: list[np.ndarray], labels: np.ndarray | None, tuning: Tuning) -> Any:
    """A copy of the model whose weights take few values. It learns the model's own outputs, and any labels."""
    keras_of(model).utils.set_random_seed(tuning.seed)
    student = float32_copy(model)
    grids = fit_grids(student, tuning)
    if tuning.epochs:
        _train(student, grids, [x.astype(np.float32, copy=False) for x in inputs], labels, tuning)
    for grid in grids:
        grid.variable.assign(grid.snapped())
    return student


def _train(model: Any, grids: list[Grid], inputs: list[np.ndarray], labels: np.ndarray | None, tuning: Tuning) -> None:
    stateful = outline_of(model).stateful
    size = model.inputs[0].shape[0] if stateful else min(tuning.batch, len(inputs[0]))
    count = len(inputs[0]) // size
    if not count:
        raise BadInput(f"tuning this stateful model needs at least its batch of {size} samples")
    if stateful:  # each place in the batch follows one stretch of the stream
        order = np.arange(count * size).reshape(size, count).T.ravel()
        inputs, labels = [x[order] for x in inputs], None if labels is None else labels[order]
    answers = _answers(model, inputs, size)
    goals = [_goal(answer, labels if number == 0 else None) for number, answer in enumerate(answers)]
    schedule = keras.optimizers.schedules.CosineDecay(tuning.learning_rate, tuning.epochs * count)
    step = _training_step(model, grids, [loss for _, loss in goals], keras.optimizers.Adam(schedule, clipnorm=1.0))

    def batches() -> Iterator[np.ndarray]:
        rng = np.random.default_rng(tuning.seed)
        for _ in range(tuning.epochs):
            order = np.arange(len(inputs[0])) if stateful else rng.permutation(len(inputs[0]))
            yield from np.split(order[: count * size], count)

    for batch in track(batches(), "Fine-tuning", tuning.epochs * count):
        if not np.isfinite(step([x[batch] for x in inputs], [target[batch] for target, _ in goals])):
            raise CheckFailed("fine-tuning diverged; try a lower learning rate")


def _answers(model: Any, inputs: list[np.ndarray], size: int) -> list[np.ndarray]:
    """Each output for all the samples. Keras's predict() would make a second copy of the inputs."""
    run = tf.function(lambda batch: call_model(model, batch), autograph=False)
    starts = track(range(0, len(inputs[0]), size), "Running the float model")
    batches = [run([x[start : start + size] for x in inputs]) for start in starts]
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


def _goal(answer: np.ndarray, labels: np.ndarray | None) -> tuple[np.ndarray, Loss]:
    """What one output should give, and the loss, which depends on what its values turn out to be."""
    is_probability = bool(answer.min() >= 0 and answer.max() <= 1)
    if not is_probability and labels is None:
        return answer, lambda target, y: tf.square(target - y) / max(float(answer.var()), 1e-12)
    categorical = answer.shape[-1] > 1 and (not is_probability or np.allclose(answer.sum(axis=-1), 1, atol=1e-3))
    target = answer if is_probability else np.array((tf.nn.softmax if categorical else tf.nn.sigmoid)(answer))
    if labels is not None:
        scores, known = target.reshape(len(target), -1), labels >= 0
        truth = labels[known, None] == (np.arange(scores.shape[1]) if scores.shape[1] > 1 else 1)
        scores[known] += _LABEL_SHARE * (truth - scores[known])
    entropy = keras.losses.categorical_crossentropy if categorical else keras.losses.binary_crossentropy
    return target, lambda target, y: entropy(target, y, from_logits=not is_probability)


def _training_step(model: Any, grids: list[Grid], losses: list[Loss], optimizer: Any) -> Any:
    floats = {id(grid.variable): grid.floats for grid in grids}
    trained = model.trainable_variables
    # A variable of Keras 3 holds one of TensorFlow's, and one of Keras 2 is one.
    seen = [each if isinstance(each, tf.Variable) else each.value for each in trained]
    updated = [floats.get(id(each), value) for each, value in zip(trained, seen, strict=True)]
    optimizer.build(updated)

    def step(inputs: list[Any], targets: list[Any]) -> Any:
        for grid in grids:
            grid.variable.assign(grid.snapped())
        with tf.GradientTape() as tape:
            terms = zip(losses, targets, call_model(model, inputs, training=True), strict=True)
            total = tf.add_n([tf.reduce_mean(loss(target, y)) for loss, target, y in terms])
        gradients = tape.gradient(total, seen, unconnected_gradients="zero")
        optimizer.apply(gradients, updated)  # straight through the rounding
        return total

    return tf.function(step, autograph=False)
