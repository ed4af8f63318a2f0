import numpy as np
import pytest

import spherelearn as sl
from spherelearn.plot.figures import offscreen


def test_petals_have_areas_in_proportion_to_their_weights():
    ax = sl.plot.rose([1, 2, 91], sample_weight=[1, 3, 1], ax=offscreen())
    north, east = (path.vertices[6] for path in ax.collections[0].get_paths())
    assert north @ north == pytest.approx(4 * east @ east)
    assert north[1] > 0.8
    assert east[0] > 0.4
    assert ax.get_title("left") == "n = 3; petals 10° wide"


def test_a_rose_of_compass_points_has_one_petal_for_each():
    ax = sl.plot.rose(45 * np.arange(16), ax=offscreen())
    assert "45° wide" in ax.get_title("left")


def test_a_great_circle_passes_through_the_line_of_dip():
    ax = sl.plot.great_circles([[90, 30]], ax=offscreen())
    expected = np.sqrt(2) * np.sin(np.radians(30)), 0
    assert np.nanmin(np.hypot(*(ax.lines[-1].get_xydata() - expected).T)) < 0.01


def test_contours_are_in_multiples_of_uniform():
    # One axis under a kernel of concentration k peaks at k times the uniform density.
    ax = sl.plot.net_contours([[40, 50]], 28, coordinates="planes", ax=offscreen())
    levels = ax.collections[0].levels
    assert (levels[0], levels[-1]) == (1, 30)
    assert ax.get_title("left") == "n = 1; kernel width 11°"


def test_quantiles(rng):
    fit = sl.goodness_of_fit(sl.Kent(30, 0).sample(20, rng), n_resamples=19)
    ax = sl.plot.quantiles(fit, label="_$a$", ax=offscreen())
    assert np.array_equal(ax.collections[0].get_offsets(), np.c_[fit.expected, fit.observed])
    assert ax.get_legend().get_texts()[0].get_text().startswith("_$a$: p = ")
