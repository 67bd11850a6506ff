"""Turning the graph of a QDQ model into an integer graph.

In a QDQ model every operator is float, with a DEQUANTIZE before each input and a QUANTIZE after its output. Wherever
the operator has an integer form for those scales, that form takes the place of all three. The others stay as they are,
so the result always computes what the file says, up to the rounding of each layer.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op, Quantization, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.checks import data_input
from nnbake.ir.ops.reshapes import reshaping
from nnbake.ir.ops.weighted import WEIGHTED, bias_of

_UNSIGNED_OFFSET = 128
_COARSEST = 4  # An operator stays float if the step that it prescribes is more than this many of the file's.
_OFF_THE_GRID = 1e-3  # in steps; float32 rounding alone stays far below it


def to_integers(graph: Graph, grids: Mapping[Tensor, Quantization]) -> None:
    """`grids` has the scales with which the file stored its constants. The zero points are those of a signed type."""
    if any(op.kind == "QUANTIZE" for op in graph.ops):
        # Weights with a zero point can only be uint8, and then so must be the tensors around them.
        weights = {op.inputs[1].name for op in graph.ops if op.kind in WEIGHTED}
        of_weights = [grid for tensor, grid in grids.items() if tensor.name in weights]
        if not any(len(grid.scales) == 1 and grid.zero_points[0] for grid in of_weights):
            _make_signed(graph)
        _Rewriter(graph, grids).rewrite()


def _make_signed(graph: Graph) -> None:
    """The fast kernels are for int8, which holds the same reals as uint8. Inputs and outputs keep their type."""
    unsigned = [tensor for tensor in graph.tensors() if tensor.dtype == "uint8" and tensor.quantization]
    for tensor in unsigned:
        outside = replace(tensor)
        tensor.dtype, tensor.quantization = "int8", Quantization.of(tensor.scale, tensor.zero_point - _UNSIGNED_OFFSET)
        if tensor in graph.inputs:
            graph.inputs[graph.inputs.index(tensor)] = outside
            graph.ops.insert(0, Op("QUANTIZE", [outside], [tensor]))
        elif tensor in graph.outputs:
            graph.outputs[graph.outputs.index(tensor)] = outside
            graph.ops.append(Op("QUANTIZE", [tensor], [outside]))


class _Rewriter:
    def __init__(self, graph: Graph, grids: Mapping[Tensor, Quantization]) -> None:
        self.graph, self.readers = graph, graph.consumers()
        self.stored = {tensor.name: (tensor, grid) for tensor, grid in grids.items()}  # Folding keeps the names.
        self.integers: dict[Tensor, Tensor] = {}  # for a float tensor, the integer one that it is dequantized from
        self.ops: list[Op] = []

    def rewrite(self) -> None:
        """Every float tensor is still written, by a DEQUANTIZE. Most of those are then found to be unread."""
        for op in self.graph.ops:
            output = op.outputs[0]
            if op.kind == "DEQUANTIZE":
                self.integers[output] = op.inputs[0]
                self.ops.append(op)
            elif op.kind == "QUANTIZE":
                direct = _rescaling(self.integers.get(op.inputs[0], op.inputs[0]), output)
                self.ops.append(direct if _runs(direct) else op)
            elif ops := self._integer_form(op):
                self.ops += ops
                if output.dtype == "float32":
                    self.integers[output] = ops[-1].outputs[0]
                    self.ops.append(Op("DEQUANTIZE", ops[-1].outputs, [output]))
            else:
                self.ops.append(op)
        self.graph.ops = self.ops

    def _integer_form(self, op: Op) -> list[Op]:
        """Return the operator on integers, after any rescaling of its inputs, or nothing if it must stay float."""
        rule = OPERATORS[op.kind].quantization
        computed = [tensor for tensor in op.inputs if tensor.dtype == "float32" and not tensor.constant]
        if len(op.outputs) > 1 or rule.stays_float or not computed or not set(computed) <= self.integers.keys():
            return []
        sources = [self.integers[tensor] for tensor in computed]
        output = self._integer_output(op, sources) if op.outputs[0].dtype == "float32" else op.outputs[0]
        if not output:
            return []
        dtype, ops = sources[0].dtype, list[Op]()
        inputs = [self.integers.get(tensor, tensor) for tensor in op.inputs]
        for place, tensor in enumerate(inputs):
            if rule.keeps_scale and op.inputs[place] in self.integers and not _same_grid(tensor, output):
                inputs[place] = _like(tensor, output)
                ops.append(_rescaling(tensor, inputs[place]))
            elif tensor.dtype == "float32" and rule.weight_axis is None:
                inputs[place] = _rounded(tensor, output) if rule.keeps_scale else self._operand(tensor, dtype)
        if rule.weight_axis is not None:
            inputs = self._weighted_inputs(op, rule.weight_axis)
        ops.append(replace(op, inputs=inputs, outputs=[output]))
        whole = all(tensor.dtype != "float32" for tensor in inputs)
        return ops if whole and all(map(_runs, ops)) else []

    def _integer_output(self, op: Op, sources: list[Tensor]) -> Tensor | None:
        """Return the output with the scale that the operator prescribes, or else with the one that the file wants."""
        rule, wanted = OPERATORS[op.kind].quantization, self._wanted(op.outputs[0])
        has_constants = any(tensor.constant and tensor.dtype == "float32" for tensor in op.inputs)
        kept = rule.keeps_scale and not has_constants and all(_same_grid(sources[0], other) for other in sources)
        if kept and rule.selects:  # It rounds nothing.
            return _like(op.outputs[0], sources[0])
        if not wanted:
            return None
        output = _like(op.outputs[0], sources[0] if kept else wanted)
        if fixed := rule.fixed_output.get(output.dtype.removeprefix("u")):
            output.quantization = _for_type(output.dtype, fixed)
        return output if output.scale <= _COARSEST * wanted.scale else None

    def _wanted(self, tensor: Tensor) -> Tensor | None:
        """Return a tensor with the scale to which all readers round this one, perhaps after selecting from it."""
        found, pending, seen = [], {tensor}, set[Tensor]()
        while pending := pending - seen:
            tensor = pending.pop()
            seen.add(tensor)
            if tensor in self.graph.outputs:
                return None
            for reader in self.readers.get(tensor, ()):
                if reader.kind == "QUANTIZE":
                    found.append(reader.outputs[0])
                elif OPERATORS[reader.kind].quantization.selects:
                    pending.update(reader.outputs)
                else:
                    return None
        return found[0] if found and all(_same_grid(found[0], other) for other in found) else None

    def _operand(self, constant: Tensor, dtype: str) -> Tensor:
        """Return the constant as the integers that the file has for it, or as it is if it has none."""
        _, grid = self.stored.get(constant.name, (None, None))
        if not grid or len(grid.scales) > 1:
            return constant
        return _on_grid(constant, dtype, _for_type(dtype, grid)) or constant

    def _weighted_inputs(self, op: Op, axis: int) -> list[Tensor]:
        source, weights, bias = self.integers[data_input(op)], op.inputs[1], bias_of(op)
        channels = weights.shape[axis]
        original, grid = self.stored.get(weights.name, (None, None))
        if not (original and grid and bias) or len(grid.scales) not in (1, channels):
            return op.inputs
        scales = np.array(grid.scales, np.float32)
        if original is not weights:  # A batch norm was folded in, which multiplied each channel's step.
            before, after = (
                np.abs(np.moveaxis(x.values, axis, 0)).reshape(channels, -1).max(1) for x in (original, weights)
            )
            scales = scales * np.divide(after, before, out=np.ones_like(after), where=after > 0)
        bias_type = "int64" if source.dtype == "int16" else "int32"
        if source.dtype == "uint8":
            integers = _on_grid(weights, "uint8", _for_type("uint8", grid)) if len(grid.scales) == 1 else None
            scales = np.array(grid.scales, np.float32)
        else:
            integers = _on_grid(weights, "int8", _symmetric(scales, axis))
        replaced = {
            data_input(op): source,
            weights: integers,
            bias: _on_grid(bias, bias_type, _symmetric(scales * np.float32(source.scale), 0), tolerance=0.5),
        }
        return [replaced.get(tensor) or tensor for tensor in op.inputs]


def _runs(op: Op) -> bool:
    return all(check(op) for check in OPERATORS[op.kind].checks)


def _for_type(dtype: str, signed: Quantization) -> Quantization:
    return replace(signed, zero_points=(signed.zero_points[0] + _UNSIGNED_OFFSET,)) if dtype == "uint8" else signed


def _symmetric(scales: np.ndarray, axis: int) -> Quantization:
    return Quantization(tuple(scales.tolist()), (0,) * len(scales), axis if len(scales) > 1 else 0)


def _steps(constant: Tensor, grid: Quantization) -> np.ndarray:
    along = [-1 if axis == grid.axis else 1 for axis in range(len(constant.shape))]
    return np.asarray(constant.values / np.reshape(grid.scales, along) + np.reshape(grid.zero_points, along))


def _on_grid(constant: Tensor, dtype: str, grid: Quantization, tolerance: float = _OFF_THE_GRID) -> Tensor | None:
    """Return the constant as integers, if they hold it."""
    with np.errstate(all="ignore"):
        steps, bounds = _steps(constant, grid), np.iinfo(dtype)
        whole = np.rint(steps)
        fits = (np.abs(steps - whole) <= tolerance) & (whole >= bounds.min) & (whole <= bounds.max)
    return replace(constant, dtype=dtype, quantization=grid, data=np.asarray(whole, dtype)) if fits.all() else None


def _rounded(constant: Tensor, like: Tensor) -> Tensor:
    """Return the constant as the QUANTIZE that follows the operator would round it."""
    assert like.quantization
    bounds = np.iinfo(like.dtype)
    steps = np.clip(np.rint(np.nan_to_num(_steps(constant, like.quantization))), bounds.min, bounds.max)
    return replace(_like(constant, like), data=np.asarray(steps, like.dtype))


def _like(tensor: Tensor, model: Tensor) -> Tensor:
    return replace(tensor, dtype=model.dtype, quantization=model.quantization)


def _same_grid(a: Tensor, b: Tensor) -> bool:
    return (a.dtype, a.quantization) == (b.dtype, b.quantization)


def _rescaling(source: Tensor, output: Tensor) -> Op:
    """A RESHAPE that changes nothing is dropped later."""
    return reshaping(source, output, ()) if _same_grid(source, output) else Op("QUANTIZE", [source], [output])
