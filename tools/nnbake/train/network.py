"""The Keras model that a recipe describes."""

from collections.abc import Sequence
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.importers.keras.framework import keras
from nnbake.train.heads import Head
from nnbake.train.layers import LayerTable
from nnbake.train.recipe import Recipe


def build(recipe: Recipe, seed: int = 0) -> keras.Model:
    """Build a model with an output for each head: an activation layer named after it, whose input is the logits."""
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(seed)
    inputs = keras.Input(recipe.data.input_shape(), name="input")
    shared = _stack(recipe, "layers", recipe.layers, inputs)
    outputs = []
    for number, head in enumerate(recipe.heads):
        x = _stack(recipe, f"heads.{number}.layers", head.layers, shared)
        if len(x.shape) != 2:
            raise BadInput(
                f"recipe {recipe.name}: head {head.name} is given shape {x.shape[1:]} and needs a flat vector; "
                "end the layers with flatten, global_average_pool or an lstm without sequences"
            )
        logits = keras.layers.Dense(head.size)(x)
        activation = "linear" if head.regresses else head.activation
        outputs.append(keras.layers.Activation(activation, name=f"{head.name}_scores")(logits))
    return keras.Model(inputs, outputs)


def logits_of(model: keras.Model, recipe: Recipe) -> keras.Model:
    """The same weights without the last activations, which is the stable form for the loss."""
    return keras.Model(model.input, [model.get_layer(f"{head.name}_scores").input for head in recipe.heads])


def rescale_output(model: keras.Model, head: Head, mean: float, deviation: float) -> None:
    """Make a regression head that has learnt standardized answers give them in the data's unit, at no cost."""
    dense = keras.Model(model.input, model.get_layer(f"{head.name}_scores").input).layers[-1]
    kernel, bias = dense.get_weights()
    dense.set_weights([kernel * deviation, bias * deviation + mean])


def _stack(recipe: Recipe, key: str, layers: Sequence[LayerTable], x: Any) -> Any:
    for number, layer in enumerate(layers):
        given = x.shape[1:]
        try:
            x = layer.apply(keras.layers, x)
            if min(x.shape[1:]) < 1:
                raise ValueError("nothing is left of it")
        except ValueError as error:
            reason = str(error).strip().splitlines()[0]
            raise BadInput(f"recipe {recipe.name}: {key}.{number} cannot take shape {given}: {reason}") from None
    return x
