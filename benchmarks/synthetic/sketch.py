"""A graph under construction, with sample values of each tensor from which to choose the next scales."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnbake.ir import Graph, Op, Quantization, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.windows import Padding, apply_padding
from nnbake.reference import run_reference, sample_inputs
from nnbake.tflite import write_model

_SAMPLES = 3  # noise, a wave and extremes


class Sketch:
    """With `saturate`, scales are several times too small, so that many values clamp."""

    def __init__(self, seed: int | np.random.Generator = 0, saturate: bool = False) -> None:
        self.rng = np.random.default_rng(seed)
        self.saturate = saturate
        self.inputs: list[Tensor] = []
        self.ops: list[Op] = []
        self._samples: dict[Tensor, np.ndarray] = {}

    def graph(self, *outputs: Tensor) -> Graph:
        """By default, the outputs are those of the last operator."""
        return Graph(list(self.ops), list(self.inputs), list(outputs or self.ops[-1].outputs))

    def input(self, shape: tuple[int, ...], dtype: str = "int8", quantization: Quantization | None = None) -> Tensor:
        tensor = Tensor(f"input{len(self.inputs)}", tuple(shape), dtype, quantization or self._any_quantization(dtype))
        self.inputs.append(tensor)
        runs = sample_inputs(Graph([], [tensor], []), _SAMPLES, int(self.rng.integers(1 << 32)))
        self._samples[tensor] = np.stack([values[0] for values in runs])
        return tensor

    def constant(self, values: Any, dtype: str = "int32", quantization: Quantization | None = None) -> Tensor:
        data = np.asarray(values, "int8" if dtype == "int4" else dtype)
        return Tensor(f"constant{len(self.ops)}", data.shape, dtype, quantization, data)

    def random_constant(self, shape: tuple[int, ...], like: Tensor | None = None) -> Tensor:
        """The constant has the type and quantization of `like`, or else is int8."""
        dtype = like.dtype if like else "int8"
        bounds = np.iinfo(dtype)
        values = self.rng.integers(bounds.min, bounds.max, shape, endpoint=True)
        return self.constant(values, dtype, like.quantization if like else self._any_quantization(dtype))

    def real(self, tensor: Tensor) -> np.ndarray:
        """Return the real values that a tensor takes, with one more leading axis for the samples."""
        stored = self._samples[tensor] if tensor.data is None else np.stack([tensor.data] * _SAMPLES)
        return (stored.astype(float) - tensor.zero_point) * (tensor.scale or 1)

    def fit(self, real: Any, dtype: str = "int8") -> Quantization:
        """Return a scale and zero point, a little random, under which these values use most of the type."""
        low, high = min(np.min(real), 0), max(np.max(real), 0)
        if low == high:
            high = 1
        slack = self.rng.uniform(0.1, 0.3) if self.saturate else self.rng.uniform(0.85, 1.2)
        if dtype == "int16":
            return Quantization.of(slack * max(-low, high) / 32767)
        zero = 255 * -low / (high - low) + self.rng.choice([0, self.rng.uniform(-25, 25)])
        return Quantization.of(slack * (high - low) / 255, np.iinfo(dtype).min + round(np.clip(zero, 0, 255)))

    def op(
        self,
        kind: str,
        *inputs: Tensor,
        dtype: str | None = None,
        quantization: Quantization | None = None,
        padding: Padding | None = None,
        **attributes: Any,
    ) -> Tensor:
        """Add any operator, with these fields of its attributes, and margins from `padding` if it has a window.

        Its output has the type and quantization of the first input unless told otherwise.
        """
        dtype = dtype or inputs[0].dtype
        inherited = inputs[0].quantization if dtype == inputs[0].dtype else None
        output = Tensor("", (), dtype, quantization or inherited)
        op = Op(kind, list(inputs), [output], OPERATORS[kind].attributes(**attributes))
        if padding:
            apply_padding(op, padding)
        return self.append(op)[0]

    def append(self, op: Op) -> list[Tensor]:
        """Run the operator on the samples, which also gives its outputs their shapes."""
        sampled = [tensor for tensor in dict.fromkeys(op.inputs) if tensor in self._samples]
        model = write_model(Graph([op], sampled, op.outputs))
        runs = run_reference(model, [[self._samples[tensor][n] for tensor in sampled] for n in range(_SAMPLES)])
        for position, tensor in enumerate(op.outputs):
            self._samples[tensor] = np.stack([run.outputs[position] for run in runs])
            tensor.shape = self._samples[tensor].shape[1:]
            tensor.name = f"{op.kind.lower()}{len(self.ops)}:{position}"
        self.ops.append(replace(op, layers=(len(self.ops),)))
        return op.outputs

    def _any_quantization(self, dtype: str) -> Quantization | None:
        reach = self.rng.uniform(1, 6)
        if dtype in ("int8", "uint8"):
            lowest = int(np.iinfo(dtype).min)
            zero_point = lowest + self.rng.choice([0, 128, 255, *self.rng.integers(0, 256, 3)])
            return Quantization.of(reach / 128, zero_point)
        return Quantization.of(reach / 32768) if dtype == "int16" else None
