"""The sufficient statistics of every parametric model here, class by class."""

from dataclasses import dataclass, fields, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from spherelearn.distributions.concentration import NEGLIGIBLE_RESULTANT
from spherelearn.geometry.transport import in_frame, length, outer
from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.runtime.threads import spans
from spherelearn.samples.checks import total_by

# Rows are summarised in blocks that stay in cache, but are long beside the number of classes.
_BLOCK_VALUES = 1 << 17
_BLOCK_ROWS_PER_CLASS = 16
_LARGEST_SMALL_DIMENSION = 4


@dataclass(frozen=True)
class ClassStatistics:
    """Weighted means and covariances of unit rows. Summaries of separate rows can be merged.

    Moments are taken about each class's own mean, so a cluster 1e-10 radians wide keeps its
    spread. Axes before the class axis, if any, number independent data sets.

    Attributes
    ----------
    weights : array of shape (classes,)
        Sums over the rows of each class.
    sizes : array of shape (classes,)
        Kish's effective number of rows, which is the count when the weights are equal.
    centres : array of shape (classes, d)
        Mean vectors, which lie inside the sphere.
    scatters : array of shape (classes, d, d), or (classes, 1, 1) holding only the trace
        Covariance matrices, divided by the total weight.
    axial : bool
        Whether signs were ignored. Only ``scatter + centre centre'`` then has a meaning.
    """

    weights: Floats
    sizes: Floats
    centres: Floats
    scatters: Floats
    axial: bool = False

    @classmethod
    def of(
        cls,
        points: Floats,
        labels: Integers,
        n_classes: int,
        weights: Floats | None = None,
        *,
        matrices: bool = True,
        axial: bool = False,
    ) -> Self:
        """Summarise rows with class numbers `labels`. A class may be absent, or all of them."""
        count, dimension = points.shape
        weights = np.ones(count) if weights is None else weights
        if not weights.all():
            kept = weights > 0
            points, labels, weights = points[kept], labels[kept], weights[kept]
        side = dimension if matrices else 1
        if not len(points):
            shapes = ((), (), (dimension,), (side, side))
            total, sizes, centres, scatters = (np.zeros((n_classes, *s)) for s in shapes)
            return cls(total, sizes, centres, scatters, axial)
        size = max(_BLOCK_VALUES // dimension, _BLOCK_ROWS_PER_CLASS * max(n_classes, side))
        blocks = (
            cls(*_moments(points[s], labels[s], weights[s], n_classes, matrices, axial), axial)
            for s in spans(len(points), size)
        )
        return reduce(cls.merge, blocks)

    @classmethod
    def of_sample(cls, points: Floats, weights: Floats | None, axial: bool = False) -> Self:
        """Summarise unit rows as one class."""
        return cls.of(points, np.zeros(len(points), np.int64), 1, weights, axial=axial)

    def arrays(self) -> dict[str, Floats]:
        """The array fields by name."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "axial"}

    def __getitem__(self, index: Any) -> Self:
        """Index the leading axes of every field."""
        selected: dict[str, Any] = {name: array[index] for name, array in self.arrays().items()}
        return replace(self, **selected)

    def placed(self, positions: Integers, n_classes: int) -> Self:
        """The same classes at `positions` in a longer list, whose other classes are empty."""
        longer: dict[str, Any] = {}
        for name, array in self.arrays().items():
            longer[name] = np.zeros((n_classes, *array.shape[1:]))
            longer[name][positions] = array
        return replace(self, **longer)

    def merge(self, other: Self) -> Self:
        """The statistics of both sets of rows together (Chan, Golub and LeVeque's update)."""
        if (self.axial, self.scatters.shape, self.centres.shape) != (
            other.axial,
            other.scatters.shape,
            other.centres.shape,
        ):
            raise ValueError("Only statistics of the same kind, classes and dimension can merge.")
        centres = other.centres
        if self.axial:
            centres = np.where(np.vecdot(centres, self.centres)[..., None] < 0, -centres, centres)
        weights = self.weights + other.weights
        divisor = np.where(weights > 0, weights, 1)[..., None, None]
        kept = self.weights[..., None, None] / divisor
        added = other.weights[..., None, None] / divisor
        shift = centres - self.centres
        return replace(
            self,
            weights=weights,
            sizes=_joint_sizes(
                np.stack([kept, added], axis=-1)[..., 0, 0, :],
                np.stack([self.sizes, other.sizes], axis=-1),
            ),
            centres=self.centres + added[..., 0] * shift,
            scatters=kept * self.scatters
            + added * other.scatters
            + kept * added * self._squares(shift),
        )

    def pooled(self) -> Self:
        """All classes of vectors as one; the class axis keeps length one."""
        shares = self.shares[..., None]
        centre = (shares * self.centres).sum(axis=-2, keepdims=True)
        about_centre = self.scatters + self._squares(self.centres - centre)
        return replace(
            self,
            weights=self.weights.sum(axis=-1, keepdims=True),
            sizes=_joint_sizes(self.shares, self.sizes)[..., None],
            centres=centre,
            scatters=(shares[..., None] * about_centre).sum(axis=-3, keepdims=True),
        )

    def widened(self, classes: Booleans) -> Self:
        """Make these classes of vectors round, and at least as wide as the average class."""
        variances = np.maximum(self.variances, self.shares @ self.variances)[:, None]
        means, dimension = self.means, self.dimension
        shape = np.ones((1, 1))
        if self.has_matrices:
            shape = (np.eye(dimension) - outer(means, means)) / (dimension - 1)
        centres = means * np.sqrt(np.maximum(1 - variances, 0))
        return replace(
            self,
            centres=np.where(classes[:, None], centres, self.centres),
            scatters=np.where(classes[:, None, None], variances[..., None] * shape, self.scatters),
        )

    def _squares(self, vectors: Floats) -> Floats:
        if self.has_matrices:
            return outer(vectors, vectors)
        return np.asarray(np.vecdot(vectors, vectors)[..., None, None])

    @property
    def dimension(self) -> int:
        return int(self.centres.shape[-1])

    @property
    def has_matrices(self) -> bool:
        return bool(self.scatters.shape[-1] > 1)

    @property
    def shares(self) -> Floats:
        """Each class's share of the total weight."""
        return np.asarray(self.weights / self.weights.sum(axis=-1, keepdims=True))

    @property
    def resultants(self) -> Floats:
        """Mean resultant lengths."""
        return length(self.centres)[..., 0]

    @property
    def has_mean(self) -> Booleans:
        """False where the rows balance, and so have no mean direction."""
        return self.resultants >= NEGLIGIBLE_RESULTANT

    @property
    def means(self) -> Floats:
        """Mean directions; the last coordinate axis stands in where there is none."""
        centres = self.centres.copy()
        centres[~self.has_mean, -1] = 1
        return centres / length(centres)

    @property
    def variances(self) -> Floats:
        """Mean squared distances from the centres."""
        return np.asarray(np.trace(self.scatters, axis1=-2, axis2=-1))

    @property
    def spreads(self) -> Floats:
        """One minus the mean resultant length, with full relative precision."""
        return self.variances / (1 + self.resultants)

    def second_moments(self, frames: Floats, origins: Floats | float = 0.0) -> Floats:
        """``E[z z']``, where z is a row minus its class's origin, written in its class's frame."""
        offsets = in_frame(self.centres - origins, frames)
        return np.asarray(frames.mT @ self.scatters @ frames + outer(offsets, offsets))

    def principal_axes(self) -> tuple[Floats, Floats]:
        """Eigenvalues and frames of the orientation tensors ``E[x x']``.

        The principal axis is the last column. The others precede it, from wide to narrow.
        """
        frames = np.linalg.eigh(self.scatters + outer(self.centres, self.centres)).eigenvectors
        # The small eigenvalues of a tight cluster are lost in that sum, so they are found again.
        moments = self.second_moments(frames)
        small, turn = np.linalg.eigh(moments[..., :-1, :-1])
        frames[..., :-1] = frames[..., :-1] @ turn[..., ::-1]
        values = np.concatenate([np.maximum(small[..., ::-1], 0), moments[..., -1:, -1]], axis=-1)
        return values, frames


def _joint_sizes(shares: Floats, sizes: Floats) -> Floats:
    """The effective size of a mean of parts, which lie along the last axis."""
    variances = (shares**2 / np.where(sizes > 0, sizes, np.inf)).sum(axis=-1)
    return np.asarray(1 / np.where(variances > 0, variances, np.inf))


def _moments(
    points: Floats, labels: Integers, weights: Floats, n_classes: int, matrices: bool, axial: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    from scipy.sparse import csc_array

    count, dimension = points.shape
    totals = total_by(labels, weights, n_classes)
    # Shares can be squared, whatever the scale of the weights.
    shares = weights / totals.take(labels)
    averaging = csc_array((shares, labels, np.arange(count + 1)), shape=(n_classes, count))
    sizes = 1 / np.where(totals > 0, averaging @ shares, np.inf)

    # Sums of offsets from one of the class's own rows lose nothing, however tight the class.
    members = np.zeros(n_classes, np.int64)
    members[labels] = np.arange(count)
    origins = points[members] * (totals > 0)[:, None]
    offsets = origins.take(labels, axis=0)
    if axial:
        points = points * np.copysign(1, np.einsum("ij,ij->i", points, offsets))[:, None]
    np.subtract(points, offsets, out=offsets)
    shifts = averaging @ offsets
    offsets -= shifts.take(labels, axis=0)

    if not matrices:
        sums = (averaging @ np.einsum("ij,ij->i", offsets, offsets))[:, None, None]
    elif dimension <= _LARGEST_SMALL_DIMENSION:
        sums = np.empty((n_classes, dimension, dimension))
        for i, j in zip(*np.triu_indices(dimension), strict=True):
            sums[:, i, j] = sums[:, j, i] = averaging @ (offsets[:, i] * offsets[:, j])
    else:
        ordered = (offsets * np.sqrt(shares)[:, None])[np.argsort(labels)]
        ends = np.bincount(labels, minlength=n_classes).cumsum()
        sums = np.array([rows.T @ rows for rows in np.split(ordered, ends[:-1])])
    return totals, sizes, origins + shifts, sums
