"""Measuring generated code on the virtual cores, and the budget that CI holds it to. See benchmarks/README.md."""
