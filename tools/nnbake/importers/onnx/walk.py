"""Importing a graph node by node. Functions are inlined, branches chosen and loops unrolled on the way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.importers.onnx.constants import fold, tensor_type
from nnbake.importers.onnx.idioms import recognise
from nnbake.importers.onnx.library import onnx
from nnbake.importers.onnx.node import Node, Target
from nnbake.importers.onnx.ops import IMPORTERS, ON_CONSTANTS_TOO, why_unsupported
from nnbake.importers.onnx.ops.joins import concatenated
from nnbake.importers.onnx.reading import STANDARD_DOMAINS, array_of, opset_of
from nnbake.importers.onnx.scope import Refusal, Scope
from nnbake.importers.onnx.values import Constant, Value, View, with_rank
from nnbake.ir import limits
from nnbake.ir.ops.operator import require

Results = Sequence[Value | Refusal | None]

_MOST_NODES = 50_000  # counting each time that a loop or a function runs one
_DEEPEST = 32
_MISFITS = (ArithmeticError, AttributeError, LookupError, TypeError, onnx.checker.ValidationError)


class _TooLarge(BadInput):
    """This ends the import at once, where any other failure only marks a node's outputs."""


class Walk:
    def __init__(self, target: Target, functions: Sequence[onnx.FunctionProto]) -> None:
        self.target = target
        self.functions = {(function.domain, function.name, function.overload): function for function in functions}
        self.nodes_seen = self.elements_folded = 0

    def graph(self, graph: onnx.GraphProto, scope: Scope) -> list[Value | Refusal]:
        """Return the outputs of a graph whose inputs are in the scope."""
        scope.values.update({tensor.name: Constant(array_of(tensor)) for tensor in graph.initializer})
        return self._nodes(graph.node, [entry.name for entry in graph.output], scope)

    def _nodes(self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], scope: Scope) -> list[Value | Refusal]:
        self.nodes_seen += len(nodes) + 1
        if self.nodes_seen > _MOST_NODES or scope.depth > _DEEPEST:
            raise _TooLarge(f"it has over {_MOST_NODES:,} nodes, or nests them over {_DEEPEST} deep")
        read = _names_read(nodes) | set(outputs)
        for proto in nodes:
            used = [bool(name) and name in read for name in proto.output]
            if any(used):
                results = self._node(proto, scope, used)
                scope.values.update({name: x for name, x in zip(proto.output, results, strict=False) if x is not None})
                scope.producers[proto.output[0]] = proto
        for name in outputs:
            if name not in scope.values:
                raise BadInput(f"nothing writes the output '{name}'")
        return [scope[name] for name in outputs]

    def _node(self, proto: onnx.NodeProto, scope: Scope, used: list[bool]) -> Results:
        name = f"{scope.prefix}{proto.name or proto.output[used.index(True)]}"
        node = Node(self.target, name, str(proto.op_type), scope.opset, used=used)
        first_new = len(self.target.graph.ops)
        try:
            with np.errstate(all="ignore"):
                results = self._results(node, _with_arguments(proto, scope), scope)
            given = [x is not None for x in results] + [False] * len(used)
            require(all(given[place] for place in np.flatnonzero(used)), "only its first output is supported")
        except _TooLarge:
            raise
        except (BadInput, ValueError, *_MISFITS) as error:
            reason = " ".join(str(error).partition("==>")[0].split())
            if not isinstance(error, BadInput | ValueError):
                reason = f"its inputs and attributes do not fit together ({reason})"
            return [Refusal(f"node '{name}' ({node.kind})", reason)] * len(used)
        # The operator that gives the result bears the node's own name.
        for op in self.target.graph.ops[first_new:][-1:]:
            if op.outputs[0].name.rpartition("/")[0] == name and node.parts:
                op.outputs[0].name = name
        return results

    def _results(self, node: Node, proto: onnx.NodeProto, scope: Scope) -> Results:
        standard = proto.domain in STANDARD_DOMAINS
        if standard and (shortcut := recognise(node, proto, scope)):
            return [shortcut]
        inputs = [scope[name] if name else None for name in proto.input]
        for value in inputs:
            if isinstance(value, Refusal):
                return [value] * len(proto.output)
        node.inputs = [value for value in inputs if not isinstance(value, Refusal)]
        node.attributes = {entry.name: _attribute(entry) for entry in proto.attribute}
        if function := self.functions.get((proto.domain, proto.op_type, proto.overload)):
            return self._call(node, proto, function, scope)
        if standard and node.kind in ("If", "Loop"):
            return self._branch(node, scope) if node.kind == "If" else self._loop(node, scope)
        # onnxruntime's quantizer writes its own copies of these two for 16-bit integers.
        if proto.domain == "com.microsoft" and node.kind in ("QuantizeLinear", "DequantizeLinear"):
            return [*_listed(IMPORTERS[node.kind](node))]
        known = standard and onnx.defs.has(node.kind, scope.opset)
        require(known and not any(entry.HasField("g") for entry in proto.attribute), why_unsupported(node.kind))
        _check(proto, scope.opset)
        if node.kind not in ON_CONSTANTS_TOO and not any(isinstance(value, View) for value in inputs):
            constants = {name: x for name, x in zip(proto.input, inputs, strict=True) if isinstance(x, Constant)}
            return self._counted(fold(proto, scope.opset, constants))
        if node.kind in IMPORTERS:
            return _listed(IMPORTERS[node.kind](node))
        return self._by_definition(node, proto, scope)

    def _counted(self, constants: list[Constant]) -> list[Constant]:
        self.elements_folded += sum(constant.array.size for constant in constants)
        if self.elements_folded > limits.COMPUTED_ELEMENTS:
            raise _TooLarge(f"it computes constants of over {limits.COMPUTED_ELEMENTS:,} elements")
        return constants

    def _call(self, node: Node, proto: onnx.NodeProto, function: onnx.FunctionProto, scope: Scope) -> Results:
        arguments = {entry.name: entry for entry in (*function.attribute_proto, *proto.attribute)}
        has_opset = any(entry.domain in STANDARD_DOMAINS for entry in function.opset_import)
        inner = Scope(opset_of(function) if has_opset else scope.opset, f"{node.name}/", arguments)
        inner.depth = scope.depth + 1
        given = {name: x for name, x in zip(function.input, node.inputs, strict=False) if x is not None}
        inner.values.update(given)
        for step in (body := [onnx.NodeProto.FromString(step.SerializeToString()) for step in function.node]):
            step.input[:] = ["" if name in function.input and name not in given else name for name in step.input]
        wanted = [name for name, used in zip(function.output, node.used, strict=False) if used]
        results = iter(self._nodes(body, wanted, inner))
        return [next(results, None) if used else None for used in node.used]

    def _by_definition(self, node: Node, proto: onnx.NodeProto, scope: Scope) -> Results:
        """ONNX defines many of its operators, such as Mish and Attention, as functions of simpler ones."""
        schema: Any = onnx.defs.get_schema(node.kind, scope.opset)
        versions = schema.function_opset_versions or schema.context_dependent_function_opset_versions
        require(bool(versions), why_unsupported(node.kind))
        version = max((version for version in versions if version <= scope.opset), default=min(versions))
        if schema.function_opset_versions:
            body = schema.get_function_with_opset_version(version)
        else:
            types = [tensor_type(x.dtype, x.shape) if x else onnx.TypeProto() for x in node.inputs]
            serialized = proto.SerializeToString(), [entry.SerializeToString() for entry in types]
            body = schema.get_context_dependent_function_with_opset_version(version, *serialized)
        function = onnx.FunctionProto.FromString(body)
        function.attribute_proto.extend(x.default_value for x in schema.attributes.values() if x.default_value.name)
        results = self._call(node, proto, function, scope)
        for result in results:
            if isinstance(result, Refusal):
                raise ValueError(f"it stands for other operators, and one of them cannot be ({result.reason})")
        return results

    def _branch(self, node: Node, scope: Scope) -> Results:
        taken = "then_branch" if node.constant(0, "condition").array.item() else "else_branch"
        return self.graph(node.attributes[taken], scope.inner())

    def _loop(self, node: Node, scope: Scope) -> Results:
        body = node.attributes["body"]
        most = node.constant(0, "number of steps").array.item() if node.optional(0) else _MOST_NODES
        going: Value | Refusal = node.optional(1) or Constant(np.array(True))
        carried: list[Value | Refusal] = [node.input(position) for position in range(2, len(node.inputs))]
        steps = []
        for step in range(most):
            if not isinstance(going, Constant):
                raise ValueError("its number of steps must not depend on the model's inputs")
            if not going.array.item():
                break
            inner = scope.inner()
            arguments = [Constant(np.array(step, np.int64)), going, *carried]
            inner.values.update(zip((entry.name for entry in body.input), arguments, strict=True))
            condition, *results = self.graph(body, inner)
            going = condition if node.optional(1) else going
            carried, scanned = results[: len(carried)], results[len(carried) :]
            steps.append(scanned)
        return [*carried, *(_stacked(node, column) for column in zip(*steps, strict=True))]


