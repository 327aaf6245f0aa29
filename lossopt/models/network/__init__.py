"""JAX networks as a model form. `form` and `inputs` load no JAX, so that reading needs none."""
