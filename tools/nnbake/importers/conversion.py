"""What `nnbake convert` does: any model written as a .tflite, after comparing it with the source's own runtime."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from nnbake import reference
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.files import write_files
from nnbake.common.progress import waiting
from nnbake.importers import Format, Imported, import_model
from nnbake.ir import STATE_KEY, Graph, Tensor
from nnbake.reference.samples import as_inputs, pattern_size
from nnbake.tflite.model import reading

RUNS = 8
# onnxruntime computes a quantized model in float. Integer kernels round some sums the other way, and that adds up.
INTEGER_TOLERANCE = 0.05


@dataclass(frozen=True)
class End:
    name: str
    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Conversion:
    source: Format
    size: int  # of the .tflite, in bytes
    inputs: list[End]
    outputs: list[End]
    notes: list[str]
    runtime: str | None = None  # that ran the source; None if the source was a .tflite already, and was only copied
    errors: tuple[float, ...] = ()  # each output's largest difference, as a share of its largest magnitude
    tolerance: float = 0.0

    @property
    def same(self) -> bool:
        return all(error <= self.tolerance for error in self.errors)

    def check(self) -> None:
        if not self.same:
            error, name = max(zip(self.errors, (output.name for output in self.outputs), strict=True))
            raise CheckFailed(
                f"output {name} differs from {self.runtime} by {error:.2g} of its largest magnitude, "
                f"and the limit is {self.tolerance:g}. Nothing was written"
            )

    def as_dict(self) -> dict[str, Any]:
        errors = [error if np.isfinite(error) else None for error in self.errors]
        return {"format": 1, **asdict(self), "source": self.source.value, "errors": errors, "same": self.same}


def convert(
    model: Path | str, output: Path | str, *, channels_last: bool = False, array: str | None = None
) -> Conversion:
    """A difference is returned, not raised, and then nothing is written: see `Conversion.same` and `check`."""
    model, output = Path(model), Path(output)
    if output.resolve() == model.resolve():
        raise BadInput(f"writing {output} would overwrite the model")
    imported = import_model(model, channels_last, array)
    graph = imported.model.graph
    inputs, outputs = ([End(end.name, end.shape, end.dtype) for end in ends] for ends in (graph.inputs, graph.outputs))
    with waiting("Comparing"):
        verdict = _compared(imported, model, channels_last) if imported.source in (Format.ONNX, Format.KERAS) else ()
    result = Conversion(imported.source, len(imported.data), inputs, outputs, imported.model.notes, *verdict)
    if result.same:
        write_files(output.parent, {output.name: imported.data})
    return result


def _compared(imported: Imported, path: Path, channels_last: bool) -> tuple[str, tuple[float, ...], float]:
    """Return the name of the source's runtime, each output's error, and the error that is allowed."""
    graph = imported.model.graph
    samples = _samples(graph)
    runs = reference.run_reference(imported.model.data, samples, reset=graph.metadata.get(STATE_KEY) == b"reset")
    by_input = list(zip(*samples, strict=True))
    if imported.source is Format.ONNX:
        from nnbake.importers import onnx

        with reading(path):
            expected = onnx.run_source(path, [np.stack(values) for values in by_input], channels_last)
        runtime = f"onnxruntime {version('onnxruntime')}"
    else:
        from nnbake.importers import keras

        expected = keras.run_source(path, [np.concatenate(values) for values in by_input])
        runtime = keras.runtime_of(path)
    found = zip(*(run.outputs for run in runs), strict=True)
    errors = tuple(_error(np.stack(ours), theirs) for ours, theirs in zip(found, expected, strict=True))
    is_quantized = any(tensor.quantization for op in graph.ops for tensor in op.outputs)
    return runtime, errors, INTEGER_TOLERANCE if is_quantized else reference.TOLERANCE


def _samples(graph: Graph) -> list[list[np.ndarray]]:
    """Return seeded noise for each run. Half of the runs have no negative values, which roots and logarithms need."""

    def usable(values: np.ndarray, tensor: Tensor) -> np.ndarray:
        """Wide integers are indices, and every table has the rows 0 and 1."""
        return np.asarray(values > 0, tensor.dtype) if tensor.dtype in ("int32", "int64") else values

    rng = np.random.default_rng(0)
    patterns = [rng.uniform(low, 1, pattern_size(graph)) for low in (-1, 0) * (RUNS // 2)]
    return [list(map(usable, values, graph.inputs)) for values in as_inputs(graph, patterns)]


def _error(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Values at which the source itself is NaN or infinite are passed over, unless it has no others."""
    ours, theirs = ours.ravel().astype(float), theirs.ravel().astype(float)
    finite = np.isfinite(theirs)
    if ours.size != theirs.size or not finite.any() or not np.isfinite(ours[finite]).all():
        return np.inf
    largest = max(np.abs(theirs[finite]).max(), float(np.finfo(np.float32).tiny))
    return float(np.abs(ours[finite] - theirs[finite]).max() / largest)
