"""Models as other tools write them, without class names."""

from nnbake.ir.labels import LABELS_KEY
from nnbake.tflite import read_model, write_model


def without_names(model, copy):
    graph = read_model(model).graph
    del graph.metadata[LABELS_KEY]
    copy.write_bytes(write_model(graph))
    return copy
