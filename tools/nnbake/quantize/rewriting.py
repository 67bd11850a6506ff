"""Writing the integer graph: each operator in its type, with conversions where types or scales meet."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nnbake.data.values import to_stored
from nnbake.ir import Activation, Attributes, Fused, Graph, Op, Quantization, Tensor
from nnbake.ir.ops.binary import AdditionAttributes
from nnbake.ir.ops.checks import data_input
from nnbake.ir.ops.convolution import ConvolutionAttributes
from nnbake.ir.ops.dense import DenseAttributes
from nnbake.ir.ops.lstm import LSTM
from nnbake.ir.ops.weighted import bias_of, with_bias
from nnbake.quantize.calibration import Calibration
from nnbake.quantize.lstm import integer_lstm
from nnbake.quantize.rules import FLOAT, operands, reals, rule_of
from nnbake.quantize.scales import Scales
from nnbake.quantize.weights import channel_scales, integer_bias

_UINT8_OFFSET = 128
# With a finer scale, an activation's bounds lie far outside the tensor's range, and overflow int32 in LiteRT.
_FINEST_BOUNDED_SCALE = 1e-7
_UNBOUNDED = {Activation.RELU6: Activation.RELU, Activation.RELU_N1_TO_1: Activation.NONE}


@dataclass(frozen=True)
class Ends:
    """How the model takes its inputs and gives its outputs."""

    dtype: str
    fixed_input: Quantization | None = None  # as the user states it: for uint8 if the ends are, and otherwise for int8

    @property
    def inner_dtype(self) -> str:
        """Operators take uint8 values as int8 ones, 128 lower."""
        return "int8" if self.dtype == "uint8" else self.dtype

    @property
    def inner_input(self) -> Quantization | None:
        return _shifted(self.fixed_input, -_UINT8_OFFSET) if self.dtype == "uint8" else self.fixed_input


@dataclass(frozen=True)
class Rewritten:
    graph: Graph
    types: Mapping[Op, str]  # of the float graph's operators
    ops: Mapping[Op, Op]  # what became of them
    tensors: Mapping[Tensor, Tensor]  # and of the tensors that they compute


def rewrite(calibration: Calibration, types: Mapping[Op, str], ends: Ends) -> Rewritten:
    writer, original = _Writer(calibration, types, ends), calibration.graph
    subgraphs = [replace(subgraph, ops=writer.write_all(subgraph.ops, [])) for subgraph in original.subgraphs]
    ops = writer.written = []
    inputs = [writer.entry(tensor) for tensor in original.inputs]
    writer.write_all(original.ops, ops)
    outputs = [writer.exit(tensor) for tensor in original.outputs]
    ops.sort(key=lambda op: op.kind != "CALL_ONCE")  # It must come even before the inputs' conversions.
    graph = replace(original, ops=ops, inputs=inputs, outputs=outputs, subgraphs=subgraphs)
    return Rewritten(graph, types, writer.ops, writer.tensors)


class _Writer:
    def __init__(self, calibration: Calibration, types: Mapping[Op, str], ends: Ends) -> None:
        self.calibration, self.types, self.ends = calibration, types, ends
        self.scales = Scales(calibration, types, ends.inner_input)
        self.written: list[Op] = []
        self.ops: dict[Op, Op] = {}
        self.tensors: dict[Tensor, Tensor] = {}
        # Whatever is made is kept by what it was made from, so that operators which shared a tensor still do.
        self._made: dict[tuple[object, ...], Tensor] = {}

    def entry(self, tensor: Tensor) -> Tensor:
        """Return the input that stands for one of the float graph's."""
        if tensor.dtype != FLOAT:
            return tensor
        dtype = self.ends.inner_dtype
        fixed = self.ends.inner_input if dtype == "int8" else None
        inner = self.tensors[tensor] = _retyped(tensor, dtype, fixed or self.scales.of(tensor, dtype))
        if self.ends.dtype != "uint8":
            return inner
        outer = _retyped(tensor, "uint8", _shifted(inner.quantization, _UINT8_OFFSET))
        self.written.append(Op("QUANTIZE", [outer], [inner]))
        return outer

    def exit(self, tensor: Tensor) -> Tensor:
        """Return the output that stands for one of the float graph's. A class number stays as it is."""
        if tensor.dtype != FLOAT:
            return tensor
        inner = self._as(tensor, self.ends.inner_dtype)
        if self.ends.dtype != "uint8":
            return inner
        return self._converted(inner, "uint8", _shifted(inner.quantization, _UINT8_OFFSET))

    def write_all(self, ops: list[Op], written: list[Op]) -> list[Op]:
        self.written = written
        for op in ops:
            self.ops[op] = self._operator(op, self.types[op])
            written.append(self.ops[op])
        return written

    def _operator(self, op: Op, dtype: str) -> Op:
        rule = rule_of(op)
        given = {tensor: self._as(tensor, dtype, exactly=rule.keeps_scale) for tensor in operands(op)}
        inputs = [given.get(tensor) or self._other_input(tensor) for tensor in op.inputs]
        for tensor in reals(op.outputs):
            quantization = rule.fixed_output.get(dtype) or self.scales.of(tensor, dtype)
            self.tensors[tensor] = _retyped(tensor, dtype, quantization)
        new = replace(op, inputs=inputs, outputs=[self.tensors.get(tensor, tensor) for tensor in op.outputs])
        if dtype == FLOAT:
            return new
        if op.kind == LSTM:
            return integer_lstm(op, inputs[0], new.outputs[0], self.calibration.cells[op], self.calibration.rounder)
        if rule.weight_axis is not None:
            self._give_weights(op, new, rule.weight_axis)
        new.attributes = _integer_attributes(new)
        return new

    def _give_weights(self, op: Op, new: Op, axis: int) -> None:
        source, weights = data_input(new), op.inputs[1]
        key = self.calibration.ties.ops[op], bias_of(op), source.dtype, source.scale
        if ("bias", *key) not in self._made:
            scales = channel_scales(op, axis, source)
            integers = self._made["weights", *key] = self.calibration.rounder.int8(weights, scales, axis)
            means = self.calibration.of(data_input(op)).channel_means
            self._made["bias", *key] = integer_bias(op, integers, source, means)
        new.inputs[1] = self._made["weights", *key]
        new.inputs = with_bias(op, new.inputs, self._made["bias", *key])

    def _other_input(self, tensor: Tensor) -> Tensor:
        """Weights that are computed keep their layer in float."""
        return self._as(tensor, FLOAT) if tensor in self.tensors else tensor

    def _as(self, tensor: Tensor, dtype: str, exactly: bool = False) -> Tensor:
        """Return the float graph's tensor in this type. Unless `exactly`, any scale that it already has will do."""
        quantization = self.scales.of(tensor, dtype)
        if tensor.constant:
            key = id(tensor.data), tensor.shape, dtype, quantization
            if key not in self._made:
                self._made[key] = constant = _retyped(tensor, dtype, quantization)
                constant.data = to_stored(np.nan_to_num(tensor.values) if quantization else tensor.values, constant)
            return self._made[key]
        stored = self.tensors[tensor]
        if stored.dtype == dtype and (stored.quantization == quantization or not exactly):
            return stored
        return self._converted(stored, dtype, quantization)

    def _converted(self, stored: Tensor, dtype: str, quantization: Quantization | None) -> Tensor:
        key = stored, dtype, quantization
        if key not in self._made:
            self._made[key] = _retyped(stored, dtype, quantization)
            self.written.append(Op("QUANTIZE" if quantization else "DEQUANTIZE", [stored], [self._made[key]]))
        return self._made[key]


def _integer_attributes(op: Op) -> Attributes:
    attributes = op.attributes
    if isinstance(attributes, DenseAttributes | ConvolutionAttributes):
        attributes = replace(attributes, bias_type=None)
    if isinstance(attributes, AdditionAttributes):
        attributes = replace(attributes, power_of_two_int16=False)
    if isinstance(attributes, Fused) and op.outputs[0].scale < _FINEST_BOUNDED_SCALE:
        attributes = replace(attributes, activation=_UNBOUNDED.get(attributes.activation, attributes.activation))
    return attributes


def _retyped(tensor: Tensor, dtype: str, quantization: Quantization | None) -> Tensor:
    return Tensor(tensor.name, tensor.shape, dtype, quantization)


def _shifted(quantization: Quantization | None, offset: int) -> Quantization | None:
    return quantization and Quantization.of(quantization.scales[0], quantization.zero_points[0] + offset)
