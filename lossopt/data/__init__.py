"""Reading, encoding and splitting tables. Knows nothing of losses, and imports no JAX."""
