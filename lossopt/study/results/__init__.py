"""A study's results, in Python and as a folder."""
