"""Rasters over a view, and how to fill one without asking a model at every pixel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from spherelearn.runtime.arrays import Booleans, Floats

Evaluate: TypeAlias = Callable[[Floats], Sequence[Any]]

# At least this many nodes along the longer side are always evaluated.
_FEWEST_NODES = 128


@dataclass(frozen=True)
class Pixels:
    """A raster over a view: pixel centres, which of them show a direction, and those directions."""

    x: Floats
    y: Floats
    inside: Booleans
    points: Floats

    def image(self, values: Any, outside: float) -> Any:
        """Lay one value for each direction out on the raster."""
        image = np.full(self.inside.shape, outside, values.dtype)
        image[self.inside] = values
        return image

    def nearest(self, positions: Floats) -> tuple[Any, Any]:
        """The row and column of the pixel nearest to each position; the first pixel for NaN."""
        row, column = (
            np.rint(np.nan_to_num((part - centres[0]) / (centres[1] - centres[0])))
            .clip(0, len(centres) - 1)
            .astype(np.int64)
            for part, centres in ((positions[:, 1], self.y), (positions[:, 0], self.x))
        )
        return row, column


def survey(pixels: Pixels, evaluate: Evaluate, tolerance: float, landmarks: Floats) -> Floats:
    """Images of what `evaluate` returns, shape (layers, rows, columns) and NaN outside the view.

    `evaluate` gives each direction a zone (a whole number), a shade, and any further values. A
    coarse lattice is halved down to the pixels, and a new node is interpolated unless it lies
    between zones, near a node whose shade was more than `tolerance` from its interpolated value,
    or near one of the positions `landmarks`, where a feature may be too small for the lattice.
    Pixels on either side of a change of zone are always exact.
    """
    rows, columns = pixels.inside.shape
    halvings = max(int(np.log2(max(rows, columns) / _FEWEST_NODES)), 0) + 1
    step = 2**halvings
    # Each pixel's place among the directions; -1 outside the view, or once it is evaluated.
    waiting = np.pad(
        pixels.image(np.arange(len(pixels.points), dtype=np.int32), -1),
        [(0, (1 - rows) % step), (0, (1 - columns) % step)],
        constant_values=-1,
    )

    def ask(wanted: Booleans, step: int) -> tuple[tuple[Any, ...], Floats]:
        lattice = waiting[::step, ::step]
        nodes = np.nonzero(wanted & (lattice >= 0))
        points, lattice[nodes] = pixels.points[lattice[nodes]], -1
        return nodes, np.array(evaluate(points if len(points) else pixels.points[:1]), np.float64)

    inside = waiting >= 0
    rough = np.ones(inside[::step, ::step].shape, bool)
    nodes, answers = ask(rough, step)
    images = np.full((len(answers), *rough.shape), np.nan)
    images[:, *nodes] = answers
    row, column = pixels.nearest(landmarks)
    for _ in range(halvings):
        step //= 2
        images = _halved(images)
        images[:, ~inside[::step, ::step]] = np.nan
        wanted = np.zeros(images.shape[1:], bool)
        wanted[::2, ::2] = rough
        wanted = _widened(wanted)  # With the widening below, this covers the cells around each.
        wanted[(row + step // 2) // step, (column + step // 2) // step] = True
        nodes, answers = ask(_widened(wanted) | np.isnan(images[0]), step)
        rough = np.zeros_like(wanted)
        # At the edge of the view nothing could be interpolated, which counts as a miss.
        rough[nodes] = ~(np.abs(answers[1] - images[1][nodes]) <= tolerance)
        images[:, *nodes] = answers
    # Settling one stretch of a border can uncover the next, as along a thin strip.
    while ((borders := _beside_another_zone(images[0])) & (waiting >= 0)).any():
        nodes, answers = ask(borders, 1)
        images[:, *nodes] = answers
    return images[:, :rows, :columns]


def _halved(images: Floats) -> Floats:
    """Put a node midway between each two. Between different zones, its zone is NaN."""
    layers, rows, columns = images.shape
    finer = np.empty((layers, 2 * rows - 1, 2 * columns - 1))
    finer[:, ::2, ::2] = images
    for lines in (finer[:, ::2].swapaxes(1, 2), finer):
        before, middle, after = lines[:, :-2:2], lines[:, 1::2], lines[:, 2::2]
        np.add(before, after, out=middle)
        middle /= 2
        middle[0][before[0] != after[0]] = np.nan
    return finer


def _widened(mask: Booleans) -> Booleans:
    """Add each node's eight neighbours."""
    wider = mask.copy()
    for lines in (wider, wider.T):
        lines[1:] |= lines[:-1]
        lines[:-1] |= lines[1:]
    return wider


def _beside_another_zone(zones: Floats) -> Booleans:
    beside = np.zeros(zones.shape, bool)
    for marks, lines in ((beside, zones), (beside.T, zones.T)):
        changes = (lines[1:] < lines[:-1]) | (lines[1:] > lines[:-1])  # Unlike !=, false for NaN.
        marks[1:] |= changes
        marks[:-1] |= changes
    return beside
