"""Solvers: a Problem in, a Solution out. `lossopt.fitting` is the one door to them."""
