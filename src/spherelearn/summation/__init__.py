"""Kernel sums on plain arrays. Start from `KernelSums`."""

from spherelearn.summation.blocks import Block, Sums
from spherelearn.summation.engine import KernelSums

__all__ = ["Block", "KernelSums", "Sums"]
