"""Solvers: a Problem in, a Solution out. `lossopt.fitter` is the one door to them."""
