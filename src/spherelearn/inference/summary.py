"""The names by which the report takes a group's description."""

from spherelearn.inference.description import Description as GroupSummary
from spherelearn.inference.description import summarise_groups

__all__ = ["GroupSummary", "summarise_groups"]