def _stacked(node: Node, steps: Sequence[Value | Refusal]) -> Value | Refusal:
    rows = []
    for step in steps:
        if isinstance(step, Refusal):
            return step
        rows.append(with_rank(step, len(step.shape) + 1))
    return concatenated(node, rows, 0)


def _listed(results: Value | Sequence[Value | None]) -> Sequence[Value | None]:
    return [results] if isinstance(results, Value) else results


def _names_read(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    names = {name for node in nodes for name in node.input}
    for graph in (entry.g for node in nodes for entry in node.attribute if entry.HasField("g")):
        names |= _names_read(graph.node) | {entry.name for entry in graph.output}
    return names


def _with_arguments(proto: onnx.NodeProto, scope: Scope) -> onnx.NodeProto:
    """Inside a function, an attribute may refer to one of the calling node's."""
    if not any(entry.ref_attr_name for entry in proto.attribute):
        return proto
    bound = onnx.NodeProto()
    bound.CopyFrom(proto)
    del bound.attribute[:]
    for entry in proto.attribute:
        if source := scope.arguments.get(entry.ref_attr_name) if entry.ref_attr_name else entry:
            bound.attribute.append(source)
            bound.attribute[-1].name = entry.name
    return bound


def _attribute(entry: onnx.AttributeProto) -> Any:
    match value := onnx.helper.get_attribute_value(entry):
        case onnx.TensorProto():
            return array_of(value)
        case bytes():
            return value.decode(errors="replace")
        case [bytes(), *_]:
            return [text.decode(errors="replace") for text in value]
    return value


def _check(proto: onnx.NodeProto, opset: int) -> None:
    """Have ONNX check the number of inputs, and the names and types of the attributes."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, dict.fromkeys(STANDARD_DOMAINS, opset)
    # The checker rejects what a later opset replaced, such as opset 18's GroupNormalization, but runtimes take it.
    if not onnx.defs.get_schema(proto.op_type, opset).deprecated:
        onnx.checker.check_node(proto, context)
