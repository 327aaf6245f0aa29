"""Solvers: a Problem in, a Solution out. `fitter.py` is the one door to them."""
