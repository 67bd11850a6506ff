"""How few values each weight tensor may take, and how long to train it on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from nnbake.common.errors import BadInput

Bits = int | str  # 2 to 8, or "ternary"

# From three bits up one code is given away, so that zero is a value and the rest are symmetric about it.
_VALUE_COUNTS = {"ternary": 3, "2": 4} | {str(bits): 2**bits - 1 for bits in range(3, 9)}
_MAX_CLUSTERS = 128


@dataclass(frozen=True)
class Tuning:
    bits: Bits | None = None  # for every dense, convolution and recurrent layer
    clusters: int | None = None  # for dense layers instead: so many values, placed where their weights lie
    layer_bits: Mapping[str, Bits] = field(default_factory=dict)  # by a pattern for LAYER or LAYER/WEIGHT; last wins
    epochs: int = 10  # 0 only rounds the weights
    batch: int = 32
    learning_rate: float = 1e-3
    seed: int = 0

    def __post_init__(self) -> None:
        for bits in (self.bits, *self.layer_bits.values()):
            if bits is not None and str(bits) not in _VALUE_COUNTS:
                raise BadInput(f"weights can have 2 to 8 bits, or be ternary; not {bits!r}")
        if self.clusters is not None and not 2 <= self.clusters <= _MAX_CLUSTERS:
            raise BadInput(f"there can be 2 to {_MAX_CLUSTERS} clusters")
        if self.epochs < 0 or self.batch < 1 or not 0 < self.learning_rate < 1:
            raise BadInput("tuning needs epochs of 0 or more, a batch of 1 or more, and a learning rate in (0, 1)")

    def values_for(self, name: str, dense: bool) -> tuple[int, bool] | None:
        """How many values the weight LAYER/WEIGHT gets, and whether they are clustered; None leaves it alone."""
        chosen = [bits for pattern, bits in self.layer_bits.items() if matches(name, pattern)]
        if not chosen and dense and self.clusters:
            return self.clusters, True
        bits = chosen[-1] if chosen else self.bits
        return None if bits is None else (_VALUE_COUNTS[str(bits)], False)


def matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name.rpartition("/")[0], pattern)
