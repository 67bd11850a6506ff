"""Changing a .tflite file through the schema's own objects, to make files that nnbake would not write."""

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from nnbake.tflite import write_model


def unpacked(data):
    return schema.ModelT.InitFromPackedBuf(data, 0)


def packed(model):
    builder = flatbuffers.Builder(0)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def edited(graph, change):
    """Return the graph's file after `change(model, main subgraph)`."""
    model = unpacked(write_model(graph))
    change(model, model.subgraphs[0])
    return packed(model)
