"""Checked rows: which are one observation, and how they are held out."""
