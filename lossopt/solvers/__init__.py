"""Solvers: a Problem in, a Solution out. `lossopt.workshop` is the one door to them."""
