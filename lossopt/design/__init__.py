"""Encoded rows: the design matrix, the blocks it comes in, and what predicts from it."""
