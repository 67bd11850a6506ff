"""Keras 2 and Keras 3 models become float graphs that compute what their own Keras computes."""

import json
import zipfile
from collections import Counter

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.importers.conversion import convert
from nnbake.importers.formats import Format, format_of
from nnbake.importers.keras import import_graph, load_keras, outline, run_source
from nnbake.importers.keras.files import checked_file
from nnbake.importers.keras.models import run_model
from nnbake.reference import run_reference
from nnbake.tflite import read_model, write_model
from support.keras_models import keras, noise, unsettled
from support.mutations import with_changed_bytes

keras_2 = pytest.importorskip("tf_keras")

FUSED = "UNIDIRECTIONAL_SEQUENCE_LSTM"
both = pytest.mark.parametrize("package", [keras, keras_2], ids=["keras3", "keras2"])
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def stack(package, shape, *layers, **input_options):
    return unsettled(package.Sequential([package.Input(shape, **input_options), *layers]))


def assert_same(graph, inputs, expected):
    reset = graph.metadata.get("nnbake.state") != b"keep"
    runs = run_reference(read_model(write_model(graph)).data, zip(*inputs, strict=True), reset=reset)
    assert len(graph.outputs) == len(expected)
    for position, wanted in enumerate(expected):
        found = np.concatenate([run.outputs[position] for run in runs])
        np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


def checked(model):
    graph, inputs = import_graph(model), noise(model, 3)
    assert_same(graph, inputs, run_model(model, inputs))
    return graph


def kinds(graph):
    return Counter(op.kind for op in graph.ops)


@both
def test_batch_norms_are_folded_and_activations_fused(package):
    L = package.layers
    picture = [L.RandomFlip(), L.Conv2D(4, 3, groups=2), L.BatchNormalization(), L.ReLU(name="first"), L.UpSampling2D()]
    head = [L.Flatten(name="flat"), L.Dense(5), L.BatchNormalization(), L.ReLU(6.0, name="last"), L.Dropout(0.5)]
    graph = checked(stack(package, (5, 5, 2), *picture, *head))
    assert list(kinds(graph)) == ["CONV_2D", "RESIZE_NEAREST_NEIGHBOR", "RESHAPE", "FULLY_CONNECTED"]
    assert [graph.ops[position].outputs[0].name for position in (0, 2)] == ["first", "flat"]
    assert not graph.metadata


@both
def test_recurrent_layers_are_fused_where_they_can_be(package):
    L, every_step = package.layers, {"return_sequences": True}
    model = stack(
        package,
        (4, 3, 2),
        L.TimeDistributed(L.Conv1D(2, 2)),
        L.TimeDistributed(L.Flatten()),
        L.Bidirectional(L.LSTM(3, **every_step)),
        L.GRU(3, recurrent_activation="hard_sigmoid", reset_after=False, **every_step),
        L.GRU(3, go_backwards=True, **every_step),
        L.LSTM(3, "relu", "hard_sigmoid", use_bias=False, **every_step),
        L.SimpleRNN(3, **every_step),
        L.LSTM(3, "softsign", **every_step),
        L.LSTM(2),
    )
    graph = checked(model)
    assert (kinds(graph)[FUSED], graph.metadata) == (3, {"nnbake.state": b"reset"})


def test_the_steps_of_a_gru_follow_each_other_and_are_alike():
    graph = checked(stack(keras, (5, 2), keras.layers.GRU(3), keras.layers.Dense(2)))
    steps = np.reshape([op.outputs[0].name for op in graph.ops[1:-2]], (5, -1))
    assert (steps == steps[0]).all()


@both
def test_ends_keep_their_order_and_names_and_states_pass_between_layers(package):
    L = package.layers
    past, future = package.Input((4, 3), name="past"), package.Input((2, 3), name="future")
    _, *states = L.LSTM(3, return_state=True)(past)
    decoded = L.LSTM(3, name="z")(future, initial_state=states)
    shared = package.Sequential([package.Input((None, 3)), L.GRU(2)])
    joined = L.Concatenate(name="a")([shared(past), shared(future / 2.0)])
    graph = checked(unsettled(package.Model([past, future], [decoded, joined, L.Dropout(0.1)(decoded)])))
    assert [end.name for end in graph.inputs + graph.outputs][:4] == ["past", "future", "z", "a"]


