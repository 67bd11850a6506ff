"""Running a Keras model layer by layer, for inference and at any batch size, with LSTMs and GRUs handed out."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.quantize.calibration import stateful_layers
from nnbake.quantize.framework import keras, tf

_MERGES: dict[str | None, Callable[[Any, Any], Any]] = {
    "concat": lambda a, b: tf.concat([a, b], -1),
    "sum": lambda a, b: a + b,
    "ave": lambda a, b: (a + b) * 0.5,
    "mul": lambda a, b: a * b,
    None: lambda a, b: (a, b),
}
_TAG = re.compile(r"nnbake_(\d+)/")


@dataclass(frozen=True)
class Visit:
    """One use of a layer. The model's inputs count as the first."""

    name: str
    kind: str
    inputs: list[Any]
    output: Any  # the first, if there are several


@dataclass
class Replay:
    recur: Callable[[Any, Any], Any]  # given an LSTM or GRU and its input, the hidden values at the steps that are used
    visits: list[Visit] = field(default_factory=list)
    unrolled: dict[str, str] = field(default_factory=dict)  # other recurrent layers, and why they are not handed out
    keeps_state: bool = False

    def run(self, model: Any, inputs: list[Any]) -> list[Any]:
        self.keeps_state = bool(stateful_layers(model))
        self.visits += [Visit(source.name, "Input", [], x) for source, x in zip(model.inputs, inputs, strict=True)]
        return list(keras.tree.flatten(self._call(model, inputs if len(inputs) > 1 else inputs[0])))

    def _call(self, layer: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(layer, keras.Sequential):
            result = args[0]
            for inner in layer.layers:
                result = self._call(inner, result)
            return result
        if isinstance(layer, keras.Function):  # a functional model; Keras has no public way to step through one
            return layer._run_through_graph(args[0], call_fn=self._call)
        inputs = [value for value in keras.tree.flatten((args, kwargs)) if tf.is_tensor(value)]
        try:
            with tf.name_scope(tag(len(self.visits)).rstrip("/")):
                result = self._layer(layer, args, kwargs)
        except (ValueError, tf.errors.OpError) as error:
            shapes = " and ".join(str(tuple(value.shape[1:])) for value in inputs)
            raise BadInput(
                f"layer {layer.name} fails on its input of shape {shapes}; check the data's shape"
            ) from error
        self.visits.append(Visit(layer.name, type(layer).__name__, inputs, keras.tree.flatten(result)[0]))
        return result

    def _layer(self, layer: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
        if isinstance(layer, keras.layers.Masking) or getattr(layer, "mask_zero", False) or _given(kwargs, "mask"):
            raise BadInput(
                f"layer {layer.name} masks time steps, which TFLite cannot do; train on windows of one length"
            )
        if isinstance(layer, keras.layers.TimeDistributed) and isinstance(layer.layer, keras.layers.Dense):
            return layer.layer(*args)  # the same sums in one operator
        if isinstance(layer, keras.layers.Bidirectional | keras.layers.RNN):
            state = keras.tree.flatten(list(args[1:]) or _given(kwargs, "initial_state") or [])
            return (self._both_ways if hasattr(layer, "merge_mode") else self._one_way)(layer, args[0], state)
        return layer(*args, **(kwargs | {"training": False} if isinstance(layer, keras.Layer) else kwargs))

    def _both_ways(self, layer: Any, x: Any, state: list[Any]) -> Any:
        half = len(state) // 2
        forward, *states = keras.tree.flatten(self._one_way(layer.forward_layer, x, state[:half]))
        backward, *more_states = keras.tree.flatten(self._one_way(layer.backward_layer, x, state[half:]))
        merged = _MERGES[layer.merge_mode](forward, tf.reverse(backward, [1]) if layer.return_sequences else backward)
        return (merged, *states, *more_states) if layer.return_state else merged

    def _one_way(self, layer: Any, x: Any, state: list[Any]) -> Any:
        x = tf.reverse(x, [1]) if layer.go_backwards else x
        obstacle = _obstacle(layer, state, self.keeps_state)
        if obstacle is None:
            hidden = self.recur(layer, x)
            return hidden if layer.return_sequences else hidden[:, -1]
        if layer.stateful:
            raise BadInput(f"layer {layer.name} is stateful and {obstacle}; only a plain LSTM or GRU can keep state")
        self.unrolled[layer.name] = obstacle
        state, steps = state or layer.get_initial_state(x.shape[0]), []
        for step in tf.unstack(x, axis=1):
            output, state = layer.cell(step, state)
            steps.append(output)
        result = tf.stack(steps, axis=1) if layer.return_sequences else steps[-1]
        return (result, *keras.tree.flatten(state)) if layer.return_state else result


def visits_named_in(tensor_name: str) -> set[int]:
    """The converter names a tensor after the operations that went into it, and those carry their visit's number."""
    return set(map(int, _TAG.findall(tensor_name)))


def tag(visit: int) -> str:
    return f"nnbake_{visit}/"


def _given(kwargs: dict[str, Any], key: str) -> list[Any]:
    return [value for value in keras.tree.flatten(kwargs.get(key)) if value is not None]


def _obstacle(layer: Any, initial_state: list[Any], model_keeps_state: bool) -> str | None:
    """Why a recurrent layer cannot be written as an LSTM or GRU."""
    if type(layer) not in (keras.layers.LSTM, keras.layers.GRU):
        return f"is a {type(layer).__name__}"
    if (layer.activation, layer.recurrent_activation) != (keras.activations.tanh, keras.activations.sigmoid):
        return "has activations other than tanh and sigmoid"
    if initial_state or layer.return_state:
        return "shares its state with other layers"
    if model_keeps_state and type(layer) is keras.layers.LSTM and not layer.stateful:
        return "is not stateful among layers that are"  # a .tflite's fused LSTMs all keep their state, or none does
    return None
