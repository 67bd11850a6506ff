"""What `quantize` writes, the compiler takes; and what it hands over is as near to float as it says."""

import pytest

from nnbake.common.errors import CheckFailed
from nnbake.quantize import quantize
from support.float_graphs import outputs_of, random_float_graph, share_of_deviation
from support.harness import check
from support.platforms import HOST

SETTINGS = [("int8", "int8"), ("int8", "float32"), ("int16", "int16"), ("int8", "uint8"), ("int16", "float32")]


def quantized_if_sound(seed):
    graph, samples = random_float_graph(seed)
    activations, io = SETTINGS[seed % len(SETTINGS)]
    try:
        result = quantize(graph, samples, activations=activations, io=io)
    except CheckFailed:  # Random layers can make an output that is constant, or too nearly so for integers.
        return None
    reset = not result.report.stateful
    for actual, expected in zip(*(outputs_of(each, samples, reset) for each in (result.model, graph)), strict=True):
        assert share_of_deviation(actual, expected) < 0.21, f"seed {seed}"
    return result.model


@pytest.mark.parametrize("first_seed", [0, 20])
def test_random_float_graphs_quantize_and_compile(first_seed):
    models = list(filter(None, map(quantized_if_sound, range(first_seed, first_seed + 20))))
    assert len(models) >= 16
    check(models, platforms=[HOST], runs=2)
