import numpy as np
import pytest

from spherelearn.summation import KernelSums
from spherelearn.summation.moments import tangent_frames
from tests import referee

COUNTS = np.array([5, 40])


def plain(points, labels, weights, target, count):
    """The squared radius, and for each class the matrix of sums over (1, offset) squared."""
    squared = ((points - target) ** 2).sum(axis=1)
    radius = np.sort(squared)[count - 1] if len(points) >= count else 4.0
    kernel = weights * np.maximum(radius - squared, 0) / (radius + 1e-21)
    offsets = points - target
    offsets = (offsets - np.outer(offsets @ target, target)) / np.sqrt(radius + 1e-21)
    terms = np.column_stack([np.ones(len(points)), offsets])
    return radius, np.array([(terms.T * kernel * (labels == c)) @ terms for c in range(3)])


def found_by_engine(sums, targets, groups):
    """Shapes (targets, counts) and (targets, counts, classes, 1 + d, 1 + d), free of any frame."""
    count, d = targets.shape
    radii, matrices = np.empty((count, 2)), np.zeros((count, 2, 3, 3, 3))
    for block in sums.blocks(targets, groups):
        moments = block.moments(COUNTS)
        radii[block.rows] = moments.squared_radii.T
        square = moments.sums[:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]].transpose(3, 0, 1, 2)
        matrices[block.rows[moments.targets], :, moments.labels] = square
    lift = np.zeros((count, 3, 1 + d))
    lift[:, 0, 0] = 1
    lift[:, 1:, 1:] = tangent_frames(np.pad(targets, ((0, 0), (0, 3 - d)))).transpose(2, 0, 1)[
        ..., :d
    ]
    return radii, np.einsum("jai,jlcab,jbk->jlcik", lift, matrices, lift, optimize=True)


@pytest.mark.parametrize("sample", referee.SAMPLES)
@pytest.mark.parametrize(("d", "n"), [(2, 1500), (3, 3000), (3, 30), (2, 200)])
@pytest.mark.parametrize("group_count", [None, 2, 500])
def test_moments_match_the_plain_ones(rng, sample, d, n, group_count):
    points, labels, weights = sample(rng, n, d), rng.integers(3, size=n), rng.exponential(size=n)
    groups = rng.integers(group_count or 1, size=n)
    targets = np.vstack([points[:200], referee.uniform(rng, 50, d), np.eye(d), -np.eye(d)])
    left_out = np.resize(groups, len(targets)) if group_count else np.full(len(targets), -1)
    sums = KernelSums(points, labels, weights, groups, n_classes=3)
    radii, matrices = found_by_engine(sums, targets, left_out if group_count else None)
    for j in [*rng.choice(len(targets), 12), -1, -2]:
        kept = groups != left_out[j]
        for level, count in enumerate(COUNTS):
            radius, expected = plain(points[kept], labels[kept], weights[kept], targets[j], count)
            assert radii[j, level] == pytest.approx(radius, rel=1e-12, abs=0)
            np.testing.assert_allclose(matrices[j, level], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("n", [25, 2000])
def test_an_axis_has_half_of_its_weight_at_each_end(rng, n):
    points, labels = referee.uniform(rng, n), rng.integers(3, size=n)
    targets = np.abs(referee.uniform(rng, 20))
    sums = KernelSums(points, labels, n_classes=3, axial=True)
    matrices = found_by_engine(sums, targets, None)[1]
    for target, found in zip(targets, matrices[:, 1], strict=True):
        expected = plain(np.vstack([points, -points]), np.tile(labels, 2), 0.5, target, 40)[1]
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
