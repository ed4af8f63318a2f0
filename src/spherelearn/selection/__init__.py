"""Choosing widths and weights on held-out rows."""
