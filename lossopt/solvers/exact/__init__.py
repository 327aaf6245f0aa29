"""Solvers that go straight to the optimum, and prove it where the problem is convex."""
