"""From predictions to scores, intervals, findings and the verdict. It sees no coefficient."""
