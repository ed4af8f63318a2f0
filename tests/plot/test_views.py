import numpy as np
import pytest

import spherelearn as sl
from spherelearn.datasets import load_coastlines
from spherelearn.plot.views import Subject, choose_view
from spherelearn.plot.views.maps import Body, PolarMap, RegionMap, WorldMap
from spherelearn.plot.views.nets import AxialNet, FoldedNet, NetPair

WORLD = [(0, 0), (50, 100), (-30, -100)]


def view_of(rows, coordinates="latlon", name="auto", period=360, **options):
    return choose_view(Subject.of_table(rows, coordinates, period, False), name, **options)


SPHERES = {
    "world": view_of(WORLD, centre=(0, 150)),
    "sky": view_of([(0, 0), (120, 50), (240, -30)], "radec"),
    "region": view_of([(-30, 170), (-10, -170)]),
    "north": view_of([(50, 0), (60, 170)], name="north"),
    "south": view_of([(-50, 0), (-60, 170)], name="south"),
    "nets": NetPair(),
    "axes": AxialNet(),
    "globe": view_of(WORLD, name="globe"),
}


def positions_on(view, count=41):
    left, right, bottom, top = view.limits
    x, y = np.linspace(left, right, 2 * count + 1)[1::2], np.linspace(bottom, top, 61)[1::2]
    return x[None, :], y[:, None]


@pytest.mark.parametrize("name", SPHERES)
def test_projecting_undoes_unprojecting(name):
    x, y = positions_on(SPHERES[name])
    inside, points = SPHERES[name].unproject(x, y)
    assert inside.mean() > 0.6
    assert np.linalg.norm(points, axis=1) == pytest.approx(1)
    expected = np.stack(np.broadcast_arrays(x, y), axis=-1)[inside]
    assert SPHERES[name].project(points) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", sorted(SPHERES.keys() - {"globe"}))
def test_areas_are_equal(name):
    view, step = SPHERES[name], 1e-6
    x, y = positions_on(view)
    here, right, up = (view.unproject(x + a, y + b)[1] for a, b in [(0, 0), (step, 0), (0, step)])
    areas = np.linalg.norm(np.cross(right - here, up - here), axis=1)
    assert areas / areas.mean() == pytest.approx(1, rel=1e-3)


def test_the_view_follows_the_convention_and_the_extent():
    assert isinstance(view_of(WORLD), WorldMap)
    assert isinstance(view_of([(-30, 170), (-10, -170)]), RegionMap)
    assert isinstance(view_of([(80, 0), (75, 170), (78, -90)]), PolarMap)
    assert isinstance(view_of([(10, 20)], "decinc"), FoldedNet)
    assert isinstance(view_of([(10, 20)], "decinc", painted=True), NetPair)
    assert isinstance(view_of([(10, 20)], "planes", painted=True), AxialNet)


def test_the_date_line_does_not_split_pacific_data():
    rows = [(0, 100), (0, 175), (5, 179), (0, -175), (0, -80)]
    x = view_of(rows).project(sl.from_latlon(*np.transpose(rows)))[:, 0]
    assert (np.diff(x) > 0).all()
    assert view_of(WORLD).lon == 0


@pytest.mark.parametrize("name", ["world", "region", "globe"])
def test_east_is_right_on_the_earth_and_left_on_the_sky(name):
    pair = sl.from_latlon(0, [100, 110])
    assert np.diff(view_of([(0, 100), (0, 110)], "latlon", name).project(pair)[:, 0]) > 0
    assert np.diff(view_of([(100, 0), (110, 0)], "radec", name).project(pair)[:, 0]) < 0


def test_nets_and_compasses_have_north_up_and_run_clockwise():
    north_and_east = np.array([[0, 1], [1, 0]])
    assert FoldedNet().project(sl.from_decinc([0, 90], 0)) == pytest.approx(north_and_east)
    clock = view_of([0, 6], "angle", period=24)
    assert clock.project(sl.from_angles([0, 6], 24)) == pytest.approx(north_and_east)
    pole = sl.from_planes([20], [50])
    assert (AxialNet().project(pole) < 0).all()
    assert AxialNet().project(-pole) == pytest.approx(AxialNet().project(pole))


@pytest.mark.parametrize("lon", [0, 150, -70])
def test_coasts_leave_no_streaks(lon):
    line = WorldMap(lon, Body(earth=True, sky=False)).trace(load_coastlines())
    assert np.nanmax(np.linalg.norm(np.diff(line, axis=0), axis=1)) < 0.3


def test_an_unknown_view_is_refused():
    with pytest.raises(ValueError, match="one of auto, world"):
        view_of(WORLD, name="mercator")
