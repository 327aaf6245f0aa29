"""From cells to each column's type and role."""
