"""Choosing the order of the kernels, which of them take turns row by row, and each one's variant."""
