"""Synthetic models with random weights, for tests and benchmarks."""

from synthetic.floats import in_float
from synthetic.layers import Builder
from synthetic.networks import FAMILIES, between, pick, random_network

__all__ = ["FAMILIES", "Builder", "between", "in_float", "pick", "random_network"]
