"""From a float model to one in integers, as a pass from graph to graph.

`folding` and `equalizing` prepare the float graph, `calibration` runs it in LiteRT, and `rewriting` applies each
operator's rule. `mending` measures the result and widens the layers that lose most. Only fine-tuning, in `finetune`,
uses TensorFlow.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.quantize.report import Quantized, Report
from nnbake.quantize.tuning import Tuning

if TYPE_CHECKING:
    from nnbake.data.class_order import Labels
    from nnbake.ir import Quantization

__all__ = ["Quantized", "Report", "Tuning", "quantize"]


def quantize(
    model: Any,
    data: np.ndarray | Sequence[np.ndarray] | Path | str,
    *,
    io: str = "int8",
    activations: str = "int8",
    labels: np.ndarray | Labels = None,
    tuning: Tuning | None = None,
    pixels: tuple[float, float] | None = None,
    input_quantization: Quantization | None = None,
    metadata: Mapping[str, bytes] | None = None,
    channels_last: bool = False,
    strict: bool = True,
) -> Quantized:
    """Quantize a model file of any kind, a Keras model or a float graph, which is not changed, and compare the two.

    `data` is a data file, or real samples as the model takes them: an array, or one for each input, and any `labels`.
    With a data file, `labels` is a labels file or "sorted", which gives the order of its class names.
    `pixels` says what black and white become, for a file of pixels.
    `input_quantization` fixes the inputs' scale and zero point, which are otherwise calibrated.
    A poor result is mended, and one that stays bad raises CheckFailed. With `strict` off neither happens, so that the
    result costs the same whatever the weights, as it must to size an untrained model.
    """
    # LiteRT's worker imports this package for `observing` alone, and starts sooner without the rest.
    from nnbake.quantize.pipeline import Request, run_pipeline
    from nnbake.quantize.rewriting import Ends
    from nnbake.quantize.samples import checked, from_file, pixel_quantization
    from nnbake.quantize.sources import open_source
    from nnbake.reference import start_reference

    if io not in ("int8", "uint8", "int16", "float32"):
        raise BadInput(f"io must be int8, uint8, int16 or float32, not {io!r}")
    if activations not in ("int8", "int16"):
        raise BadInput(f"activations must be int8 or int16, not {activations!r}")
    if pixels is not None and not isinstance(data, str | Path):
        raise BadInput("`pixels` goes with a data file")
    if io == "int16" and input_quantization:
        raise BadInput("`input_quantization` is for 8-bit steps, and does not go with int16 inputs")
    order, numbers = (labels, None) if isinstance(labels, str | Path) else (None, labels)
    if (numbers if isinstance(data, str | Path) else order) is not None:
        raise BadInput('`labels` are class numbers for arrays, and a labels file or "sorted" for a data file')
    start_reference()
    source = open_source(model, channels_last, to_tune=tuning is not None)
    if isinstance(data, str | Path):
        samples, pixels = from_file(Path(data), source, pixels, order, whole=tuning is not None)
    else:
        samples = checked(source, data, numbers)
    fixed_input = input_quantization or (pixel_quantization(pixels, io) if pixels else None)
    return run_pipeline(source, samples, Request(Ends(io, fixed_input), activations, tuning, metadata or {}, strict))
