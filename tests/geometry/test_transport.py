import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from spherelearn.geometry.coordinates import from_latlon, to_points
from spherelearn.geometry.transport import (
    exponential,
    frame_at,
    intrinsic_mean,
    logarithm,
    parallel_transport,
    transport,
)


@given(st.integers(0, 10**6), st.integers(2, 7))
def test_transport_is_the_rotation_that_moves_only_the_plane_of_the_arc(seed, d):
    a, b = to_points(np.random.default_rng(seed).normal(size=(2, d)), "vectors")
    rotation = parallel_transport(a, b)
    assert_allclose(rotation @ a, b, atol=1e-12)
    assert_allclose(rotation @ parallel_transport(b, a), np.eye(d), atol=1e-12)
    assert_allclose(rotation.T @ rotation, np.eye(d), atol=1e-12)
    assert np.linalg.det(rotation) == pytest.approx(1)
    others = np.linalg.svd([a, b])[2][2:].T
    assert_allclose(rotation @ others, others, atol=1e-12)
    assert_allclose(exponential(a, logarithm(a, b)), b, atol=1e-12)


def test_transport_from_the_pole_is_equation_3():
    expected = Rotation.from_euler("ZYZ", [45, 30, -45], degrees=True).as_matrix()
    assert_allclose(parallel_transport([0, 0, 1], from_latlon(60, 45)), expected, atol=1e-15)


def test_a_trip_round_an_octant_turns_a_vector_by_its_area():
    x, y, z = np.eye(3)
    first, second, third = parallel_transport([z, x, y], [x, y, z])
    assert_allclose(third @ second @ first @ x, y, atol=1e-15)


def test_opposite_points_are_refused_unless_any_arc_will_do():
    with pytest.raises(ValueError, match="opposite"):
        parallel_transport([0, 0, 1], [0, 0, -1])
    pole = np.array([0.0, 0.0, 1.0])
    assert_allclose(transport(pole, -pole) @ pole, -pole)


@pytest.mark.parametrize("point", [[0, 0, -1], [0, 0, 1], [1, 0, 0], [0.6, -0.8]])
def test_frames_are_rotations(point):
    frame = frame_at(np.array(point, dtype=float))
    assert_allclose(frame[:, -1], point)
    assert_allclose(frame.T @ frame, np.eye(len(point)), atol=1e-15)
    assert np.linalg.det(frame) == pytest.approx(1)


def test_the_intrinsic_mean_averages_angles_along_a_great_circle():
    assert_allclose(intrinsic_mean(from_latlon(0, [0, 10, 110])), from_latlon(0, 40), atol=1e-12)
