"""Changing a .tflite file through the schema's own objects, to make files that nnbake would not write."""

from dataclasses import replace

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


def signed(graphs, names=()):
    """Return a file with a signature for each graph of the dict. `names` are those of the first one's ends."""
    first, *others = graphs.values()
    model = unpacked(write_model(replace(first, subgraphs=others)))
    model.signatureDefs = []
    for number, (key, subgraph) in enumerate(zip(graphs, model.subgraphs, strict=False)):
        own = iter(names if number == 0 else ())
        inputs, outputs = (
            [schema.TensorMapT(next(own, f"end{index}"), index) for index in ends][::-1]  # not in the subgraph's order
            for ends in (subgraph.inputs, subgraph.outputs)
        )
        model.signatureDefs.append(schema.SignatureDefT(inputs, outputs, key, number))
    return packed(model)


def with_buffers_after_the_graph(data):
    """Return the file as the converter lays out very large models: the flatbuffer, and then each buffer."""
    model, start, tail = unpacked(data), 2 * len(data) // 16 * 16, b""
    for buffer in model.buffers:
        if buffer.data is not None:
            contents, buffer.data = buffer.data.tobytes(), None
            buffer.offset, buffer.size = start + len(tail), len(contents)
            tail += contents + bytes(-len(contents) % 16)
    return packed(model).ljust(start, b"\0") + tail
