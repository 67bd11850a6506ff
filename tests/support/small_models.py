"""A model that compiles and runs in no time, for tests of what surrounds the compiler."""

from nnbake.tflite import write_model
from synthetic import Builder


def save_small_cnn(path, seed=0):
    b = Builder(seed)
    x = b.conv(b.input((1, 6, 6, 2)), 4, activation="relu")
    b.dense(b.reshape(x, (1, x.size)), 7)
    path.write_bytes(write_model(b.graph()))
    return path
