"""Measuring generated code on the virtual Cortex-M4, and the budget that CI holds it to. See docs/speed.md."""