@both
def test_a_stateful_model_carries_on_and_is_not_changed(package):
    L, options = package.layers, {"stateful": True, "return_sequences": True}
    model = stack(package, (2, 3), L.LSTM(4, **options), L.GRU(4, **options), L.LSTM(3), batch_size=4)
    settings = model.to_json()
    graph = checked(model)
    assert (kinds(graph)[FUSED], graph.metadata) == (1, {"nnbake.state": b"keep"})
    assert outline(model).stateful
    assert model.to_json() == settings


def test_code_in_a_model_object_is_the_callers_own():
    class Doubler(keras.layers.Layer):
        def call(self, x):
            return 2 * x

    checked(stack(keras, (3,), keras.layers.Lambda(lambda x: x + 1), Doubler()))


@both
def test_a_layer_that_draws_random_numbers_or_reads_text_is_named(package):
    L, x, text = package.layers, package.Input((2,)), package.Input((1,), dtype="string")
    with pytest.raises(BadInput, match="layer sampler learns or draws random numbers"):
        import_graph(package.Model(x, L.Dropout(0.5, name="sampler")(x, training=True)))
    with pytest.raises(BadInput, match="layer words works on text"):
        import_graph(package.Model(text, L.TextVectorization(vocabulary=["a"], name="words")(text)))


@both
def test_softplus_does_not_overflow(package):
    checked(stack(package, (3,), package.layers.Rescaling(500.0), package.layers.Dense(4, "softplus")))


def test_argmax_and_argmin_are_one_operator_each():
    x = keras.Input((2, 3))
    y = keras.layers.Dense(4)(x)
    found = [keras.ops.argmax(y, axis=-1), keras.ops.argmin(y, axis=1, keepdims=True)]
    graph = checked(unsettled(keras.Model(x, [*found, keras.ops.reshape(keras.ops.argmax(y), (1,))])))
    assert (kinds(graph)["ARG_MAX"], kinds(graph)["ARG_MIN"], kinds(graph)["SELECT_V2"]) == (2, 1, 0)


def test_a_loss_that_is_code_does_not_stand_in_the_way(tmp_path):
    model = stack(keras, (3,), keras.layers.Dense(2))
    model.compile("adam", lambda wanted, found: wanted - found)
    model.save(tmp_path / "m.keras")
    assert list(kinds(import_graph(tmp_path / "m.keras"))) == ["FULLY_CONNECTED"]


def test_a_file_is_converted_again_only_once_it_has_changed(tmp_path, monkeypatch):
    model, path = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, use_bias=False)]), tmp_path / "net.keras"
    for weight in (1, 2):
        model.set_weights([np.full((3, 2), weight)])
        model.save(path)
        graph = import_graph(path)
        assert (graph.ops[0].inputs[1].values == weight).all()
    monkeypatch.setattr("nnbake.importers.keras._WORKER", None)
    assert write_model(import_graph(path)) == write_model(graph)


def test_an_embedding_is_one_gather():
    model = stack(keras, (5,), keras.layers.Embedding(9, 2), dtype="int32")
    graph, words = import_graph(model), [np.arange(10, dtype=np.int32).reshape(2, 5) % 9]
    assert_same(graph, words, run_model(model, words))
    assert list(kinds(graph)) == ["GATHER"]


def test_an_open_length_must_be_given():
    model = stack(keras, (None, 2), keras.layers.Conv1D(2, 3, name="filters"))
    with pytest.raises(BadInput, match="length left open"):
        import_graph(model)
    with pytest.raises(BadInput, match=r"layer filters fails on its input of shape \(2, 2\)"):
        import_graph(model, [(2, 2)])
    assert import_graph(model, [(7, 2)]).outputs[0].shape == (1, 5, 2)


@pytest.mark.parametrize(
    ("make_layers", "message"),
    [
        (lambda L: [L.Masking(), L.LSTM(2)], "masks time steps"),
        (lambda L: [L.LSTM(2, "softsign", stateful=True)], "is stateful"),
        (lambda L: [L.Activation(keras.ops.arcsinh)], "TFLite has no Asinh"),
        (lambda L: [L.Dense(2, kernel_initializer=keras.initializers.Constant(np.nan), name="bad")], "bad gives NaN"),
    ],
)
def test_what_cannot_be_imported_is_named(make_layers, message):
    with pytest.raises(BadInput, match=message):
        import_graph(stack(keras, (4, 3), *make_layers(keras.layers), batch_size=2))


