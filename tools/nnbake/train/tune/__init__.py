"""`nnbake tune`: searching a recipe's ranges for what scores best within a board's budget. See docs/training.md."""

from nnbake.train.tune.budget import Budget
from nnbake.train.tune.front import Front
from nnbake.train.tune.search import tune

__all__ = ["Budget", "Front", "tune"]
