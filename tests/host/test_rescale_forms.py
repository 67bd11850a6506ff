"""Each cheap form of rescaling, worked out as its instructions do, against LiteRT's formula around every step."""

import numpy as np
import pytest

from nnbake.backends.portable.rescale_forms import cheapest_form, cheapest_in_c, with_bias_from
from nnbake.ir.arithmetic.rescale import Rescale, Rounding


def by_instructions(form, sums):
    words = form.words.astype(np.int64).T[:, :, None]
    sums = sums + (form.bias - form.rescale.bias)[:, None]
    if form.kind == "scaled":
        result = ((sums * words[0] >> 32) + words[1]) >> form.shift
        result -= form.lift
    elif form.kind == "twice":
        high = sums + ((sums * words[0] + 2**31) >> 32)
        result = ((2**31 - (high - (high < 0) * form.signed) * words[1]) >> 32) + form.rescale.zero_point
    elif form.kind == "shifted":
        high = sums + ((sums * words[0] + 2**31) >> 32)
        result = (((high - (high < 0)) >> words[1]) + 2 * form.rescale.zero_point + 1) >> 1
    else:
        result = (sums * words[0] + (words[1] % 2**32 + (words[2] << 32)) - (sums < 0)) >> 32 >> words[3]
    return np.clip(result, form.rescale.low, form.rescale.high)


def random_rescale(rng, rounding):
    scales = 2.0 ** rng.uniform(-14, -3) * 2.0 ** rng.uniform(-rng.choice([2, 8]), 0, 8)
    if rng.random() < 0.2:
        scales = 2.0 ** np.floor(np.log2(scales))  # exact ties
    bias, reach = rng.integers(-5000, 5000, 8), np.minimum(rng.uniform(20, 400, 8) / scales, 2**24).astype(np.int64)
    zero_point = 0 if rounding is Rounding.SHORT else int(rng.integers(-128, 100))
    low = zero_point if rng.random() < 0.5 else -128
    return Rescale(rounding, scales, bias, bias - reach, bias + reach, zero_point, low, 127)


def with_distant_bias(rescale):
    form, least = cheapest_form(rescale), np.arange(-4, 4) << 21
    moved = with_bias_from(form, least, 1 << 16)
    assert not moved or np.array_equal(moved.bias >> 16, least >> 16)
    return moved


@pytest.mark.parametrize(
    ("cheapest", "rounding", "kinds"),
    [
        (cheapest_form, Rounding.TWICE, {"scaled", "twice"}),
        (cheapest_form, Rounding.FLOAT, {"scaled", "long"}),
        (cheapest_form, Rounding.SHORT, {"scaled"}),
        (with_distant_bias, Rounding.TWICE, {"scaled"}),
        (cheapest_in_c, Rounding.TWICE, {"scaled", "shifted"}),
    ],
)
def test_forms_equal_the_formula(cheapest, rounding, kinds):
    rng, seen = np.random.default_rng(0), set()
    for _ in range(80):
        rescale = random_rescale(rng, rounding)
        if not (form := cheapest(rescale)):
            continue
        steps = ((np.arange(-130, 130) - rescale.zero_point - 0.5) / rescale.scales[:, None]).astype(np.int64)
        sums = np.hstack([steps + near for near in range(-4, 5)] + [rng.integers(-(2**23), 2**23, (8, 500))])
        sums = np.clip(sums, rescale.least[:, None], rescale.most[:, None])
        assert np.array_equal(by_instructions(form, sums), rescale.apply(sums))
        seen.add(form.kind)
    assert seen == kinds
