"""Branching graphs of every kind of operator, which try views, joins and work in place against each other."""

from support.any_plan import choose_at_random
from support.branching import random_graph
from support.harness import check
from support.sweeps import sweep


def test_as_the_scheduler_chooses():
    check(sweep(range(12), random_graph), runs=2)


def test_in_any_grouping(monkeypatch):
    choose_at_random(monkeypatch, 0)
    check(sweep(range(12), random_graph, seed=1), runs=2)
