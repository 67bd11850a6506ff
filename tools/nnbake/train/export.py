"""From a recipe's Keras model to its int8 .tflite, which carries its class names and its input's preparation."""

from collections.abc import Mapping

import numpy as np

from nnbake.importers.keras.framework import keras
from nnbake.ir.labels import labels_metadata
from nnbake.quantize import quantize
from nnbake.quantize.samples import MAX_SAMPLES
from nnbake.train.dataset import Feed
from nnbake.train.network import build
from nnbake.train.recipe import Recipe
from nnbake.train.splits import Split


def trained(recipe: Recipe, model: keras.Model, feed: Feed, split: Split) -> bytes:
    """Quantize a model on training examples, half of them augmented, so that its ranges allow for new data."""
    rng = np.random.default_rng(0)
    plain, varied = np.array_split(rng.permutation(split.train)[:MAX_SAMPLES], 2)
    samples = np.concatenate([feed.batch(plain), feed.batch(varied, rng)])
    # A model that quantization ruins shows in its test figures, and must not end a search. With no test, it is refused.
    return _int8(recipe, model, samples, feed.metadata(), strict=not len(split.test))


def untrained(recipe: Recipe) -> bytes:
    """Quantize the network with random weights. It costs what the trained one will, so it shows whether that fits."""
    limits, quantization = np.iinfo(recipe.data.input_type), recipe.data.input_quantization
    stored = np.random.default_rng(0).integers(limits.min, limits.max, (4, *recipe.data.input_shape()))
    samples = ((stored - quantization.zero_points[0]) * quantization.scales[0]).astype(np.float32)
    return _int8(recipe, build(recipe), samples, recipe.data.untrained_metadata(), strict=False)


def _int8(
    recipe: Recipe, model: keras.Model, samples: np.ndarray, metadata: Mapping[str, bytes], strict: bool
) -> bytes:
    labels = labels_metadata({head.name: head.classes for head in recipe.heads})
    return quantize(
        model,
        samples,
        io=recipe.data.input_type,
        input_quantization=recipe.data.input_quantization,
        metadata={**metadata, **labels},
        strict=strict,
    ).model
