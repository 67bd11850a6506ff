"""What quantizing cost. An error is the RMS of quantized minus float, as a share of how much float varies."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class LayerError:
    name: str
    kind: str
    shape: tuple[int, ...]
    dtype: str  # in which it computes
    error: float
    added: float  # beyond the error of its inputs


@dataclass(frozen=True)
class OutputError:
    name: str
    samples: int
    error: float
    mean_difference: float
    largest_difference: float
    agreement: float | None  # the share of samples on which both pick the same class; None if it gives no classes
    accuracy: float | None  # for the first output, given labels; not a test figure, as the model has seen these samples
    float_accuracy: float | None


@dataclass(frozen=True)
class Weights:
    name: str
    count: int
    distinct: int

    @property
    def bits(self) -> int:
        """The packed width that tells its values apart."""
        return next(bits for bits in (2, 4, 8) if self.distinct <= 2**bits)


@dataclass(frozen=True)
class Report:
    samples: int  # that calibration used
    stateful: bool
    layers: list[LayerError]
    outputs: list[OutputError]
    weights: list[Weights]
    notes: list[str]

    @property
    def worst(self) -> LayerError | None:
        """The layer that loses most."""
        return max(self.layers, key=lambda layer: layer.added, default=None)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"worst": self.worst and self.worst.name}


@dataclass(frozen=True)
class Quantized:
    model: bytes  # the .tflite file
    report: Report
