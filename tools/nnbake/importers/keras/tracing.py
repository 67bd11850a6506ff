"""Tracing a model for one sample, with its recurrent layers cut out.

Keras runs the model as it always does. For that one run, layers have their `call` wrapped or replaced.
"""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.importers.keras.cells import cell_of
from nnbake.importers.keras.files import first_line, root_cause
from nnbake.importers.keras.framework import keras_of, tf
from nnbake.importers.keras.models import Outline, all_layers, call_model, in_float32, outline_of
from nnbake.importers.keras.records import Cut, Function, Trace, last_call_in, tag
from nnbake.ir import Shape

# These are the kinds of TensorFlow's operations that a .tflite cannot stand for, and what they say of a layer.
_REFUSED = {
    r"Assign\w*|(Stateless)?Random\w+": "learns or draws random numbers as it runs; call it without training=True",
    r"(Stateless)?While": "loops as it runs, which cannot be written out step by step",
    r"\w*(String|Regex|LookupTable)\w*": "works on text or a vocabulary; do that before the model",
}


def trace(model: Any, shapes: Sequence[Shape] | None) -> Trace:
    outline = outline_of(model)
    sizes = zip(shapes or _fixed_shapes(outline), outline.input_types, strict=True)
    specs = [tf.TensorSpec((1, *shape), dtype) for shape, dtype in sizes]
    tracer = _Tracer(in_float32(model))
    with warnings.catch_warnings(action="ignore"), ExitStack() as undo:
        tracer.intercept(undo)
        try:
            graph = tf.function(tracer.run, autograph=False).get_concrete_function(*specs).graph
        except Exception as error:  # the errors of Keras and TensorFlow have no common class
            raise BadInput(tracer.failure or f"Keras cannot run this model: {first_line(root_cause(error))}") from None
    _check_operations(graph, tracer.calls)
    inputs = {tensor.name: (tuple(tensor.shape), tensor.dtype.name) for tensor in tracer.inputs}
    function = Function(_frozen(graph), inputs, [tensor.name for tensor in tracer.outputs])
    output_names = [tracer.givers.get(name) for name in function.outputs]
    return Trace(function, tracer.cuts, outline.input_names, output_names, tracer.calls)


def _check_operations(graph: Any, calls: list[str]) -> None:
    for operation in graph.get_operations():
        for kinds, reason in _REFUSED.items():
            if re.fullmatch(kinds, operation.type):
                call = last_call_in(operation.name)
                raise BadInput(f"{'the model' if call is None else f'layer {calls[call]}'} {reason}")


def _frozen(graph: Any) -> bytes:
    """Return the graph with constants in place of the variables and the other values that it takes from outside."""
    variables = {id(variable.handle): variable for variable in graph.variables}
    captured = {inner.op.name: variables.get(id(outer), outer).numpy() for outer, inner in graph.captures}
    definition = graph.as_graph_def()
    for node in definition.node:
        if node.name in captured:
            value = tf.make_tensor_proto(captured[node.name])
            node.op = "Const"
            node.attr.clear()
            node.attr["dtype"].type = value.dtype
            node.attr["value"].tensor.CopyFrom(value)
        elif node.op == "ReadVariableOp":
            node.op = "Identity"
            node.attr["T"].type = node.attr["dtype"].type
            del node.attr["dtype"]
    _drop_negative_zero_guards(definition)
    return bytes(definition.SerializeToString())


def _drop_negative_zero_guards(definition: Any) -> None:
    """Before argmax and argmin, Keras 3 turns -0.0 into a tiny negative number, with bit operations that TFLite lacks.

    Without that, the two zeros tie, as they do in NumPy.
    """
    nodes = {node.name: node for node in definition.node}

    def source(node: Any, position: int = 0) -> Any:
        return nodes[node.input[position].partition(":")[0]]

    def is_tiny(node: Any) -> bool:
        tiny = np.finfo(np.float32).tiny
        return node.op == "Const" and np.array_equal(tf.make_ndarray(node.attr["value"].tensor), -tiny)

    for node in (node for node in definition.node if node.op in ("ArgMax", "ArgMin")):
        reader = source(node) if source(node).op == "Reshape" else node  # with no axis, it flattens first
        if (guard := source(reader)).op == "SelectV2" and is_tiny(source(guard, 1)):
            reader.input[0] = guard.input[2]


