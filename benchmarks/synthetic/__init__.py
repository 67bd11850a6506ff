"""Synthetic quantized models with random weights, for tests and benchmarks."""

from synthetic.layers import Builder
from synthetic.networks import FAMILIES, between, pick, random_network

__all__ = ["FAMILIES", "Builder", "between", "pick", "random_network"]
