import numpy as np
import pytest

import spherelearn as sl
from spherelearn.samples.locations import find_locations
from tests import referee


def test_one_place_written_several_ways():
    points = sl.from_latlon([10, 10, 5, 5, 90, 90], [190.1, -169.9, 180, -180, 0, 77])
    assert find_locations(points).index.tolist() == [0, 0, 1, 1, 2, 2]


def test_the_ends_of_an_axis_are_one_location(rng):
    points = referee.uniform(rng, 30)
    assert find_locations(np.vstack([points, -points]), axial=True).count == 30


@pytest.mark.parametrize("step", [1, 10, 22.5, 45])
def test_rounded_bearings_are_on_a_grid(rng, step):
    angles = np.round(rng.normal(180, 60, 2000) / step) * step
    assert np.degrees(find_locations(sl.from_angles(angles)).grid_step) == pytest.approx(step)


def test_rounded_places_are_on_a_grid(rng):
    lat, lon = np.round(rng.normal([[40], [179]], 2, (2, 3000)) * 2) / 2
    assert np.degrees(find_locations(sl.from_latlon(lat, lon)).grid_step) == pytest.approx(0.5)


def test_repeated_sites_are_not_a_grid(rng):
    lat, lon = np.round(rng.normal(40, 5, (2, 200)), 2)[:, rng.integers(200, size=900)]
    assert find_locations(sl.from_latlon(lat, lon)).grid_step is None
    assert find_locations(sl.from_angles(3 * [10.37, 22.81, 31.06, 43.59])).grid_step is None


def test_a_lattice_entered_twice_is_copies():
    locations = find_locations(sl.from_angles(np.tile(np.arange(0, 360, 10), 2)))
    assert (locations.copies, locations.grid_step) == (2, None)


@pytest.mark.parametrize(
    "record",
    [
        lambda angles: np.append(angles, 17.0),
        lambda angles: np.floor(angles + 0.5),
        lambda angles: np.degrees(np.radians(angles).round(2)),
    ],
    ids=["a stray row", "whole degrees", "rounded radians"],
)
def test_an_imperfect_grid_is_still_a_grid(rng, record):
    step = find_locations(sl.from_angles(record(22.5 * rng.integers(16, size=400)))).grid_step
    assert np.degrees(step) == pytest.approx(22.5, rel=0.01)


@pytest.mark.parametrize("rows", [1500, 599, 480])
def test_copies_of_rounded_rows_are_not_put_down_to_rounding(rng, rows):
    angles = np.round(rng.normal(180, 50, 300))
    once, repeated = (
        sl.KernelDensity(coordinates="angle").fit(np.resize(angles, n)).kappa_ for n in (300, rows)
    )
    assert repeated == pytest.approx(once, rel=0.6)
