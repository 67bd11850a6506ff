"""Which examples an epoch draws, what each weighs in the loss, and how mixup blends them."""

from collections.abc import Sequence

import numpy as np

from nnbake.train.dataset import UNLABELLED


def mixed(
    inputs: np.ndarray, answers: np.ndarray, weights: np.ndarray, mixup: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mixup: blend each input with its neighbour in the shuffled batch, and weigh both answers in those shares.

    Answers and weights gain a first axis, for an example's own and, with mixup, its neighbour's.
    """
    if not mixup:
        return inputs, answers[None], weights[None]
    shares = rng.beta(mixup, mixup, (len(inputs), 1)).astype(np.float32)
    shares = np.maximum(shares, 1 - shares)
    flat, neighbours = inputs.reshape(len(inputs), -1), np.roll(np.arange(len(inputs)), 1)
    return (
        (shares * flat + (1 - shares) * flat[neighbours]).reshape(inputs.shape),
        np.stack([answers, answers[neighbours]]),
        np.stack([shares * weights, (1 - shares) * weights[neighbours]]),
    )


def strata_of(train: np.ndarray, labels: np.ndarray, oversample: bool) -> list[np.ndarray]:
    """Return the sets of examples that an epoch draws from equally: one for each class when oversampling."""
    if not oversample:
        return [train]
    _, kind = np.unique(labels[train], axis=0, return_inverse=True)
    return [train[kind == number] for number in range(kind.max() + 1)]


def epoch_order(strata: Sequence[np.ndarray], size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw every example at least once, with repeats to fill whole batches: a short last batch makes a noisy step."""
    largest = max(map(len, strata))
    drawn = np.concatenate([np.resize(rng.permutation(stratum), largest) for stratum in strata])
    return np.resize(rng.permutation(drawn), size)


def loss_weights(labels: np.ndarray, examples: np.ndarray, balanced: bool) -> np.ndarray:
    """Return each label's weight in the loss. `balanced` gives the classes of these examples equal total weights."""
    weights = (labels != UNLABELLED).astype(np.float32)
    if not balanced:
        return weights
    for head in range(labels.shape[1]):
        known = examples[labels[examples, head] != UNLABELLED]
        counts = np.bincount(labels[known, head])
        weights[known, head] = len(known) / (np.count_nonzero(counts) * counts[labels[known, head]])
    return weights
