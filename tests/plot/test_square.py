import numpy as np
import pandas as pd
import pytest

import spherelearn as sl
from spherelearn import plot
from spherelearn.geometry.directions import Directions
from spherelearn.plot.views.square import Square

TWO = ["angle", "angle"]


@pytest.mark.parametrize(
    ("period", "axial", "row", "turns"),
    [
        (360, False, [-90, 90], [0.25, 0.75]),
        ([360, 24], False, [-90, 6], [0.75, 0.25]),
        ([360, 24], [True, False], [225, 30], [0.25, 0.25]),
    ],
)
def test_rows_lie_where_the_ticks_say(period, axial, row, turns):
    directions = Directions.of(TWO, period, axial)
    view, points = Square(directions, ()), directions.to_points([row])
    position = view.project(points)
    assert position[0] / (2 * np.pi) == pytest.approx(turns)
    assert view.unproject(*position.T)[1] == pytest.approx(points)


def test_a_density_wraps_round_the_square_and_names_its_sides():
    table = pd.DataFrame({"phi": [180.0, 180.0], "psi": [60.0, 60.0]})
    ax = plot.density_map(sl.KernelDensity(9, coordinates=TWO).fit(table), resolution=60)
    image = np.asarray(ax.images[0].get_array())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("phi", "psi")
    assert image[:, 0] == pytest.approx(image[:, -1], rel=0.05)
    assert image[:, 0].argmax() in (39, 40)
    assert image.mean() * (2 * np.pi) ** 2 == pytest.approx(1, abs=0.02)


def test_regions_are_drawn_for_two_angles_and_no_grid_is_written(tmp_path):
    X = np.random.default_rng(0).uniform(-180, 180, (200, 2))
    model = sl.KernelClassifier([20, 0], coordinates=TWO).fit(X, X[:, 0] > 0)
    image = np.asarray(plot.decision_map(model, resolution=40).images[0].get_array())
    assert (image == image[0]).all()
    assert (image[0, 10] != image[0, 30]).any()
    with pytest.raises(ValueError, match="takes one direction in a row"):
        sl.save_grid(model, tmp_path / "grid.csv")
