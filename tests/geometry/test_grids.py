import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spherelearn.geometry.coordinates import from_latlon
from spherelearn.geometry.grids import Box, cell_centres, trace_borders


def test_a_box_crosses_the_date_line_rather_than_the_world():
    box = Box.around(from_latlon([-25, -15], [175, -172]))
    assert 170 < box.west < 175
    assert 188 < box.east < 193


def test_widespread_and_polar_data_get_all_longitudes(rng):
    lon = rng.uniform(-180, 180, 200)
    assert Box.around(from_latlon(rng.uniform(-60, 60, 200), lon)) == Box()
    cap = Box.around(from_latlon(rng.uniform(70, 90, 200), lon))
    assert (cap.north, cap.west, cap.east) == (90, -180, 180)
    assert 55 < cap.south < 70


@given(st.lists(st.tuples(st.floats(-90, 90), st.floats(-180, 180)), min_size=1, max_size=6))
def test_a_box_holds_its_points(places):
    lat, lon = np.array(places).T
    box = Box.around(from_latlon(lat, lon))
    assert ((box.south <= lat) & (lat <= box.north)).all()
    assert ((lon - box.west) % 360 <= box.east - box.west).all()


def test_cells_cover_an_interval_on_round_edges():
    assert cell_centres(0.3, 1.5, 0.5) == pytest.approx([0.25, 0.75, 1.25])


def test_a_border_lies_where_the_lead_changes_hands():
    x, y = np.linspace(-1, 1, 40), np.linspace(-1, 1, 30)
    field = x + 0.5 * y[:, None] - 0.123
    borders = trace_borders(x, y, (field > 0).astype(int), np.abs(field))
    assert borders.segments @ [1, 0.5] == pytest.approx(0.123, abs=2e-3)
    length = np.linalg.norm(np.diff(borders.segments, axis=1), axis=-1).sum()
    assert length == pytest.approx(np.hypot(2, 1), rel=1e-2)


def test_missing_nodes_have_no_border():
    classes = np.array([[0, -1, 1], [0, -1, 1]])
    assert not len(trace_borders(np.arange(3.0), np.arange(2.0), classes, np.ones((2, 3))).segments)
