"""Fitting and assessing every candidate on every fold."""
