import numpy as np
import pytest
from numpy.testing import assert_allclose

import spherelearn as sl


def folded(rng, n, percent=100, dips=(20, 60)):
    bedding = np.c_[rng.normal(90 + 180 * (np.arange(n) % 2), 15), rng.uniform(*dips, n)]
    level = sl.to_decinc(sl.VonMisesFisher(sl.from_decinc(20, 50), 60).sample(n, rng))
    tilted = sl.untilt(*level, bedding[:, 0] + 180, bedding[:, 1] * percent / 100)
    return np.transpose(tilted), bedding


def test_untilting_and_poles_agree_with_pmagpy(rng):
    from pmagpy import pmag

    rows = rng.uniform([0, -90, 0, 0], [360, 90, 360, 180], (50, 4))
    assert_allclose(np.transpose(sl.untilt(*rows.T)), [pmag.dotilt(*row) for row in rows])
    rows = rng.uniform([0, -90, -90, -180], [360, 90, 90, 360], (50, 4))
    expected = [pmag.dia_vgp(dec, inc, 0, lat, lon)[1::-1] for dec, inc, lat, lon in rows]
    assert_allclose(sl.from_latlon(*sl.to_poles(*rows.T)), sl.from_latlon(*np.transpose(expected)))


def test_the_curve_is_the_plain_one_even_for_overturned_beds(rng):
    X, bedding = folded(rng, 30, dips=(20, 179))
    result = sl.fold_test(X, bedding, n_resamples=100)
    for percent in (0, 37, 100):
        points = sl.from_decinc(*sl.untilt(*X.T, bedding[:, 0], bedding[:, 1] * percent / 100))
        plain = np.linalg.eigvalsh(points.T @ points / 30)[-1]
        assert result.eigenvalues[result.percents == percent] == pytest.approx(plain, abs=1e-8)


@pytest.mark.parametrize(("percent", "timing"), [(100, "before"), (50, "during"), (0, "after")])
def test_timing_whatever_the_polarity_or_copies(rng, percent, timing):
    X, bedding = folded(rng, 40, percent)
    result = sl.fold_test(X, bedding)
    assert result.timing == timing
    mixed = sl.from_decinc(*X.T) * rng.choice([-1, 1], (40, 1))
    assert sl.fold_test(mixed, bedding).untilting == pytest.approx(result.untilting, abs=1e-6)
    copied = sl.fold_test(np.tile(X, (5, 1)), np.tile(bedding, (5, 1)))
    assert copied.interval == pytest.approx(result.interval, abs=1.5)


def test_buckets_keep_the_interval_shrinking_as_the_root_of_n(rng):
    few, many = (sl.fold_test(*folded(rng, n), n_resamples=400).interval for n in (1000, 16000))
    assert np.ptp(few) / np.ptp(many) == pytest.approx(4, rel=0.2)


def test_one_site_on_a_limb_decides_nothing(rng):
    X, bedding = folded(rng, 12)
    bedding[1:] = bedding[1]
    assert sl.fold_test(X, bedding).interval == (-50, 150)


def test_the_published_example(data_folder):
    rows = np.loadtxt(data_folder / "as_found/pmagpy_foldtest_example.dat")
    result = sl.fold_test(rows[:, :2], rows[:, 2:])
    assert np.interp([0, 100], result.percents, result.eigenvalues) == pytest.approx(
        [0.723094, 0.860041], abs=1e-6
    )
    assert round(result.untilting) == 100


def test_refusals(rng):
    X, bedding = folded(rng, 10)
    for rows, beds, words in [
        (X, bedding * [1, 0], "flat"),
        (X, [[90, 30]] * 10, "same attitude"),
        (X[:2], bedding[:2], "needs 5"),
        (X, bedding[:, ::-1], "swapped"),
        (X, bedding[:9], "shape"),
    ]:
        with pytest.raises(ValueError, match=words):
            sl.fold_test(rows, beds)
