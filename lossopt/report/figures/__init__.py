"""Each figure as a plan of panels, and the drawing of a plan."""
