"""Layers with random weights, scaled so that their outputs use their range."""

import math
from typing import Any

import numpy as np

from nnbake.ir import ABSENT, Activation, Op, Quantization, Tensor
from nnbake.ir.ops.lstm import LSTM, LstmAttributes
from nnbake.ir.ops.slices import UnpackAttributes
from nnbake.ir.ops.windows import Padding
from synthetic.sketch import Sketch

Pair = int | tuple[int, int]  # for both axes, or (height, width)

_BOUNDS = {"none": (-np.inf, np.inf), "relu": (0, np.inf), "relu6": (0, 6), "relu_n1_to_1": (-1, 1)}
_ARITHMETIC = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply}


def _pair(value: Pair) -> tuple[int, int]:
    return value if isinstance(value, tuple) else (value, value)


def _window(stride: Pair, padding: str, dilation: Pair = 1) -> dict[str, Any]:
    return {"strides": _pair(stride), "dilations": _pair(dilation), "padding": Padding(padding)}


class Builder(Sketch):
    """Each method adds a layer and returns its output.

        b = Builder(seed)
        b.softmax(b.dense(b.conv(b.input((1, 8, 8, 3)), 4, stride=2, activation="relu"), 10))
        graph = b.graph()

    `conv`, `depthwise`, `transpose_conv` and `dense` also take `activation` ("none", "relu", "relu6" or
    "relu_n1_to_1"), `per_channel`, `bias`, `weight_type` ("int8" or "int4") and `dead`, the share of all-zero filters.
    """

    def conv(
        self,
        x: Tensor,
        channels: int,
        kernel: Pair = 3,
        stride: Pair = 1,
        padding: str = "same",
        dilation: Pair = 1,
        **common: Any,
    ) -> Tensor:
        shape = (channels, *_pair(kernel), x.shape[-1])
        return self._weighted("CONV_2D", x, shape, _window(stride, padding, dilation), **common)

    def depthwise(
        self,
        x: Tensor,
        kernel: Pair = 3,
        stride: Pair = 1,
        padding: str = "same",
        dilation: Pair = 1,
        multiplier: int = 1,
        **common: Any,
    ) -> Tensor:
        shape = (1, *_pair(kernel), x.shape[-1] * multiplier)
        return self._weighted("DEPTHWISE_CONV_2D", x, shape, _window(stride, padding, dilation), **common)

    def transpose_conv(
        self, x: Tensor, channels: int, kernel: Pair = 3, stride: Pair = 2, padding: str = "same", **common: Any
    ) -> Tensor:
        axes = zip(x.shape[1:3], _pair(kernel), _pair(stride), strict=True)
        size = [length * step + (max(taps - step, 0) if padding == "valid" else 0) for length, taps, step in axes]
        shape, wanted = (channels, *_pair(kernel), x.shape[-1]), self.constant([x.shape[0], *size, channels])
        return self._weighted("TRANSPOSE_CONV", x, shape, _window(stride, padding), output_shape=wanted, **common)

    def dense(self, x: Tensor, units: int, keep_dims: bool = False, **common: Any) -> Tensor:
        """The layer works on the last axis with `keep_dims`, and otherwise on all but the first."""
        depth = x.shape[-1] if keep_dims else x.size // x.shape[0]
        return self._weighted("FULLY_CONNECTED", x, (units, depth), {"keep_dims": keep_dims}, **common)

    def pool(
        self,
        x: Tensor,
        kind: str = "max",
        size: Pair = 2,
        stride: Pair | None = None,
        padding: str = "valid",
        activation: str = "none",
    ) -> Tensor:
        """`kind` is "max" or "average"."""
        window = _window(stride or size, padding)
        return self.op(f"{kind.upper()}_POOL_2D", x, size=_pair(size), activation=Activation(activation), **window)

    def add(self, a: Tensor, b: Tensor, activation: str = "none") -> Tensor:
        return self.arithmetic("ADD", a, b, activation)

    def arithmetic(self, kind: str, a: Tensor, b: Tensor, activation: str = "none") -> Tensor:
        """`kind` is ADD, SUB or MUL, and the inputs broadcast."""
        real = [_ARITHMETIC[kind](*pair) for pair in zip(self.real(a), self.real(b), strict=True)]
        quantization = self.fit(np.clip(real, *_BOUNDS[activation]), a.dtype)
        return self.op(kind, a, b, quantization=quantization, activation=Activation(activation))

    def matmul(self, a: Tensor, b: Tensor, transpose_left: bool = False, transpose_right: bool = False) -> Tensor:
        real = [
            (x.swapaxes(-1, -2) if transpose_left else x) @ (y.swapaxes(-1, -2) if transpose_right else y)
            for x, y in zip(self.real(a), self.real(b), strict=True)
        ]
        transposes = {"transpose_left": transpose_left, "transpose_right": transpose_right}
        return self.op(
            "BATCH_MATMUL", a, b, quantization=self.fit(real, a.dtype), padding=None, dtype=a.dtype, **transposes
        )

    def mean(self, x: Tensor, axes: tuple[int, ...] = (1, 2), keep_dims: bool = False) -> Tensor:
        quantization = self.fit([np.mean(sample, axes) for sample in self.real(x)], x.dtype)
        return self.op("MEAN", x, self.constant(axes), quantization=quantization, keep_dims=keep_dims)

    def reshape(self, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        return self.op("RESHAPE", x, self.constant(shape))

    def pad(self, x: Tensor, amounts: list[tuple[int, int]]) -> Tensor:
        return self.op("PAD", x, self.constant(amounts))

    def concatenate(self, parts: list[Tensor], axis: int = -1) -> Tensor:
        """Parts with other scales than the first are requantized, as the converter does."""
        first = parts[0]
        alike = [x if x.quantization == first.quantization else self.quantize(x, like=first) for x in parts]
        return self.op("CONCATENATION", *alike, axis=axis)

    def split(self, x: Tensor, parts: int | list[int], axis: int = -1) -> list[Tensor]:
        """Split into a number of equal parts, or into parts of the given sizes."""
        if isinstance(parts, int):
            kind, count, inputs = "SPLIT", parts, [self.constant(axis), x]
        else:
            kind, count, inputs = "SPLIT_V", len(parts), [x, self.constant(parts), self.constant(axis)]
        outputs = [Tensor("", (), x.dtype, x.quantization) for _ in range(count)]
        return self.append(Op(kind, inputs, outputs))

    def unpack(self, x: Tensor, axis: int) -> list[Tensor]:
        outputs = [Tensor("", (), x.dtype, x.quantization) for _ in range(x.shape[axis])]
        return self.append(Op("UNPACK", [x], outputs, UnpackAttributes(axis=axis)))

    def last_step(self, x: Tensor) -> Tensor:
        """Take x[:, -1, :], as Keras does from an LSTM."""
        bounds = (self.constant(values) for values in ([0, -1, 0], [0, 0, 0], [1, 1, 1]))
        return self.op("STRIDED_SLICE", x, *bounds, begin_mask=0b101, end_mask=0b101, shrink_axis_mask=0b010)

    def softmax(self, x: Tensor, beta: float = 1.0, dtype: str | None = None) -> Tensor:
        dtype = dtype or x.dtype
        wide = Quantization.of(2**-15) if x.dtype == "int16" else Quantization.of(2**-16, -32768)
        quantization = wide if dtype == "int16" else Quantization.of(2**-8, np.iinfo(dtype).min)
        return self.op("SOFTMAX", x, dtype=dtype, quantization=quantization, beta=beta)

    def logistic(self, x: Tensor) -> Tensor:
        narrow = Quantization.of(2**-8, np.iinfo(x.dtype).min)
        return self.op("LOGISTIC", x, quantization=Quantization.of(2**-15) if x.dtype == "int16" else narrow)

    def tanh(self, x: Tensor) -> Tensor:
        narrow = Quantization.of(2**-7, np.iinfo(x.dtype).min + 128)
        return self.op("TANH", x, quantization=Quantization.of(2**-15) if x.dtype == "int16" else narrow)

    def quantize(self, x: Tensor, dtype: str = "int8", like: Tensor | None = None) -> Tensor:
        if like:
            return self.op("QUANTIZE", x, dtype=like.dtype, quantization=like.quantization)
        return self.op("QUANTIZE", x, dtype=dtype, quantization=self.fit(self.real(x), dtype))

    def dequantize(self, x: Tensor) -> Tensor:
        return self.op("DEQUANTIZE", x, dtype="float32")

    def lstm(
        self, x: Tensor, units: int, time_major: bool = False, cell_power: int = -11, cell_clip: float = 10.0
    ) -> Tensor:
        """The fused operator takes (batch, steps, features) and gives every step. The cell's scale is 2^cell_power."""
        attributes = LstmAttributes(cell_clip=cell_clip, time_major=time_major)
        gain, batch = 10 if self.saturate else 1.5, x.shape[attributes.batch_axis]
        hidden = self.fit([-0.8, 0.8])
        weights = [self._matrix((units, x.shape[2]), gain / self._rms(x)) for _ in range(4)]
        recurrent = [self._matrix((units, units), 2 * gain) for _ in range(4)]
        biases = [self._bias(self.rng.normal(0, 0.5, units), x.scale * np.array([w.scale])) for w in weights]
        state = [
            Tensor("hidden", (batch, units), "int8", hidden, variable=True),
            Tensor("cell", (batch, units), "int16", Quantization.of(2.0**cell_power), variable=True),
        ]
        inputs = [x, *weights, *recurrent, *[ABSENT] * 3, *biases, *[ABSENT] * 2, *state, *[ABSENT] * 4]
        intermediates = [*(Tensor("gate", (0,), "float32") for _ in range(4)), Tensor("product", (0,), "int8", hidden)]
        return self.append(Op(LSTM, inputs, [Tensor("", (), "int8", hidden)], attributes, intermediates))[0]

    def svdf(self, x: Tensor, units: int, memory: int, rank: int = 1, bias: bool = True) -> Tensor:
        filters, remembered = units * rank, self.fit([-4, 4], "int16")
        features = self._matrix((filters, x.shape[1]), 1 / self._rms(x))
        time = self._matrix((filters, memory), 1 / math.sqrt(rank), "int16", 1000)
        offsets = self._bias(self.rng.normal(0, 0.5, units), np.array([remembered.scales[0] * time.scale]))
        state = Tensor("memory", (x.shape[0], memory * filters), "int16", remembered, variable=True)
        inputs = [x, features, time, offsets if bias else ABSENT, state]
        return self.op("SVDF", *inputs, quantization=self.fit([-3, 3]), rank=rank, activation=Activation.RELU)

    def _rms(self, x: Tensor) -> float:
        return max(math.sqrt(np.mean(self.real(x) ** 2)), x.scale)

    def _steps(self, shape: tuple[int, ...], largest: int) -> np.ndarray:
        if self.saturate:
            return self.rng.choice([-largest, largest], shape)
        return np.clip(np.round(self.rng.normal(0, largest / 2.5, shape)), -largest, largest)

    def _matrix(self, shape: tuple[int, int], gain: float, dtype: str = "int8", largest: int = 127) -> Tensor:
        scale = gain * self.rng.uniform(0.7, 1.4) / (largest / 2.5 * math.sqrt(shape[1]))
        return self.constant(self._steps(shape, largest), dtype, Quantization.of(scale))

    def _bias(self, real: np.ndarray, scales: np.ndarray, dtype: str = "int32") -> Tensor:
        return self.constant(np.round(real / scales), dtype, self._symmetric(scales, 0))

    def _symmetric(self, scales: np.ndarray, axis: int) -> Quantization:
        return Quantization(tuple(scales.astype(np.float32).tolist()), (0,) * len(scales), axis)

    def _weighted(
        self,
        kind: str,
        x: Tensor,
        shape: tuple[int, ...],
        attributes: dict[str, Any],
        output_shape: Tensor | None = None,
        activation: str = "none",
        per_channel: bool = True,
        bias: bool = True,
        weight_type: str = "int8",
        dead: float = 0.0,
    ) -> Tensor:
        axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
        channels, largest = shape[axis], 7 if weight_type == "int4" else 127
        steps = self._steps(shape, largest)
        zero_point = None
        if x.dtype == "uint8":  # as in old models, the weights span the type around a zero point of their own
            zero_point = int(self.rng.choice([128, *self.rng.integers(60, 196, 5)]))
            steps = np.clip(np.round(1.5 * steps), -zero_point, 255 - zero_point)
        filters = np.moveaxis(steps, axis, 0)  # a view
        filters[self.rng.random(channels) < dead] = 0

        # What each filter would give, were its inputs independent.
        columns = self.real(x).reshape(-1, x.shape[-1] if axis else shape[-1])
        columns = np.repeat(columns, shape[-1] // columns.shape[1], axis=1)
        mean, variance = (
            np.moveaxis(terms, axis, 0).reshape(channels, -1).sum(1)
            for terms in (steps * columns.mean(0), steps**2 * columns.var(0))
        )
        deviation = np.sqrt(np.maximum(variance + (0 if bias else mean**2), (largest * x.scale) ** 2))

        # As after batch normalisation, each channel has a deviation near 1.5 and a mean near 0.
        scales = self.rng.uniform(1, 2, channels) / deviation
        scales = (
            (scales if per_channel and x.dtype != "uint8" else np.median(scales, keepdims=True))
            .astype(np.float32)
            .astype(float)
        )
        weights = self.constant(steps, weight_type, self._symmetric(scales, axis))
        if zero_point is not None:
            weights = self.constant(steps + zero_point, "uint8", Quantization.of(scales[0], zero_point))
        centred = self.rng.normal(0, 0.5, channels) - mean * scales
        offsets = self._bias(centred, x.scale * scales, "int64" if x.dtype == "int16" else "int32") if bias else ABSENT
        if not bias and kind != "FULLY_CONNECTED":  # LiteRT's convolutions need the tensor
            offsets = self._bias(np.zeros(channels), x.scale * scales, "int64" if x.dtype == "int16" else "int32")
        inputs = [output_shape, weights, x, offsets] if output_shape else [x, weights, offsets]
        quantization = self.fit(np.clip([-5, 5], *_BOUNDS[activation]), x.dtype)
        fused = Activation(activation)
        return self.op(kind, *inputs, dtype=x.dtype, quantization=quantization, activation=fused, **attributes)
