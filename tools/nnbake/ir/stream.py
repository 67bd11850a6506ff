"""An input that comes a row at a time. A row is one index of its first axis that is longer than 1."""

from dataclasses import dataclass

from nnbake.ir.graph import Tensor


def row_axis(tensor: Tensor) -> int:
    return next((axis for axis, length in enumerate(tensor.shape) if length > 1), 0)


def rows_in(tensor: Tensor) -> int:
    return tensor.shape[row_axis(tensor)] if tensor.shape else 1


@dataclass(frozen=True)
class Stream:
    """The model sees the latest `rows` rows, first when they have all come, and then after every `hop` more."""

    rows: int
    row_bytes: int
    hop: int

    @staticmethod
    def of(tensor: Tensor, hop: int) -> "Stream":
        return Stream(rows_in(tensor), tensor.nbytes // rows_in(tensor), hop)

    @property
    def fresh(self) -> int:
        """So many rows of a window were not in the one before."""
        return min(self.hop, self.rows)

    @property
    def skipped(self) -> int:
        """So many rows between two windows belong to neither."""
        return self.hop - self.fresh

    @property
    def overlaps(self) -> bool:
        return self.hop < self.rows
