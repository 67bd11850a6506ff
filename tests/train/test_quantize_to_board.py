"""What `quantize` writes is what the compiler takes: the generated C is exact, and fits."""

import numpy as np

from nnbake.compiler import Options, compile_model
from nnbake.device.validation import validate
from nnbake.quantize import Tuning, quantize
from support.harness import check
from support.keras_models import layers, noise, sequential
from support.platforms import HOST

L = layers


def quantized(shape, make_layers, tuning=None, **input_options):
    model = sequential(shape, make_layers, **input_options)
    return quantize(model, noise(model, 16), tuning=tuning, strict=False).model


def test_the_thesis_network_fits_the_smaller_cloud_jam(tmp_path):
    def make_layers():
        stack = [layer for last in (0, 0, 1) for layer in (L.LSTM(96, return_sequences=not last), L.Dropout(0.3))]
        return [L.Dense(96), *stack, L.Dense(4, "softmax")]

    model = sequential((50, 4), make_layers)
    model.save(tmp_path / "har.keras")
    np.savez(tmp_path / "x.npz", x=noise(model, 8)[0])
    (tmp_path / "har.tflite").write_bytes(quantize(tmp_path / "har.keras", tmp_path / "x.npz", strict=False).model)
    result = validate(tmp_path / "har.tflite", "cloudjam_f401", runs=2)
    assert result.exact, result.failure
    assert result.compiled.flash < 512 * 1024


def test_recurrent_models_compile_exactly_and_keep_their_state_rule():
    stateless = [
        quantized((9, 3), lambda: [L.Conv1D(6, 3), L.Bidirectional(L.LSTM(5, return_sequences=True)), L.GRU(7)]),
        quantized((5, 3), lambda: [L.Bidirectional(L.GRU(6, reset_after=False)), L.Dense(3, "softmax")]),
        quantized((4, 3), lambda: [L.LSTM(6, activation="relu"), L.Dense(2)]),
        quantized((1, 3), lambda: [L.LSTM(4)]),
    ]
    stateful = [
        quantized((3, 2), lambda: [L.LSTM(6, stateful=True)], batch_size=4),
        quantized((3, 2), lambda: [L.GRU(6, stateful=True)], batch_size=4),
    ]
    compiled = check(stateless + stateful, platforms=[HOST])
    assert [each.stateful for each in compiled] == [False] * 4 + [True] * 2


def test_a_gru_compiles_to_a_loop():
    short, long = (compile_model(quantized((steps, 4), lambda: [L.GRU(16)]), Options()) for steps in (10, 40))
    assert long.flash < 1.05 * short.flash


def test_four_bit_weights_take_about_half_the_flash():
    models = [quantized((4, 96), lambda: [L.LSTM(96)], tuning) for tuning in (None, Tuning(bits=4, epochs=0))]
    whole, packed = check(models, Options(optimize="flash"), platforms=[HOST], runs=2)
    assert whole.flash - packed.flash > 0.45 * 8 * 96 * 96
