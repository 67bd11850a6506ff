"""Merging a rearrangement into the slices and rearrangements that read it, so that its own result never exists."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.ops.movement import PADDING
from nnbake.ir.problems import Gather, Join, Lowered, Problem, View

Item = Problem | View | Join

_MOST_READERS = 16  # each becomes a kernel, where it may have been a view
_SHORT_TABLES = 256  # entries, beyond one for each index along each axis


def gather_or_view(gather: Gather) -> Gather | View:
    """One unbroken run of the source needs no copy."""
    first = int(gather.origins.flat[0])
    if first != PADDING and (np.diff(gather.origins.ravel()) == 1).all():
        return View(gather.output, gather.source, first * gather.source.itemsize)
    return gather


def readers_of(items: Lowered) -> defaultdict[Tensor, list[Item]]:
    readers = defaultdict(list)
    for item in items:
        tensors = item.inputs if isinstance(item, Problem) else [item.base] if isinstance(item, View) else item.parts
        for tensor in dict.fromkeys(tensors):
            readers[tensor].append(item)
    return readers


def state_and_its_views(items: Lowered) -> set[Tensor]:
    """A read of these cannot be put off, as a later assignment may change them."""
    state = {tensor for tensor in readers_of(items) if tensor.variable}
    for item in items:
        if isinstance(item, View) and item.base in state:
            state.add(item.tensor)
    return state


def merge_gathers(items: Lowered, outputs: list[Tensor]) -> Lowered:
    readers, state = readers_of(items), state_and_its_views(items)
    replaced: dict[int, Item | None] = {}  # by the identity of the original item
    kept = []
    for original in items:
        item = replaced.get(id(original), original)
        if (
            isinstance(item, Gather)
            and item.source not in state
            and (merged := _merged_into_readers(item, readers, outputs))
        ):
            replaced |= merged
        elif item:
            kept.append(item)
    return kept


def _merged_into_readers(
    gather: Gather, readers: defaultdict[Tensor, list[Item]], outputs: list[Tensor]
) -> dict[int, Item | None]:
    """What each reader becomes, where a reshape on the way becomes nothing. It is empty if some reader cannot merge."""
    merged: dict[int, Item | None] = {}
    reshapes = [gather.output]
    for tensor in reshapes:
        if tensor in outputs:
            return {}
        for reader in readers[tensor]:
            if isinstance(reader, View) and reader.tensor.size == tensor.size:
                reshapes.append(reader.tensor)
                merged[id(reader)] = None
            elif len(merged) < _MOST_READERS and (composed := _composed(gather, reader)):
                merged[id(reader)] = gather_or_view(composed)
            else:
                return {}
    # Several readers would keep a larger source alive for longer.
    shrinks = gather.output.size < gather.source.size
    return {} if shrinks and sum(map(bool, merged.values())) > 1 else merged


def _composed(first: Gather, second: Item) -> Gather | None:
    """One gather that does both, unless it would need two padding values or long tables."""
    if isinstance(second, View) and second.tensor.dtype == first.output.dtype:
        start, tensor = second.offset // first.output.itemsize, second.tensor
        origins = first.origins.ravel()[start : start + tensor.size].reshape(tensor.shape)
        both = replace(first, output=tensor, origins=origins)
    elif isinstance(second, Gather):
        pads = [gather.padding for gather in (first, second) if (gather.origins == PADDING).any()]
        if len(set(pads)) > 1:
            return None
        origins = np.where(second.origins == PADDING, PADDING, first.origins.ravel()[second.origins])
        label = "+".join(dict.fromkeys(f"{first.label}+{second.label}".split("+")))
        layers, padding = first.layers + second.layers, pads[0] if pads else 0
        both = replace(second, source=first.source, origins=origins, padding=padding, label=label, layers=layers)
    else:
        return None
    return both if both.loop_nest().table_entries <= sum(both.origins.shape) + _SHORT_TABLES else None
