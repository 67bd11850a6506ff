"""What quantizing costs recurrent networks, on the smartwatch shoulder exercises of Burns et al. (arXiv:1802.01489).

    python benchmarks/quantize_watch.py ../shared/data/watch/watch.npz -o build/watch

Subjects 1 to 7 train, calibrate and fine-tune. Subjects 8 to 10 only test. Trained models in the folder are reused.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nnbake.compiler import Options, compile_model
from nnbake.data.scores import predictions
from nnbake.data.values import to_real, to_stored
from nnbake.importers.keras.framework import keras
from nnbake.quantize import Tuning, quantize
from nnbake.reference import run_reference
from nnbake.tflite import read_model

WINDOW, HOP = 50, 25  # two seconds, and one, at 25 Hz
LAST_TRAINING_SUBJECT = 7
EPOCHS = 15

layers = keras.layers
NETWORKS = {
    "lstm": lambda: [layers.LSTM(64, return_sequences=True), layers.Dropout(0.3), layers.LSTM(64)],
    "gru": lambda: [layers.GRU(64)],
    "bidirectional": lambda: [layers.Bidirectional(layers.LSTM(32))],
    "conv1d_lstm": lambda: [layers.Conv1D(32, 5, activation="relu"), layers.MaxPool1D(), layers.LSTM(64)],
}
TUNINGS = {
    "tuned-8": Tuning(bits=8, epochs=5),  # shows what the further epochs give by themselves
    "tuned-4": Tuning(bits=4, epochs=5),
    "tuned-2": Tuning(bits=2, epochs=5),
    "ternary": Tuning(bits="ternary", epochs=5),
}

Windows = tuple[np.ndarray, np.ndarray]


def load(path: Path) -> tuple[Windows, Windows]:
    """The training and the test windows, standardised with the training subjects' statistics."""
    data = np.load(path)
    windows, labels, subjects = [], [], []
    recordings = np.split(data["signals"], np.cumsum(data["lengths"])[:-1])
    for recording, label, subject in zip(recordings, data["label"], data["subject"], strict=True):
        halved = recording[: len(recording) // 2 * 2].reshape(-1, 2, recording.shape[1]).mean(axis=1)
        for start in range(0, len(halved) - WINDOW + 1, HOP):
            windows.append(halved[start : start + WINDOW])
            labels.append(label)
            subjects.append(subject)
    x, y, training = np.array(windows), np.array(labels), np.array(subjects) <= LAST_TRAINING_SUBJECT
    x = (x - x[training].mean(axis=(0, 1))) / x[training].std(axis=(0, 1))
    return (x[training], y[training]), (x[~training], y[~training])


def trained(name: str, make_layers: Callable[[], list], training: Windows, seed: int, folder: Path) -> keras.Model:
    path = folder / f"{name}_{seed}.keras"
    if not path.exists():
        x, y = training
        keras.utils.set_random_seed(seed)
        head = [layers.Dropout(0.3), layers.Dense(int(y.max()) + 1, activation="softmax")]
        model = keras.Sequential([keras.Input(x.shape[1:]), *make_layers(), *head])
        model.compile(keras.optimizers.Adam(2e-3, clipnorm=1.0), "sparse_categorical_crossentropy")
        model.fit(x, y, batch_size=64, epochs=EPOCHS, verbose=0)
        model.save(path)
    return keras.saving.load_model(path)


def int8_accuracy(tflite: bytes, test: Windows) -> float:
    graph = read_model(tflite).graph
    runs = run_reference(tflite, [[x] for x in to_stored(test[0], graph.inputs[0])], reset=True)
    scores = to_real(np.stack([run.outputs[0] for run in runs]), graph.outputs[0])
    return float(np.mean(predictions(scores) == test[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    training, test = load(arguments.data)
    print(f"{len(training[0])} training and {len(test[0])} test windows")
    print("network        weights  seed   float    int8  points lost   flash")
    for seed in arguments.seeds:
        for name, make_layers in NETWORKS.items():
            model = trained(name, make_layers, training, seed, arguments.output)
            before = np.mean(predictions(np.asarray(model(test[0]))) == test[1])
            for weights, tuning in ({"int8": None} | (TUNINGS if name == "lstm" else {})).items():
                tflite = quantize(model, training[0], labels=training[1], tuning=tuning).model
                (arguments.output / f"{name}_{weights}_{seed}.tflite").write_bytes(tflite)
                after = int8_accuracy(tflite, test)
                flash = compile_model(tflite, Options(optimize="flash")).flash
                figures = f"{before:7.1%} {after:7.1%} {100 * (before - after):12.2f} {flash:7}"
                print(f"{name:14} {weights:8} {seed:4} {figures}", flush=True)


if __name__ == "__main__":
    main()
