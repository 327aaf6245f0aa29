"""Which rows are held out, and which stand or fall together."""
