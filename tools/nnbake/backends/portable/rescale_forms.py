"""Cheap formulas that equal a Rescale for every sum that can occur. rescale.j2 emits them.

Rescaling is monotone, so a form is proved equal by checking the sums at which the output steps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from nnbake.backends.portable.weights import sum_type
from nnbake.ir.arithmetic.rescale import Rescale, Rounding

_WORD = 1 << 32
_OFFSET_CHUNK, _OFFSET_LIMIT = 1 << 11, 1 << 17
_RECENT = 32  # forms that are kept, because unrolled steps ask for the same few again and again


@dataclass(frozen=True, eq=False)
class Form:
    """Start each channel's int32 accumulator at `bias`, add its products, then apply `kind` with its `words`.

    scaled  (high word of sum * m, plus c) >> shift, with one shift for all channels
    twice   LiteRT's two roundings, as two rounding high multiplies
    shifted the same, as one rounding high multiply and a rounding shift, in C only
    long    (sum * m + a 64-bit constant) >> the channel's own shift
    plain   LiteRT's formula itself, in C only, on a 64-bit sum; its bias is among the words
    """

    kind: str
    rescale: Rescale
    bias: np.ndarray
    words: np.ndarray  # int32, a row for each channel
    shift: int = 0
    lift: int = 0  # the words add this to each result, and it is taken off again after the clamp

    @property
    def largest(self) -> np.ndarray:
        """The largest magnitude that each channel's accumulator can reach."""
        moved = self.bias - self.rescale.bias
        return np.maximum(-(self.rescale.least + moved), self.rescale.most + moved)

    @property
    def signed(self) -> bool:
        """Whether negative results get through the clamp, in which case the rounding of their ties matters."""
        return self.rescale.low < self.rescale.zero_point

    @property
    def word_count(self) -> int:
        return self.words.shape[1]

    @property
    def cycles_in_c(self) -> int:
        """The cycles for one output, with loading its words, clamping it and storing it."""
        plain = 110 if self.rescale.rounding is Rounding.FLOAT else 53
        clamp = 0 if self._saturates else 4
        return {"scaled": 9 + clamp, "shifted": 14 + clamp, "twice": 28, "long": 24, "plain": plain}[self.kind]

    @property
    def _saturates(self) -> bool:
        """Whether the clamp is to 0..255, which is one instruction on a core that can saturate."""
        return (self.rescale.low + self.lift, self.rescale.high + self.lift) == (0, 255)

    @property
    def bytes_in_c(self) -> int:
        """The size of the code for one output."""
        own = {"scaled": 20, "shifted": 36, "twice": 40, "long": 40, "plain": 200}[self.kind]
        return own if self._saturates else own + 12

    def sum_type(self, weights: np.ndarray, largest_input: int) -> str:
        """Return the C type that holds the sums of products with these weights."""
        narrow = sum_type(self.bias, weights, largest_input)
        return "uint64_t" if self.kind == "plain" and narrow != "int32_t" else narrow

    def adding(self, amounts: np.ndarray) -> "Form":
        """Return the form with an amount added to each channel's sum, such as the share of a zero point."""
        if self.kind == "plain":
            return plain_form(replace(self.rescale, bias=self.rescale.bias + amounts))
        return replace(self, bias=self.bias + amounts)  # a 32-bit sum may wrap on the way


@lru_cache(_RECENT)
def cheapest_form(rescale: Rescale) -> Form:
    if rescale.wraps.any():  # no proof by steps holds, but LiteRT's own two roundings wrap as it does
        return _twice(rescale) or plain_form(rescale)
    for attempt in (_short, _scaled_coarsely, _scaled, _twice, _long):
        form = attempt(rescale)
        if form and form.largest.max() < 1 << 31:
            return form
    return plain_form(rescale)


def cheapest_in_c(rescale: Rescale) -> Form:
    """Adapt the cheapest form to C.

    Long multiplies are avoided, as many cores are slow at them. Results are lifted to start at zero, because compilers
    use a saturating instruction only for such a range.
    """
    form = cheapest_form(rescale)
    lift = -rescale.low if rescale.high - rescale.low < 256 else 0
    if form.kind == "scaled":
        return replace(form, words=_words(form.words[:, 0], form.words[:, 1] + (lift << form.shift)), lift=lift)
    if form.kind == "twice" and form.largest.max() < 1 << 30:
        return Form("shifted", rescale, form.bias, shifted_words(*rescale.multipliers), lift=lift)
    return form


