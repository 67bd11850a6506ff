"""A damaged model is read or compiled, or else refused with a message: never a traceback."""

from contextlib import suppress

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.compiler import compile_model
from nnbake.tflite import read_model
from support.mutations import repaired_model, sound_models, with_a_changed_field, with_changed_bytes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("stage", "mutate", "count"),
    [
        (read_model, with_changed_bytes, 800),
        (compile_model, with_changed_bytes, 40),
        (compile_model, with_a_changed_field, 100),
    ],
)
def test_mutations(stage, mutate, count):
    rng, refused = np.random.default_rng(count), 0
    for data in sound_models():
        for _ in range(count):
            try:
                stage(mutate(data, rng))
            except BadInput:
                refused += 1
    assert 0 < refused < 4 * count


@pytest.mark.filterwarnings("error")
def test_mutations_of_a_file_that_is_rewritten():
    rng, data = np.random.default_rng(0), repaired_model()
    assert len(read_model(data).repairs) == 4
    for _ in range(400):
        with suppress(BadInput):
            read_model(with_changed_bytes(data, rng))
