"""Solvers that go straight to the optimum, and give the gap where the problem is convex."""