@both
@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_file_computes_what_the_keras_that_saved_it_computes(package, name, tmp_path):
    L = package.layers
    model = stack(package, (4, 2), L.SpatialDropout1D(0.1), L.Dense(3, "hard_sigmoid"), L.LSTM(2))
    model.save(str(tmp_path / name))
    inputs = noise(model, 3)
    assert_same(import_graph(tmp_path / name), inputs, run_model(model, inputs))
    assert np.allclose(run_source(tmp_path / name, inputs)[0], model(inputs[0]), atol=1e-6)
    assert outline(tmp_path / name).input_shapes == [(4, 2)]


def test_mixed_precision_is_computed_in_float32(tmp_path):
    model, plain = (stack(keras, (3,), keras.layers.Dense(4, dtype=kind)) for kind in ("mixed_float16", "float32"))
    plain.set_weights(model.get_weights())
    model.save(tmp_path / "m.keras")
    inputs = noise(model, 3)
    for source in (model, tmp_path / "m.keras"):
        assert_same(import_graph(source), inputs, run_model(plain, inputs))


@both
@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_lambda_layer_in_a_file_is_refused(package, name, tmp_path):
    stack(package, (3,), package.Sequential([package.layers.Lambda(lambda x: x, name="mine")])).save(
        str(tmp_path / name)
    )
    with pytest.raises(BadInput, match="Lambda layer mine"):
        import_graph(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda layer: layer["config"].update(function="io.write_file"), "TFOpLambda layer"),
        (lambda layer: layer.update(module="os", class_name="getcwd"), "custom object getcwd"),
        (lambda layer: layer.update(module="keras.utils", class_name="get_file"), "custom object get_file"),
    ],
)
def test_a_keras_2_file_may_name_only_functions_that_compute(change, message, tmp_path):
    x = keras_2.Input((3,))
    keras_2.Model(x, x / 2.0).save(str(tmp_path / "m.keras"))
    assert load_keras(tmp_path / "m.keras")(np.ones((1, 3))).numpy().tolist() == [[0.5] * 3]
    with zipfile.ZipFile(tmp_path / "m.keras") as original, zipfile.ZipFile(tmp_path / "changed.keras", "w") as changed:
        description = json.loads(original.read("config.json"))
        change(description["config"]["layers"][1])
        for entry in original.namelist():
            changed.writestr(entry, json.dumps(description) if entry == "config.json" else original.read(entry))
    with pytest.raises(BadInput, match=message):
        load_keras(tmp_path / "changed.keras")


@pytest.mark.parametrize("name", ["divided_by_two", "lstm_hard_sigmoid", "nested", "spatial_dropout"])
def test_files_from_keras_2_give_the_outputs_that_it_gave(name, shared):
    folder = shared / "faults/keras2"
    inputs, expected = np.load(folder / f"{name}.npz")["x"], np.load(folder / f"{name}.expected.npy")
    assert_same(import_graph(folder / f"{name}.h5"), [inputs[:10]], [expected[:10]])


@both
def test_convert_checks_a_stateful_file_against_its_keras(package, tmp_path):
    stack(package, (2, 3), package.layers.GRU(3, stateful=True), batch_size=2).save(str(tmp_path / "m.keras"))
    result = convert(tmp_path / "m.keras", tmp_path / "m.tflite")
    assert result.same
    assert result.runtime.startswith("Keras 3" if package is keras else "Keras 2")
    assert read_model(tmp_path / "m.tflite").graph.metadata == {"nnbake.state": b"keep"}


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_damaged_file_is_read_or_gets_one_line(name, tmp_path):
    path, rng = tmp_path / name, np.random.default_rng(0)
    stack(keras, (3,), keras.layers.Dense(2)).save(path)
    whole, messages = path.read_bytes(), []
    for _ in range(300):
        path.write_bytes(damaged := with_changed_bytes(whole + bytes(-len(whole) % 4), rng))
        try:
            assert format_of(path, damaged) is Format.KERAS
            checked_file(path)
        except BadInput as error:
            messages.append(str(error))
    assert messages and not any("\n" in message for message in messages)