@lru_cache(_RECENT)
def shared_form(rescale: Rescale, cheapest: Callable[[Rescale], Form] = cheapest_form) -> Form | None:
    """With one scale, the one row of words that is proved for the widest range of sums serves every channel."""
    if np.ptp(rescale.scales):
        return None
    least, most = rescale.least.min(keepdims=True), rescale.most.max(keepdims=True)
    form = cheapest(replace(rescale, scales=rescale.scales[:1], bias=np.zeros(1, np.int64), least=least, most=most))
    return None if form.kind == "plain" else replace(form, rescale=rescale, bias=rescale.bias + form.bias)


def with_bias_from(form: Form, least: np.ndarray, count: int) -> Form | None:
    """Return an equal form in which each channel's bias is one of `count` values from its `least`, if there is one.

    A scaled form's addend makes up for almost any move of the bias, as long as the bias's low bits are free.
    """
    rescale = form.rescale
    if form.kind != "scaled" or not _is_linear(rescale) or np.abs(least - rescale.bias).max() >= 1 << 30:
        return None
    moved = _scaled_from(rescale, form.shift, least - rescale.bias, count)
    return moved if moved and moved.largest.max() < 1 << 31 else None


def shifted_words(multiplier: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """Each scale, which must be below 0.5, gets the two words of rescale_shifted in rescale.c.j2."""
    return _words(2 * multiplier - _WORD, np.where(multiplier > 0, -1 - exponent, 31))


def plain_form(rescale: Rescale) -> Form:
    if rescale.rounding is Rounding.FLOAT:
        scale = _halves(np.ascontiguousarray(rescale.scales).view(np.int64))
    else:
        scale = rescale.multipliers
    return Form("plain", rescale, np.zeros_like(rescale.bias), _words(*scale, *_halves(rescale.bias)))


def _words(*columns: np.ndarray) -> np.ndarray:
    return np.stack(columns, 1).astype(np.int32)


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values % _WORD, values >> 32


def _short(rescale: Rescale) -> Form | None:
    """A 15-bit multiplier leaves room in its word to bring every channel to one shift."""
    if rescale.rounding is not Rounding.SHORT:
        return None
    multiplier, exponent = rescale.multipliers
    constant = np.equal(*rescale.output_range.T)
    shift = -1 - int(exponent[~constant].max(initial=-16))
    room = np.where(constant, 0, 17 + shift + exponent)
    if shift < 1 or room.min() < 0:
        return None
    level = np.where(constant, rescale.output_range[:, 0], rescale.zero_point)
    words = _words(np.where(constant, 0, multiplier << room), (level << shift) + (1 << (shift - 1)))
    return Form("scaled", rescale, np.where(constant, 0, rescale.bias), words, shift)


def _twice(rescale: Rescale) -> Form | None:
    multiplier, exponent = rescale.multipliers
    if rescale.rounding is not Rounding.TWICE or (exponent[multiplier > 0] >= 0).any():
        return None
    # 2m does not fit in a signed word, but sum * 2m = sum * (2m - 2^32) + (sum << 32).
    divisor = np.where(multiplier > 0, -(1 << (32 + exponent)), 0)
    return Form("twice", rescale, rescale.bias, _words(2 * multiplier - _WORD, divisor))


def _is_linear(rescale: Rescale) -> bool:
    """Whether the steps of a byte-sized output lie on one line; a second rounding bends it at zero."""
    bends = rescale.rounding is Rounding.TWICE and rescale.low < rescale.zero_point
    return (
        rescale.rounding is not Rounding.SHORT
        and not bends
        and 0 < rescale.high - rescale.low < 256
        and rescale.scales.max() < 0.49
    )


def _fit_line(rescale: Rescale, shift: np.ndarray, tie: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find a multiplier m, a constant k and a slack for each channel.

    (sum * m + K - tie * (sum < 0)) >> shift is then exact for every K from k to k + slack. The slack is negative where
    none of the multipliers that were tried will do.
    """
    levels = np.arange(rescale.low + 1, rescale.high + 1) << shift[:, None]
    first, last = rescale.thresholds, rescale.thresholds - 1
    reach = np.where(first <= rescale.most[:, None], levels + tie * (first < 0), -(1 << 62))
    stay = np.where(last >= rescale.least[:, None], levels + tie * (last < 0) - 1, 1 << 62)
    nearest = np.rint(np.ldexp(rescale.scales, shift.astype(np.int32))).astype(np.int64)
    multiplier, constant, slack = nearest.copy(), np.zeros_like(nearest), np.full_like(nearest, -1)
    for nudge in (0, 1, -1, 2, -2, 4, -4):
        unsettled = np.flatnonzero((slack < (nearest >> 11)) & (nearest + nudge >= 0))
        tried = nearest[unsettled] + nudge
        lowest = (reach[unsettled] - first[unsettled] * tried[:, None]).max(1)
        highest = (stay[unsettled] - last[unsettled] * tried[:, None]).min(1)
        # A channel stuck at a limit has only one bound: stay near it.
        lowest = np.where(lowest < -(1 << 61), highest - _WORD, lowest)
        found = np.minimum(highest, lowest + _WORD) - lowest
        better = found > slack[unsettled]
        chosen = unsettled[better]
        multiplier[chosen], constant[chosen], slack[chosen] = tried[better], lowest[better], found[better]
    return multiplier, constant, slack


def _shift_for(scales: np.ndarray) -> np.ndarray:
    """The largest shift after the high word at which multipliers, nudged, still fit in 31 bits."""
    return np.minimum(-1 - np.frexp(scales * (1 + 2.0**-20))[1].astype(np.int64), 20)


def _scaled_coarsely(rescale: Rescale) -> Form | None:
    """Round a lone scale's shift down to a multiple of 4, as layers with the same shift share their code."""
    return _scaled(rescale, unit=4) if len(rescale.scales) == 1 else None


def _scaled(rescale: Rescale, unit: int = 1) -> Form | None:
    if not _is_linear(rescale):
        return None
    shift = min(int(_shift_for(rescale.scales).min()), 14) // unit * unit
    form = _scaled_from(rescale, shift, np.zeros_like(rescale.bias), _OFFSET_LIMIT)
    has_room = form and np.abs(form.words[:, 1]).max() < 1 << 22  # for an accumulator that is 256 times the sum
    return form if has_room else None


def _scaled_from(rescale: Rescale, shift: int, least: np.ndarray, count: int) -> Form | None:
    """Only whole high words can be added after the product, so the rest of K has to come from moving the bias.

    Each channel tries `count` offsets to its bias, from its `least`.
    """
    multiplier, constant, slack = _fit_line(rescale, np.full(len(rescale.scales), 32 + shift), tie=0)
    if slack.min() < 0:
        return None
    constant = constant - least * multiplier
    offset = np.full_like(multiplier, -1)
    for start in range(0, count, _OFFSET_CHUNK):
        unsolved = np.flatnonzero(offset < 0)
        tried = np.arange(start, min(start + _OFFSET_CHUNK, count), dtype=np.uint32)
        excess = tried * multiplier[unsolved, None].astype(np.uint32) - constant[unsolved, None].astype(np.uint32)
        hits = excess <= np.minimum(slack[unsolved, None], _WORD - 1).astype(np.uint32)
        offset[unsolved] = np.where(hits.any(1), start + hits.argmax(1), -1)
        if offset.min() >= 0:
            addend = -((offset * multiplier - constant) >> 32)
            return Form("scaled", rescale, rescale.bias + least + offset, _words(multiplier, addend), shift)
    return None


def _long(rescale: Rescale) -> Form | None:
    if not _is_linear(rescale):
        return None
    shift = _shift_for(rescale.scales)
    multiplier, constant, slack = _fit_line(rescale, 32 + shift, tie=1)
    borrows = constant % _WORD == 0  # the tie is taken from the low word alone
    if (slack < borrows).any():
        return None
    return Form("long", rescale, rescale.bias, _words(multiplier, *_halves(constant + borrows), shift))
