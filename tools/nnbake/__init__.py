"""Bake small neural networks into fast, bit-exact C for microcontrollers."""
