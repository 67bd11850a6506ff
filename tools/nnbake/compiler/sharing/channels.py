"""Joining and splitting channels in place: a part lies inside the wider tensor, and kernels step over the rest."""

from dataclasses import fields, replace
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from nnbake.compiler.sharing.gathers import Item, readers_of, state_and_its_views
from nnbake.ir import Tensor
from nnbake.ir.problems import Copy, Gather, Join, Lowered, Part, Problem, View


class _Place(NamedTuple):
    """These are the fields that a `Part` adds to a tensor."""

    whole: Tensor
    start: int
    run: int
    pitch: int


def share_channels(items: Lowered, outputs: list[Tensor], in_place: bool) -> Lowered:
    """No join along an inner axis is left. A part is copied only if its kernels cannot reach it in place."""
    sharing = _Sharing(items, outputs)
    if in_place:
        # A join's result may itself be joined, and has to know its own place first.
        for item in reversed(items):
            if isinstance(item, Join) and item.turns > 1:
                sharing.place_parts(item)
        for item in items:
            if isinstance(item, Gather):
                sharing.place_slice(item)
    return sharing.rewritten()


class _Sharing:
    def __init__(self, items: Lowered, outputs: list[Tensor]) -> None:
        self.items, self.outputs = items, outputs
        self.readers, self.state = readers_of(items), state_and_its_views(items)
        self.writers = {item.output if isinstance(item, Problem) else item.tensor: item for item in items}
        self.places: dict[Tensor, _Place] = {}

    def place_parts(self, join: Join) -> None:
        for part, place in self._slots(join):
            while _is_alias(writer := self.writers.get(part)):
                part = writer.base
            if writer and part not in self.places and not part.variable and _reaches(writer, part, place.run):
                self._place(part, place)

    def place_slice(self, gather: Gather) -> None:
        source, output = gather.source, gather.output
        if not (source.shape and output.shape) or source in self.state or source.constant or output in self.places:
            return
        start, run, depth = int(gather.origins.flat[0]), output.shape[-1], source.shape[-1]
        channels = np.arange(source.size).reshape(-1, depth)[:, start : start + run]
        is_slice = channels.shape[1] == run and np.array_equal(gather.origins.ravel(), channels.ravel())
        if is_slice:
            outer = self._place_of(source, depth)
            self._place(output, outer._replace(start=outer.start + start, run=run))

    def rewritten(self) -> Lowered:
        parts = {tensor: _part(tensor, place) for tensor, place in self.places.items()}
        items: list[Item] = [_view(part) for part in parts.values()]
        for item in self.items:
            if isinstance(item, Join) and item.turns > 1:
                for tensor, place in self._slots(item):
                    if self.places.get(tensor) != place:
                        copy = _part(replace(tensor, data=None, variable=False, index=None), place)
                        source = parts.get(tensor, tensor)
                        items += [_view(copy), Copy(source, copy, label="CONCATENATION", layers=item.layers)]
            elif isinstance(item, Gather):
                if item.output not in parts:
                    items.append(self._from_whole(item))
            elif isinstance(item, Problem):
                operands = {field.name: getattr(item, field.name) for field in fields(item)}
                moved: dict[str, Any] = {
                    name: parts[t] for name, t in operands.items() if isinstance(t, Tensor) and t in parts
                }
                items.append(replace(item, **moved))
            elif item.tensor not in parts:
                items.append(item)
        return items

    def _place_of(self, tensor: Tensor, run: int) -> _Place:
        return self.places.get(tensor, _Place(tensor, 0, run, run))

    def _slots(self, join: Join) -> list[tuple[Tensor, _Place]]:
        slots, place = [], self._place_of(join.tensor, join.tensor.size // join.turns)
        for part in join.parts:
            run = part.size // join.turns
            slots.append((part, place._replace(run=run)))
            place = place._replace(start=place.start + run)
        return slots

    def _place(self, tensor: Tensor, place: _Place) -> None:
        """The tensor and its aliases go there, if all that reads them can follow."""
        aliases = [tensor]
        for alias in aliases:
            if alias in self.outputs:
                return
            for reader in self.readers[alias]:
                if _is_alias(reader):
                    aliases.append(reader.tensor)
                elif not isinstance(reader, Gather) and not _reaches(reader, alias, place.run):
                    return
        self.places |= dict.fromkeys(aliases, place)

    def _from_whole(self, gather: Gather) -> Gather:
        """A gather can read anywhere, so it takes its elements straight from the wider tensor."""
        if not (place := self.places.get(gather.source)):
            return gather
        pixels, channels = np.divmod(gather.origins, place.run)
        origins = np.where(gather.origins < 0, gather.origins, place.start + pixels * place.pitch + channels)
        return replace(gather, source=place.whole, origins=origins)


def _is_alias(item: Item | None) -> TypeGuard[View]:
    """Such a view has the same pixels as its base, as after the reshapes around a one-dimensional convolution."""
    if not isinstance(item, View):
        return False
    tensor, base = item.tensor, item.base
    return (tensor.size, tensor.shape[-1:], tensor.itemsize) == (base.size, base.shape[-1:], base.itemsize)


def _reaches(item: Item, tensor: Tensor, run: int) -> bool:
    """The item can then read or write the tensor as a part, each of whose runs is one pixel."""
    if isinstance(item, Join):
        return item.turns > 1 and tensor.shape[-1:] == (run,) and tensor.size == item.turns * run
    return isinstance(item, Problem) and item.takes_part(tensor, run)


def _part(tensor: Tensor, place: _Place) -> Part:
    return Part(**vars(tensor), **place._asdict())


def _view(part: Part) -> View:
    return View(part, part.whole, part.start * part.itemsize)
