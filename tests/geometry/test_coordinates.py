import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spherelearn as sl
from spherelearn.geometry.coordinates import from_points, to_points
from tests import referee


@given(st.integers(0, 2**32), st.sampled_from(["latlon", "radec", "decinc", "planes", "lines"]))
def test_round_trip(seed, coordinates):
    points = referee.on_cube_corners_and_edges(np.random.default_rng(seed), 50)
    again = to_points(from_points(points, coordinates), coordinates)
    axial = coordinates in ("planes", "lines")
    assert sl.angle_between(points, again, axial=axial).max() < 1e-12


@given(st.floats(-1e4, 1e4), st.sampled_from([360, 24, 2 * np.pi]))
def test_angles_round_trip(angle, period):
    back = sl.to_angles(sl.from_angles(angle, period), period)
    assert 0 <= back < period
    assert abs((back - angle + period / 2) % period - period / 2) < 1e-10


def test_conventions():
    np.testing.assert_allclose(sl.from_latlon(30, 90), [0, 0.75**0.5, 0.5], atol=1e-15)
    np.testing.assert_array_equal(sl.from_radec(90, 30), sl.from_latlon(30, 90))
    np.testing.assert_allclose(sl.to_lines(sl.from_planes(20, 50)), [200, 40])
    np.testing.assert_array_equal(sl.from_angles(360), sl.from_angles(0))


def test_steep_planes_that_dip_opposite_ways_are_close():
    first, second = sl.from_planes([0, 180], [88, 88])
    assert sl.angle_between(first, second, axial=True) == pytest.approx(4)


def test_a_direction_is_no_angle_from_itself():
    assert sl.angle_between(referee.unit([2, 2, 2]), referee.unit([2, 2, 2])) == 0


@pytest.mark.parametrize(
    ("rows", "coordinates", "message"),
    [
        ([[10, 0], [120, 30]], "latlon", "Row 1 .* swapped"),
        ([[500000, 4649776]], "latlon", "metres"),
        ([[10, -999]], "latlon", "longitude -999"),
        ([[0, 0, 1], [np.nan, 0, 1]], "unit", "Row 1 .* NaN"),
        ([[0, 0, 1], [0, 0, 0]], "vectors", "Row 1 is all zeros"),
        ([[48.9, 2.3]], "unit", '"latlon"'),
        ([[10.0], [20.0]], "vectors", 'coordinates="angle"'),
        ([10.0, 20.0], "unit", 'coordinates="angle"'),
        ([[1, 2]], "degrees", "must be one of"),
    ],
)
def test_bad_rows_are_named(rows, coordinates, message):
    with pytest.raises(ValueError, match=message):
        sl.KernelDensity(1, coordinates=coordinates).fit(rows)


def test_nearly_unit_and_extreme_rows_are_normalised():
    rough = to_points(np.full((1, 3), 0.577, np.float32))
    extreme = to_points([[1e200] * 3, [1e-200] * 3], "vectors")
    np.testing.assert_allclose(np.vstack([rough, extreme]), 3**-0.5, rtol=1e-15)


def test_widths():
    assert sl.Width.parse("100 km").kappa == pytest.approx(4058.96, abs=0.005)
    assert sl.Width.from_kappa(sl.Width.parse("2.5°").kappa).degrees == pytest.approx(2.5)
    assert sl.Width.parse("brier") is None


@pytest.mark.parametrize(
    "use",
    [sl.KernelDensity(9, coordinates="latlon").fit, lambda X: to_points(X, "latlon")],
    ids=["model", "function"],
)
def test_columns_named_in_the_wrong_order_are_refused(use):
    table = pd.DataFrame({"Longitude": [1.0, 2.0], "Latitude": [50.0, 51.0]})
    with pytest.raises(ValueError, match="'Latitude' before 'Longitude'"):
        use(table)
    use(table[["Latitude", "Longitude"]])
