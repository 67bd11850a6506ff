"""Seeded networks of the kinds that people deploy, with awkward sizes on purpose."""

from collections.abc import Callable
from typing import Any

from nnbake.ir import Graph, Tensor
from synthetic.layers import Builder

_WIDTHS = (5, 7, 8, 10, 12, 13, 16, 19, 24, 27, 32)


def pick(b: Builder, *choices: Any) -> Any:
    """Draw one of the choices with the builder's generator."""
    return choices[b.rng.integers(len(choices))]


def between(b: Builder, low: int, high: int) -> int:
    """Draw a whole number from `low` to `high`, both included."""
    return int(b.rng.integers(low, high, endpoint=True))


def _image(b: Builder) -> Tensor:
    return b.input((1, between(b, 20, 48), between(b, 20, 48), pick(b, 1, 3)))


def _classify(b: Builder, x: Tensor) -> None:
    if len(x.shape) == 4:
        if x.size > 800 or pick(b, True, False):
            x = b.pool(x, "average", (x.shape[1], x.shape[2]))
        x = b.reshape(x, (1, x.size))
    classes = pick(b, 1, 2, 3, 5, 10, 11)
    (b.logistic if classes == 1 else b.softmax)(b.dense(x, classes, per_channel=pick(b, True, False)))


def _plain(b: Builder) -> None:
    x = _image(b)
    for _ in range(between(b, 2, 3)):
        kernel = pick(b, 3, 3, 5)
        padding = pick(b, "same", "valid") if min(x.shape[1:3]) > 2 * kernel else "same"
        x = b.conv(x, pick(b, *_WIDTHS[:8]), kernel, padding=padding, activation="relu")
        x = b.pool(x, pick(b, "max", "max", "average"))
    _classify(b, x)


def _separable(b: Builder) -> None:
    x = _image(b)
    x = b.conv(x, pick(b, 4, 6, 8, 11), stride=2, activation="relu") if pick(b, True, False) else x
    for _ in range(between(b, 2, 4)):
        multiplier = pick(b, 2, 3, 4) if x.shape[3] <= 4 else 1
        stride, dilation = pick(b, (1, 1), (2, 1), (2, 1), (1, 2))
        activation = pick(b, "none", "relu", "relu6")
        x = b.depthwise(x, pick(b, 3, 3, 5, 7), stride, "same", dilation, multiplier, activation=activation)
        x = b.conv(x, pick(b, *_WIDTHS), 1, activation="relu")
    _classify(b, x)


def _residual(b: Builder) -> None:
    x = b.conv(_image(b), pick(b, 8, 9, 12, 16), stride=2, activation="relu")
    for stride in (1, 2)[: between(b, 1, 2)]:
        channels = x.shape[3] * stride
        y = b.conv(b.conv(x, channels, stride=stride, activation="relu"), channels)
        x = b.add(x if stride == 1 else b.conv(x, channels, 1, stride), y, "relu")
    _classify(b, x)


def _inverted_residual(b: Builder) -> None:
    x = b.conv(_image(b), pick(b, 6, 8, 10), stride=2, activation="relu6")
    for _ in range(between(b, 2, 3)):
        stride = pick(b, 1, 1, 2)
        y = b.conv(x, x.shape[3] * pick(b, 3, 4, 6), 1, activation="relu6")
        y = b.depthwise(y, pick(b, 3, 5, 7), stride, activation="relu6")
        x = b.add(x, b.conv(y, x.shape[3], 1)) if stride == 1 else b.conv(y, pick(b, 12, 14, 16), 1)
    _classify(b, x)


def _temporal(b: Builder) -> None:
    """Its convolutions run along the width, as from Conv1D, or along the height, as in streaming models."""
    steps, features, along_width = between(b, 48, 128), pick(b, 1, 3, 6, 13, 40), pick(b, True, False)

    def along(length: int) -> tuple[int, int]:
        return (1, length) if along_width else (length, 1)

    x = b.reshape(b.input((1, steps, features)), (1, *along(steps), features))
    for dilation in (1, pick(b, 1, 2), pick(b, 1, 4))[: between(b, 2, 3)]:
        kernel = along(pick(b, 3, 5, 7, 9))
        if x.shape[3] > 8 and pick(b, True, False):
            x, kernel, dilation = b.depthwise(x, kernel, dilation=along(dilation)), (1, 1), 1
        x = b.conv(x, pick(b, *_WIDTHS), kernel, dilation=along(dilation), activation="relu")
        x = b.pool(x, "max", along(2)) if pick(b, True, False) else x
    _classify(b, x)


def _perceptron(b: Builder) -> None:
    x = b.input((1, between(b, 9, 400)))
    for _ in range(between(b, 1, 4)):
        x = b.dense(x, between(b, 7, 130), activation="relu", per_channel=pick(b, True, False))
    _classify(b, x)


def _recurrent(b: Builder) -> None:
    x = b.input((1, between(b, 8, 40), pick(b, 3, 4, 6, 10, 13)))
    x = b.dense(x, pick(b, *_WIDTHS), keep_dims=True, activation="relu") if pick(b, True, False) else x
    for _ in range(between(b, 1, 2)):
        x = b.lstm(x, between(b, 7, 48), cell_power=between(b, -12, -10))
    _classify(b, b.last_step(x))


FAMILIES: dict[str, Callable[[Builder], None]] = {
    "plain": _plain,
    "separable": _separable,
    "residual": _residual,
    "inverted_residual": _inverted_residual,
    "temporal": _temporal,
    "perceptron": _perceptron,
    "recurrent": _recurrent,
}


def random_network(seed: int, family: str | None = None) -> Graph:
    """Consecutive seeds take the families in turn, unless one is named."""
    builder = Builder(seed)
    FAMILIES[family or list(FAMILIES)[seed % len(FAMILIES)]](builder)
    return builder.graph()
