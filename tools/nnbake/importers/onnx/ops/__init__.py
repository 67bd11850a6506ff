"""The importer of each ONNX operator, in a module for each family."""

from nnbake.importers.onnx.node import Importer
from nnbake.importers.onnx.ops import (
    activations,
    arithmetic,
    conversions,
    convolution,
    joins,
    logic,
    normalization,
    padding,
    pooling,
    products,
    recurrent,
    reductions,
    reshapes,
    resize,
    slices,
)

IMPORTERS: dict[str, Importer] = {
    **activations.IMPORTERS,
    **arithmetic.IMPORTERS,
    **conversions.IMPORTERS,
    **convolution.IMPORTERS,
    **joins.IMPORTERS,
    **logic.IMPORTERS,
    **normalization.IMPORTERS,
    **padding.IMPORTERS,
    **pooling.IMPORTERS,
    **products.IMPORTERS,
    **recurrent.IMPORTERS,
    **reductions.IMPORTERS,
    **reshapes.IMPORTERS,
    **resize.IMPORTERS,
    **slices.IMPORTERS,
}

# Any other node whose inputs are all constant goes to ONNX's evaluator.
ON_CONSTANTS_TOO = ("Constant", "DequantizeLinear", "QuantizeLinear", "Identity", "Shape", "Size")
# These take channels on axis 1.
ON_IMAGES = (*convolution.IMPORTERS, *pooling.IMPORTERS, "DepthToSpace", "SpaceToDepth", "InstanceNormalization")
# In these, each axis of the output means what it means in the inputs.
KEEP_AXES = (
    *activations.IMPORTERS,
    *arithmetic.IMPORTERS,
    *conversions.IMPORTERS,
    *logic.IMPORTERS,
    *normalization.IMPORTERS,
    *reductions.IMPORTERS,
    *resize.IMPORTERS,
    *("Concat", "Dropout", "Identity", "Mish", "Pad", "Slice", "Split", "Swish"),
)

_INTEGER_FORMS = ("QLinear", "QGemm", "DynamicQuantize", "MatMulInteger", "ConvInteger")


def why_unsupported(kind: str) -> str:
    if kind.startswith(_INTEGER_FORMS):
        return (
            "of quantized models, only the QDQ format is supported. Give the float model to `nnbake quantize`, "
            "or use onnxruntime's quantize_static with QuantFormat.QDQ"
        )
    return "this operator is not supported"
