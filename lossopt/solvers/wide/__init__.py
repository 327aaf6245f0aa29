"""Solvers for designs with hundreds to 100,000 sparse columns, such as the levels of categories."""
