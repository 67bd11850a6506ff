"""Making the scheduler choose at random, so that tests reach the variants and groups that rarely win."""

import math
import random
from dataclasses import replace

from nnbake.compiler.schedule.groups import Grouper, Preference


def choose_at_random(monkeypatch, seed):
    rng = random.Random(seed)

    def any_variant(_, kernel, band):
        return dict.fromkeys(Preference, rng.choice(kernel.variants(band)))

    def some_groups(grouper, last):
        """One lone kernel, so that a plan exists, and one longer group, made cheap enough to be taken."""
        alone = grouper.groups_of_one(last)
        groups = [*alone, *grouper.chains_ending_at(last, math.inf)]
        return [rng.choice(alone), replace(rng.choice(groups), cycles=1.0, flash=1)]

    monkeypatch.setattr(Grouper, "_choose", any_variant)
    monkeypatch.setattr(Grouper, "ending_at", some_groups)
