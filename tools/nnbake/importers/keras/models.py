"""Looking into a model object of Keras 2 or 3, and running it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.importers.keras.files import first_line, root_cause

OpenShape = tuple[int | None, ...]  # of one sample, with None for a length that the model leaves open


@dataclass(frozen=True)
class Outline:
    input_names: list[str]
    input_shapes: list[OpenShape]
    input_types: list[str]
    output_shapes: list[OpenShape]
    kinds: dict[str, str]  # the class of each layer, by the layer's name
    stateful: bool


def outline_of(model: Any) -> Outline:
    if not getattr(model, "inputs", None):
        raise BadInput("the model must be Sequential or functional, and begin with a keras.Input")
    layers = all_layers(model)
    types = [getattr(tensor.dtype, "name", tensor.dtype) for tensor in model.inputs]
    return Outline(
        input_names=[tensor.name.partition(":")[0] for tensor in model.inputs],
        input_shapes=[tuple(tensor.shape[1:]) for tensor in model.inputs],
        input_types=["float32" if "float" in dtype else dtype for dtype in types],
        output_shapes=[tuple(tensor.shape[1:]) for tensor in model.outputs],
        kinds={layer.name: type(layer).__name__ for layer in layers},
        stateful=any(hasattr(layer, "cell") and layer.stateful for layer in layers),
    )


def all_layers(model: Any) -> list[Any]:
    """Return the model and every layer in it, also those that other layers hold."""
    from nnbake.importers.keras.framework import keras_of

    layer_class = keras_of(model).layers.Layer
    found, pending = {}, [model]
    while pending:
        value = pending.pop()
        if isinstance(value, layer_class) and id(value) not in found:
            found[id(value)] = value
            pending += vars(value).values()
        elif isinstance(value, list | tuple):
            pending += value
    return list(found.values())


def call_model(model: Any, inputs: Sequence[Any], training: bool = False) -> list[Any]:
    """Call the model. The lists are in the order of `model.inputs` and `model.outputs`."""
    from nnbake.importers.keras.framework import keras, keras_of, tf

    package = keras_of(model)
    tree = keras.tree if package is keras else tf.nest
    given = inputs[0] if isinstance(model, package.Sequential) else tree.pack_sequence_as(model.input, list(inputs))
    return list(tree.flatten(model(given, training=training)))


def run_model(model: Any, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Run the samples one after another. A model with a fixed batch size gets a batch of copies."""
    batch = model.inputs[0].shape[0] or 1
    runs = []
    for sample in zip(*inputs, strict=True):
        try:
            outputs = call_model(model, [np.stack([x] * batch) for x in sample])
        except Exception as error:  # the errors of Keras and TensorFlow have no common class
            raise BadInput(f"Keras cannot run this model: {first_line(root_cause(error))}") from None
        runs.append([np.asarray(y)[:1] if batch > 1 else np.atleast_1d(y) for y in outputs])
    return [np.concatenate(parts) for parts in zip(*runs, strict=True)]


def in_float32(model: Any) -> Any:
    """Return the model or, if it is a Keras 3 model in mixed precision, a copy that computes in float32."""
    from nnbake.importers.keras.framework import keras, keras_of

    if keras_of(model) is not keras or all(layer.compute_dtype == "float32" for layer in all_layers(model)):
        return model
    return float32_copy(model)


def float32_copy(model: Any) -> Any:
    """Return a model with weights of its own. One of Keras 2 keeps its precision."""
    from nnbake.importers.keras.framework import keras, keras_of

    copy = keras_of(model).models.clone_model(model)
    copy.set_weights(model.get_weights())
    for layer in all_layers(copy) if keras_of(model) is keras else ():
        layer.dtype_policy = "float32"
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()  # it computes with tensors that it derives from its weights
    return copy
