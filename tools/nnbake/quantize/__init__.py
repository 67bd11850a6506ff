"""From a Keras model to a full-integer .tflite.

The official converter writes everything but LSTMs and GRUs, on which it fails. `floats` cuts those out of the graph
that it is given, `lstm` and `gru` write their operators, and `assemble` joins the parts.
Importing this package does not load TensorFlow; calling it does.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting
from nnbake.data.class_order import Labels
from nnbake.ir import Quantization
from nnbake.quantize import converter
from nnbake.quantize.calibration import PixelRange, checked, from_file, pixel_quantization
from nnbake.quantize.loading import load_model
from nnbake.quantize.report import Quantized, Report
from nnbake.quantize.tuning import Tuning

__all__ = ["Quantized", "Report", "Tuning", "quantize"]


def quantize(
    model: Any,
    data: np.ndarray | Sequence[np.ndarray] | Path | str,
    *,
    io: str = "int8",
    labels: np.ndarray | Labels = None,
    tuning: Tuning | None = None,
    pixels: PixelRange | None = None,
    input_quantization: Quantization | None = None,
    metadata: Mapping[str, bytes] | None = None,
    strict: bool = True,
) -> Quantized:
    """Quantize a Keras model, or the one at a path, and compare the result with it. The model is not changed.

    `data` is a data file, or real samples as the model takes them: an array, or one for each input, and any `labels`.
    With a data file, `labels` is a labels file or "sorted", which gives the order of its class names.
    `pixels` says what black and white become, for a file of pixels.
    `input_quantization` fixes the inputs' scale and zero point, which are otherwise calibrated.
    A constant or saturated output raises CheckFailed, unless `strict` is off, as it must be to size an untrained model.
    """
    if io not in ("int8", "uint8", "float32"):
        raise BadInput(f"io must be int8, uint8 or float32, not {io!r}")
    if pixels is not None and not isinstance(data, str | Path):
        raise BadInput("`pixels` goes with a data file")
    order, numbers = (labels, None) if isinstance(labels, str | Path) else (None, labels)
    if (numbers if isinstance(data, str | Path) else order) is not None:
        raise BadInput('`labels` are class numbers for arrays, and a labels file or "sorted" for a data file')
    converter.start()
    with waiting("Loading the model"):
        model = load_model(Path(model)) if isinstance(model, str | Path) else model
        from nnbake.quantize.pipeline import run_pipeline
    if isinstance(data, str | Path):
        samples, pixels = from_file(Path(data), model, pixels, order, whole=tuning is not None)
    else:
        samples = checked(model, data, numbers)
    fixed_input = input_quantization or (pixel_quantization(pixels, io) if pixels else None)
    return run_pipeline(model, samples, io, fixed_input, metadata or {}, tuning, strict)
