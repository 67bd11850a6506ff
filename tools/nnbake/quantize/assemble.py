"""Joining the converter's graph and the recurrent layers into one int8 graph, with the ends that were asked for."""

import math
from dataclasses import replace

from nnbake.common.errors import BadInput
from nnbake.ir import Graph, Op, Quantization, Tensor, limits
from nnbake.quantize.floats import FloatRun, Trace
from nnbake.quantize.replay import tag
from nnbake.quantize.tensors import Range

_UINT8_OFFSET = 128


def assemble(graph: Graph, run: FloatRun, trace: Trace, io: str, fixed_input: Quantization | None) -> Graph:
    """`graph` is what the converter made of the trace; it is taken apart."""
    _mend_splits(graph)
    _strip_float_ends(graph, trace)
    inputs, results = graph.inputs[: len(run.inputs)], graph.inputs[len(run.inputs) :]
    outputs, cuts = graph.outputs[: len(run.outputs)], graph.outputs[len(run.outputs) :]
    _mend_reversals(graph, results)
    for layer, tensor in (*enumerate(inputs), *zip(trace.output_layers, graph.outputs, strict=True)):
        tensor.name += "" if layer is None else f";{tag(layer)}"
    if fixed_input:
        for tensor in inputs:
            _set_exactly(graph, tensor, fixed_input)
    for recurrence, x, y in zip(run.recurrences, cuts, results, strict=True):
        added = recurrence.operators(x, y, graph)
        graph.ops += added
    if len(graph.ops) > limits.OPERATORS:
        raise BadInput(f"its time steps make {len(graph.ops):,} operators, over the limit of {limits.OPERATORS:,}")
    graph.inputs, graph.outputs = inputs, outputs
    if io != "int8":
        _add_ends(graph, io)
    return Graph(_in_running_order(graph.ops), graph.inputs, graph.outputs, subgraphs=graph.subgraphs)


def int8_equivalent(quantization: Quantization, io: str) -> Quantization:
    offset = _UINT8_OFFSET if io == "uint8" else 0
    return Quantization.of(quantization.scales[0], quantization.zero_points[0] - offset)


def _mend_splits(graph: Graph) -> None:
    """The converter sometimes leaves a SPLIT in float when one part is unused, as in an unrolled cell's first step."""
    writers = graph.producers()
    for op in [op for op in graph.ops if op.kind == "SPLIT" and op.inputs[1] in writers]:
        before = writers[op.inputs[1]]
        if (
            before.kind == "DEQUANTIZE"
            and graph.consumers()[op.inputs[1]] == [op]
            and op.inputs[1] not in graph.outputs
        ):
            graph.ops.remove(before)
            op.inputs[1] = before.inputs[0]
            for part in op.outputs:
                part.dtype, part.quantization = "int8", op.inputs[1].quantization


def _strip_float_ends(graph: Graph, trace: Trace) -> None:
    """Make the int8 tensors just inside the ends the ends. A value that only passes through has none yet."""
    readers, writers = graph.consumers(), graph.producers()
    inside: dict[Tensor, Tensor] = {}
    dropped = set()
    for tensor, samples in zip(graph.inputs, trace.job.calibration, strict=True):
        entry = next((op for op in readers[tensor] if op.kind == "QUANTIZE"), None)
        calibrated = replace(tensor, dtype="int8", quantization=Range().include(samples).quantization())
        inside[tensor] = entry.outputs[0] if entry else calibrated
        dropped.add(entry)
    for tensor in graph.outputs:
        if tensor in writers and writers[tensor].kind == "DEQUANTIZE":
            inside[tensor] = writers[tensor].inputs[0]
            dropped.add(writers[tensor])
    graph.ops = [op for op in graph.ops if op not in dropped]
    _check_integer(graph.ops)
    for tensors in (graph.inputs, graph.outputs, *(op.inputs for op in graph.ops)):
        tensors[:] = [inside.get(tensor, tensor) for tensor in tensors]


def _check_integer(ops: list[Op]) -> None:
    in_float = {op.kind for op in ops if any(tensor.dtype == "float32" for tensor in op.inputs + op.outputs)}
    if in_float := in_float - {"QUANTIZE", "DEQUANTIZE"}:
        raise BadInput(f"TFLite has no int8 form of {', '.join(sorted(in_float))}, which this model needs")


def _mend_reversals(graph: Graph, results: list[Tensor]) -> None:
    """The converter may give REVERSE_V2 one scale going in and another coming out, yet it only moves bytes."""
    readers = graph.consumers()
    for op in [op for op in graph.ops if op.kind == "REVERSE_V2"]:
        source, wanted = op.inputs[0], op.outputs[0].quantization
        if source in results and readers[source] == [op]:
            source.quantization = wanted
        elif source.quantization != wanted:
            op.inputs[0] = Tensor("rescaled", source.shape, "int8", wanted)
            graph.ops.append(Op("QUANTIZE", [source], [op.inputs[0]]))


def _set_exactly(graph: Graph, tensor: Tensor, quantization: Quantization) -> None:
    """Calibration finds the wanted scale only to within rounding."""
    found = tensor.quantization
    if not math.isclose(tensor.scale, quantization.scales[0], rel_tol=1e-4):
        raise BadInput("the input's scale cannot be fixed, because it is concatenated with values of a wider range")
    for other in (tensor, *graph.producers()):
        if other.quantization == found:
            other.quantization = quantization


def _add_ends(graph: Graph, io: str) -> None:
    def outside(tensor: Tensor) -> Tensor:
        shifted = Quantization.of(tensor.scale, tensor.zero_point + _UINT8_OFFSET)
        return Tensor("", tensor.shape, io, shifted if io == "uint8" else None)

    for position, tensor in enumerate(graph.inputs):
        graph.inputs[position] = outside(tensor)
        graph.ops.append(Op("QUANTIZE", [graph.inputs[position]], [tensor]))
    for position, tensor in enumerate(graph.outputs):
        if tensor.dtype == "int8":  # a class number stays an integer
            graph.outputs[position] = outside(tensor)
            graph.ops.append(Op("QUANTIZE" if io == "uint8" else "DEQUANTIZE", [tensor], [graph.outputs[position]]))


def _in_running_order(ops: list[Op]) -> list[Op]:
    """The operators in their given order, except that each comes after those it reads from."""
    writers = {tensor: op for op in ops for tensor in op.outputs}
    position = {op: number for number, op in enumerate(ops)}
    ordered: dict[Op, None] = {}
    pending = ops[::-1]
    while pending:
        needed = {writers[x] for x in pending[-1].inputs if x in writers and writers[x] not in ordered}
        if needed:
            pending += sorted(needed, key=position.__getitem__, reverse=True)
        else:
            ordered.setdefault(pending.pop())
    return list(ordered)
