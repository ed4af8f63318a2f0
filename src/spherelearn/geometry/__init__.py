"""Coordinates, rotations, transport and grids."""
