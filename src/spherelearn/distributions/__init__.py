"""Parametric distributions on the sphere."""
