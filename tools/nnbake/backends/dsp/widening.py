"""Keeping a depthwise layer's results as halfwords for the 1x1 convolution that follows, which then stages nothing."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from nnbake.backends.dsp.convolution_direct import is_pointwise
from nnbake.ir import Tensor
from nnbake.ir.problems import Convolution, Depthwise, Join, Lowered, Part, Problem, View


def keep_widened(items: Lowered, outputs: Iterable[Tensor]) -> Lowered:
    uses = Counter([*outputs, *(tensor for item in items for tensor in _read_by(item))])
    made = {item.output for item in items if isinstance(item, Depthwise) and not isinstance(item.output, Part)}
    widened = {
        item.source: replace(item.source, dtype="int16")
        for item in items
        if isinstance(item, Convolution) and item.source in made and uses[item.source] == 1
        if item.source.itemsize == 1 and is_pointwise(item)
    }

    if not widened:
        return items

    def retyped(item: Problem | View | Join) -> Problem | View | Join:
        if not isinstance(item, Convolution | Depthwise):
            return item
        return replace(item, source=widened.get(item.source, item.source), output=widened.get(item.output, item.output))

    return [retyped(item) for item in items]


def _read_by(item: Problem | View | Join) -> list[Tensor]:
    if isinstance(item, View):
        return [item.base]
    tensors = item.parts if isinstance(item, Join) else item.inputs
    return [tensor.whole if isinstance(tensor, Part) else tensor for tensor in tensors]
