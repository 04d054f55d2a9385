"""Sweeps that change exactly one thing. The tests check that each shows its lesson."""

from . import first_part, second_part

EXPERIMENTS = first_part.EXPERIMENTS | second_part.EXPERIMENTS