def _fixed_shapes(outline: Outline) -> Iterator[Any]:
    for name, shape in zip(outline.input_names, outline.input_shapes, strict=True):
        if None in shape:
            raise BadInput(
                f"input {name} has the shape {shape}, with a length left open. Save the model with a fixed shape, as "
                "keras.Sequential([keras.Input(SHAPE), model]), or run `nnbake quantize`, which takes it from the data"
            )
        yield shape


class _Tracer:
    def __init__(self, model: Any) -> None:
        self.model, self.keras = model, keras_of(model)
        self.inputs: list[Any] = []  # the model's, then the results of the cuts
        self.outputs: list[Any] = []  # the model's, then what the cuts read
        self.cuts: list[Cut] = []
        self.calls: list[str] = []
        self.givers: dict[str, str] = {}  # by a tensor's name, the first layer to give it: dropout only passes it on
        self.failure = ""  # Keras adds pages of context to whatever a layer raises, so the message is kept here

    def run(self, *inputs: Any) -> None:
        self.inputs += inputs
        outputs = call_model(self.model, inputs)
        self.outputs[:0] = outputs

    def intercept(self, undo: ExitStack) -> None:
        # Keras wraps grouped convolutions in functions of their own. This has them traced in line.
        undo.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
        tf.config.run_functions_eagerly(True)
        kinds = self.keras.layers
        for layer in all_layers(self.model):
            if isinstance(layer, kinds.RNN):
                _wrap_call(layer, self._recurrent, undo)
                _set(layer, "unroll", True, undo)
            elif type(layer) is kinds.TimeDistributed:
                _wrap_call(layer, self._time_distributed, undo)
            elif type(layer) is kinds.Embedding:
                _wrap_call(layer, self._embedding, undo)
            elif type(layer) is kinds.UpSampling2D:
                _wrap_call(layer, self._upsampling, undo)
            if vars(layer).get("activation") is self.keras.activations.softplus:
                _set(layer, "activation", _softplus, undo)
            if isinstance(layer, kinds.RNN | kinds.Bidirectional) and layer.stateful:
                _set(layer, "input_spec", None, undo)  # it insists on the batch size of training
        for layer in dict.fromkeys(self._named_layers(self.model)):
            _wrap_call(layer, self._tagged, undo)

    def _named_layers(self, layer: Any) -> Iterator[Any]:
        """Yield the layers that users see in a summary. In Keras 3, `operations` has the likes of `x / 2` as well."""
        if isinstance(layer, self.keras.Model):
            for inner in getattr(layer, "operations", layer.layers):
                yield from self._named_layers(inner)
        else:
            yield layer

    def _tagged(self, layer: Any, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.calls.append(layer.name)
        try:
            with tf.name_scope(tag(len(self.calls) - 1)):
                result = call(*args, **kwargs)
        except Exception as error:
            shapes = " and ".join(str(tuple(x.shape[1:])) for x in _tensors(args))
            cause = f"fails on its input of shape {shapes}: {first_line(root_cause(error))}"
            self.failure = self.failure or f"layer {layer.name} {cause}"
            raise
        for tensor in _tensors(result):
            self.givers.setdefault(tensor.name, layer.name)
        return result

    def _refuse(self, layer: Any, reason: str) -> None:
        self.failure = f"layer {layer.name} {reason}"
        raise BadInput(self.failure)

    def _recurrent(self, layer: Any, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if _tensors(kwargs.get("mask")):
            self._refuse(layer, "masks time steps, which TFLite cannot do; train on windows of one length")
        with tf.init_scope():  # Weights can be read only outside the trace.
            cell = cell_of(layer)
        if cell is None:
            if layer.stateful:
                self._refuse(layer, "is stateful, and only an LSTM, GRU or SimpleRNN with usual activations can be")
            return call(*args, **kwargs)  # Keras unrolls it
        name = layer.name if self.calls[-1] == layer.name else f"{self.calls[-1]}/{layer.name}"
        if uses := sum(cut.name.partition("#")[0] == name for cut in self.cuts):
            if layer.stateful:
                self._refuse(layer, "is stateful, and is used twice")
            name += f"#{uses + 1}"
        x, *initial = _tensors([args, kwargs.get("sequences"), kwargs.get("initial_state")])
        self.outputs += [tf.reverse(x, [1]) if layer.go_backwards else x, *initial]
        states = ("last", "last_cell")[: len(cell.states)] if layer.return_state else ()
        wanted = ("sequence" if layer.return_sequences else "last", *states)
        results = {
            part: tf.compat.v1.placeholder(tf.float32, (*x.shape[: 2 if part == "sequence" else 1], cell.units))
            for part in dict.fromkeys(wanted)
        }
        self.inputs += results.values()
        self.cuts.append(Cut(name, cell, layer.stateful, 1 + len(initial), tuple(results)))
        return [results[part] for part in wanted] if layer.return_state else results[wanted[0]]

    def _time_distributed(self, layer: Any, call: Callable[..., Any], inputs: Any, **kwargs: Any) -> Any:
        """The steps become a batch, where Keras 3 would loop over them."""
        if _tensors(kwargs.get("mask")) or not tf.is_tensor(inputs):
            return call(inputs, **kwargs)
        if type(layer.layer) is self.keras.layers.Dense:
            return layer.layer(inputs)
        result = layer.layer(tf.reshape(inputs, (-1, *inputs.shape[2:])), training=False)
        return tf.nest.map_structure(lambda y: tf.reshape(y, (*inputs.shape[:2], *y.shape[1:])), result)

    def _embedding(self, layer: Any, call: Callable[..., Any], inputs: Any) -> Any:
        """This is one GATHER, without the operators with which Keras 3 allows for negative indices."""
        return tf.gather(tf.convert_to_tensor(layer.embeddings), tf.cast(inputs, tf.int32))

    def _upsampling(self, layer: Any, call: Callable[..., Any], inputs: Any) -> Any:
        """This is one RESIZE_NEAREST_NEIGHBOR, where Keras 3 would reshape and tile for each axis."""
        if (layer.interpolation, layer.data_format) != ("nearest", "channels_last"):
            return call(inputs)
        size = [length * factor for length, factor in zip(inputs.shape[1:3], layer.size, strict=True)]
        return tf.image.resize(inputs, size, "nearest")


def _softplus(x: Any) -> Any:
    """The converter would write log(1 + exp(x)), which is infinite from x = 89 on."""
    return tf.nn.relu(x) + tf.math.log(1 + tf.exp(-tf.abs(x)))


def _tensors(structure: Any) -> list[Any]:
    return [value for value in tf.nest.flatten(structure) if tf.is_tensor(value)]


def _wrap_call(layer: Any, wrapper: Callable[..., Any], undo: ExitStack) -> None:
    """Keras watches what is assigned to a layer, so this goes straight into the layer's dictionary."""
    attributes = vars(layer)
    if "call" in attributes:
        undo.callback(attributes.update, call=attributes["call"])
    else:
        undo.callback(attributes.pop, "call")
    attributes["call"] = partial(wrapper, layer, layer.call)


def _set(layer: Any, attribute: str, value: Any, undo: ExitStack) -> None:
    undo.callback(setattr, layer, attribute, getattr(layer, attribute))
    setattr(layer, attribute, value)
