"""Metrics: what a model is judged by. Each is built from a Loss wherever one exists."""
