"""Removing copies from lowered problems, by letting tensors share their bytes."""
