"""Synthetic quantized models with random weights, for tests and benchmarks."""

from synthetic.layers import Builder
from synthetic.networks import FAMILIES, random_network

__all__ = ["FAMILIES", "Builder", "random_network"]
