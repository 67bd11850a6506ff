"""The official converter, in a process of its own: it crashes on some graphs, and prints a lot on all."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.workers import Crashed, Worker

_WORKER = Worker(preload="nnbake.quantize.framework")  # It stays for further calls, which saves loading TensorFlow.


@dataclass(frozen=True)
class Job:
    graph: bytes  # a GraphDef without variables, for a batch of one
    inputs: list[str]
    outputs: list[str]
    constants: dict[str, np.ndarray]  # further placeholders, and their values
    calibration: list[np.ndarray]  # all the samples, for each input


def start() -> None:
    """Have the process load TensorFlow while the caller does the same."""
    _WORKER.start()


def convert(job: Job) -> bytes:
    """A .tflite file that is int8 inside, with float32 inputs and outputs in the job's order."""
    try:
        reply = _WORKER.call(_convert, job)
    except Crashed as crash:
        raise BadInput(f"TensorFlow's converter crashed on this model ({crash})") from None
    if isinstance(reply, str):
        raise BadInput(f"TensorFlow's converter cannot make this model int8: {reply}")
    return reply


def _convert(job: Job) -> bytes | str:
    from nnbake.quantize.framework import tf

    def imported(*values: Any) -> Any:
        feeds = dict(zip(job.inputs, values, strict=True))
        feeds |= {name: tf.constant(value) for name, value in job.constants.items()}
        return tf.graph_util.import_graph_def(tf.compat.v1.GraphDef.FromString(job.graph), feeds, job.outputs, name="")

    specs = [tf.TensorSpec((1, *samples.shape[1:])) for samples in job.calibration]
    function = tf.function(imported, autograph=False).get_concrete_function(*specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.representative_dataset = lambda: ([x[None] for x in row] for row in zip(*job.calibration, strict=True))
    try:
        return bytes(converter.convert())
    except Exception as error:  # its errors have no common class, and run to pages
        missing = sorted(set(re.findall(r"'tf\.(\w+)' op is neither", str(error))))
        return f"TFLite has no {', '.join(missing)}" if missing else str(error).strip().partition("\n")[0][:300]
