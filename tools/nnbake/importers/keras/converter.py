"""TensorFlow's converter, with its default settings."""

import re
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.importers.keras.files import first_line
from nnbake.importers.keras.records import Function


def convert(function: Function) -> bytes:
    """Return a float .tflite file whose inputs and outputs are in the function's order."""
    from nnbake.importers.keras.framework import tf

    def imported(*values: Any) -> Any:
        feeds = dict(zip(function.inputs, values, strict=True))
        graph = tf.compat.v1.GraphDef.FromString(function.graph)
        return tf.graph_util.import_graph_def(graph, feeds, function.outputs, name="")

    specs = [tf.TensorSpec(shape, dtype) for shape, dtype in function.inputs.values()]
    try:
        concrete = tf.function(imported, autograph=False).get_concrete_function(*specs)
        return bytes(tf.lite.TFLiteConverter.from_concrete_functions([concrete]).convert())
    except Exception as error:  # its errors have no common class, and run to pages
        missing = sorted(set(re.findall(r"'tf\.(\w+)' op is neither", str(error))))
        cause = f"TFLite has no {', '.join(missing)}" if missing else first_line(error)
        raise BadInput(f"TensorFlow's converter cannot convert this model: {cause}") from None
