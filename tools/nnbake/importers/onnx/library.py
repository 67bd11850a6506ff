"""The onnx package, which is an optional dependency."""

from nnbake.common.errors import BadInput

ADVICE = "pip install 'nnbake[onnx]'"

try:
    import onnx
    from onnx.reference import ReferenceEvaluator
except ImportError as error:
    raise BadInput(f"reading ONNX needs the onnx package ({error}): {ADVICE}") from None

__all__ = ["ADVICE", "ReferenceEvaluator", "onnx"]
