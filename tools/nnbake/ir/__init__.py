"""The typed graph that a .tflite file is read into and written from."""

from nnbake.ir.graph import ABSENT, STATE_KEY, Graph, Op, Quantization, Tensor

__all__ = ["ABSENT", "STATE_KEY", "Graph", "Op", "Quantization", "Tensor"]
