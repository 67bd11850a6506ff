"""The typed graph that model files are read into and written from. `ops/` defines each operator."""

from nnbake.ir.attributes import Activation, Attributes, Fused
from nnbake.ir.graph import ABSENT, STATE_KEY, Graph, Op, Quantization, Shape, Tensor

__all__ = ["ABSENT", "STATE_KEY", "Activation", "Attributes", "Fused", "Graph", "Op", "Quantization", "Shape", "Tensor"]
