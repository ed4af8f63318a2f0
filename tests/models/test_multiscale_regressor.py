import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

import spherelearn as sl
from spherelearn.models.regressor_base import measurements
from spherelearn.samples.measurements import hold_out_values
from spherelearn.smoothing.kriging import Covariance, Kriged, Systems
from spherelearn.smoothing.neighbourhoods import NEIGHBOURS
from spherelearn.smoothing.value_index import ValueIndex
from tests import referee


def field(points):
    return np.cos(5 * points[:, 0]) + 2 * points[:, 0] * points[:, 1]


def sample(rng, n, d=3, noise=0.1):
    points = referee.clustered(rng, n, d)
    return points, field(points) + noise * rng.normal(size=n)


def steered(offsets, values, radius, query):
    """Stretched up the slope of the neighbours' plane, and shrunk along its contour."""
    tangent = np.eye(3) - np.outer(query, query)
    columns = np.column_stack([offsets @ tangent / radius**0.5, values])
    moments = np.cov(columns.T, aweights=(1 - (offsets**2).sum(1) / radius) ** 4, ddof=0)
    slope = np.linalg.solve(moments[:3, :3] + 0.01 * np.eye(3), moments[3, :3])
    stretch = np.exp(slope @ moments[3, :3] / moments[3, 3] / 2)
    up = slope / np.linalg.norm(slope)
    return offsets @ np.transpose([up * stretch, np.cross(up, query) / stretch, query])


def plain_value(model, points, values, weights, query):
    """The documented rule, for one query, from rows whose weights are shares."""
    if model.is_axial:
        points = np.vstack([points, -points])
        values, weights = np.tile(values, 2), np.tile(weights, 2)
    squared, mean = ((points - query) ** 2).sum(axis=1), np.average(values, weights=weights)
    height, gain = mean, model.heights_.gain
    for kappa, alpha in zip(model.heights_.kappas, model.heights_.alphas, strict=True):
        kernel = weights * np.exp(-kappa * squared / 2) / (1 + model.is_axial)
        total = kernel @ (mean + gain * (values - mean))
        height, gain = (total + alpha * height) / (kernel.sum() + alpha), 1
    if (fitted := model.covariance_) is None:
        return height
    places, index = np.unique(points, axis=0, return_inverse=True)
    totals = np.bincount(index, weights)
    means, squared = np.bincount(index, weights * values) / totals, ((places - query) ** 2).sum(1)
    radius = np.sort(squared)[NEIGHBOURS - 1] if len(places) >= NEIGHBOURS else 4.0
    near, stretch = squared < radius, (radius / fitted.squared_radius) ** -fitted.adaptation

    def covariance(squared):
        terms = zip(fitted.variances, fitted.squared_ranges, strict=True)
        return sum(variance / (1 + stretch * squared / reach) for variance, reach in terms)

    inside = np.minimum((1 - squared[near] / radius) / 0.3, 1)
    nuggets = fitted.nugget + fitted.noise / totals[near]
    nuggets += (1 - inside) ** 3 / inside * (nuggets + covariance(0) - covariance(radius))
    offsets = places[near] - query
    if fitted.is_steered:
        offsets = steered(offsets, means[near], radius, query)
    matrix = covariance(cdist(offsets, offsets, "sqeuclidean"))
    matrix += np.diag(nuggets + 1e-10 * covariance(0))
    return height + covariance((offsets**2).sum(1)) @ np.linalg.solve(matrix, means[near] - height)


def coverage(interval, values):
    return np.mean((interval.lower <= values) & (values <= interval.upper))


def held_out_error(model, points, values, groups=None):
    held = hold_out_values(measurements(points, values, None, groups), model.is_axial)
    predicted = model.values_leaving_out(held.sources, held.targets)[held.target_of_row]
    return np.mean((predicted - values) ** 2)


@parametrize_with_checks(
    [sl.MultiscaleRegressor(coordinates="vectors")],
    expected_failed_checks=lambda _: {"check_estimators_dtypes": "its data hold a row of zeros"},
)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("axial", [False, True])
@pytest.mark.parametrize(("d", "n"), [(2, 15), (2, 900), (3, 3000), (6, 500)])
def test_predictions_are_within_tol_of_the_plain_rule(rng, d, n, axial):
    points, values = sample(rng, n, d)
    values[0] += 30 * axial  # An outlier makes the range far wider than the spread.
    model = sl.MultiscaleRegressor(axial=axial).fit(points, values, rng.uniform(0.5, 2, n))
    queries = np.vstack([referee.clustered(rng, 900, d), points[:10], -np.eye(d)])
    rows = model.points_, model.values_, model.weights_ / model.weights_.sum()
    expected = np.clip(
        [plain_value(model, *rows, q) for q in queries[-30:]], *np.sort(values)[[0, -1]]
    )
    assert np.abs(model.predict(queries)[-30:] - expected).max() < model.tol * values.std()


@pytest.mark.parametrize("d", [3, 5])
def test_leaving_out_a_group_equals_removing_its_rows(rng, d):
    points = referee.clustered(rng, 300, d)[rng.integers(300, size=900)]
    values, groups = field(points) + 0.1 * rng.normal(size=900), rng.integers(6, size=900)
    model = sl.MultiscaleRegressor().fit(points, values, groups=groups)
    rows, stay = measurements(points, values, None, groups), groups > 0
    left = rows.take(np.flatnonzero(~stay)[:20])
    rest = points[stay], values[stay], np.full(stay.sum(), 1 / 900)
    expected = np.clip(
        [plain_value(model, *rest, q) for q in left.points], min(values), max(values)
    )
    assert model.covariance_ is not None
    assert model.values_leaving_out(rows, left) == pytest.approx(expected, abs=1e-6)


def test_the_fit_follows_the_true_slopes_of_kriging(rng):
    points, values = sample(rng, 200)
    index = ValueIndex(measurements(points, values, None, None), False, 0.0, 1)
    (systems,) = index.located.map(
        lambda near: Systems(near, True), referee.clustered(rng, 9, 3), None, 1
    )

    def kriged(logs):
        *variances, nugget, noise = np.exp(logs[:-1])
        terms = np.array([1, 0.01]), np.array(variances)
        return Kriged(systems, Covariance(*terms, nugget, noise, logs[-1], 0.1, True), np.zeros(9))

    logs = np.array([0.0, -1, -3, -8, 0.2])
    changes = [kriged(logs + step).values - kriged(logs - step).values for step in np.eye(5) / 1e4]
    assert kriged(logs).slopes() == pytest.approx(np.array(changes) * 5e3, abs=1e-6)


def test_predictions_do_not_jump_or_depend_on_the_frame(rng):
    points, values = sample(rng, 400, noise=0.02)
    model = sl.MultiscaleRegressor().fit(points, values)
    path = points[0] + np.linspace(0, 0.3, 20_000)[:, None] * (points[1] - points[0])
    path /= np.linalg.norm(path, axis=1, keepdims=True)
    assert model.covariance_ is not None
    assert np.abs(np.diff(model.predict(path), 2)).max() < 1e-4
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    turned = sl.MultiscaleRegressor().fit(points @ turn, values).predict(path[::500] @ turn)
    assert turned == pytest.approx(model.predict(path[::500]), abs=1e-3)


def test_order_units_and_the_scale_of_weights_do_not_matter(rng):
    (points, values), queries = sample(rng, 700), referee.clustered(rng, 50, 3)
    weights, order = rng.uniform(0.5, 2, 700), rng.permutation(700)
    first = sl.MultiscaleRegressor().fit(points, values, weights).predict_interval(queries)
    other = sl.MultiscaleRegressor().fit(
        points[order], 1e-120 * (values[order] + 1e3), 1e200 * weights[order]
    )
    for name, bound in vars(other.predict_interval(queries)).items():
        assert bound * 1e120 - 1e3 == pytest.approx(getattr(first, name), abs=1e-5)


def test_counts_are_rows_written_out(rng):
    (points, values), counts = sample(rng, 300), rng.integers(4, size=300)
    counted = sl.MultiscaleRegressor().fit(points, values, counts)
    written = sl.MultiscaleRegressor().fit(points.repeat(counts, 0), values.repeat(counts))
    queries = referee.clustered(rng, 50, 3)
    assert counted.predict(queries) == pytest.approx(written.predict(queries), abs=1e-8)


def dependent_rows(rng, kind):
    """Latitudes and longitudes, and values that are pure noise of variance one."""
    places, values = rng.uniform(0, 40, (500, 2)), rng.normal(size=500)
    if kind == "tracks":
        steps = rng.normal(0, 0.03, (120, 1, 2)) + rng.normal(0, 0.005, (120, 20, 2))
        return (places[:120, None] + steps.cumsum(axis=1)).reshape(-1, 2), values[:120].repeat(20)
    counts = rng.integers(1, 4, 500)
    places, values = places.repeat(counts, 0), values.repeat(counts)
    if kind == "near-copies":
        places += rng.normal(0, 1e-4, places.shape)
    return places.round() if kind == "copies on a grid" else places, values


@pytest.mark.parametrize("kind", ["copies", "near-copies", "tracks", "copies on a grid"])
def test_dependent_rows_do_not_leak(rng, kind):
    places, values = dependent_rows(rng, kind)
    model = sl.MultiscaleRegressor(coordinates="latlon").fit(places, values)
    assert held_out_error(model, sl.from_latlon(*places.T), values) > 0.9 * values.var()
    queries = rng.uniform(0, 40, (4000, 2))
    assert model.predict(queries).var() < 0.05
    assert 0.9 < coverage(model.predict_interval(queries), rng.normal(size=4000)) < 0.99


@pytest.mark.parametrize(("step", "axial"), [(3e-3, False), (3e-3, True), (1e-6, False)])
def test_many_fixes_predict_as_well_as_one_from_each_track(rng, tmp_path, step, axial):
    def even(points):
        return 3 * points[:, 0] * points[:, 1] + np.cos(3 * points[:, 2])

    starts, queries = rng.normal(size=(2, 100, 3))
    fixes = (starts[:, None] + rng.normal(0, step, (100, 25, 3)).cumsum(axis=1)).reshape(-1, 3)
    fixes, queries = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (fixes, queries))
    values = even(fixes) + rng.normal(0, 0.05, 100).repeat(25)
    one, many = (sl.MultiscaleRegressor(axial=axial).fit(fixes[::k], values[::k]) for k in (25, 1))
    errors = [np.std(model.predict(queries) - even(queries)) for model in (one, many)]
    assert errors[1] < 1.6 * errors[0]
    sl.save(many, tmp_path / "tracks.model")
    loaded = sl.load(tmp_path / "tracks.model")
    assert loaded.predict(queries) == pytest.approx(many.predict(queries), abs=1e-5)


def test_detail_along_a_track_survives_pooling():
    def rippled(places):
        return np.sin(places[:, 0] / 3) + np.sin(3 * places[:, 0]) * np.cos(3 * places[:, 1])

    rng = np.random.default_rng(3)  # A sample in which kriging is kept.
    headings = rng.uniform(0, 7, (15, 1))
    steps = 0.025 * np.arange(300)[:, None] * np.stack([np.cos(headings), np.sin(headings)], -1)
    places = (rng.uniform(0, 30, (15, 1, 2)) + steps).reshape(-1, 2)
    fixes, between = places[::2], places[1::10]
    model = sl.MultiscaleRegressor(coordinates="latlon").fit(fixes, rippled(fixes))
    assert model.rows_.pooling > 0
    assert np.std(model.predict(between) - rippled(between)) < 0.15
    assert model.predict_interval(between).value == pytest.approx(model.predict(between), abs=1e-5)


@pytest.mark.parametrize("heaviest", [1e5, 1e5 + 0.5])
def test_one_heavy_row_does_not_blow_up_the_intervals(rng, heaviest):
    (points, values), weights = sample(rng, 1500), np.append(heaviest, np.ones(499))
    model = sl.MultiscaleRegressor().fit(points[:500], values[:500], weights)
    interval = model.predict_interval(points[500:])
    assert coverage(interval, values[500:]) > 0.9
    assert np.median(interval.upper - interval.lower) < 0.8


def test_a_station_is_predicted_by_its_own_rows_and_a_new_one_is_not(rng):
    stations, levels = referee.clustered(rng, 400, 3), rng.normal(size=400)
    visits = rng.integers(200, size=2000)
    model = sl.MultiscaleRegressor().fit(stations[visits], rng.normal(levels[visits], 0.2))
    for chosen, width in ((np.arange(200), 0.84), (np.arange(200, 400), 4.0)):
        interval = model.predict_interval(stations[chosen.repeat(10)])
        assert 0.91 < coverage(interval, rng.normal(levels[chosen.repeat(10)], 0.2)) < 0.985
        assert np.mean(interval.upper - interval.lower) == pytest.approx(width, rel=0.2)


def test_intervals_widen_where_data_are_noisy_or_absent(rng):
    def draw(angles):
        return angles / 30 + np.where(angles < 60, 0.05, 0.4) * rng.exponential(size=len(angles))

    angles, fresh = rng.uniform(0, 120, (2, 3000))
    model = sl.MultiscaleRegressor(coordinates="angle").fit(angles, draw(angles))
    for half in (fresh[fresh < 60], fresh[fresh > 60]):
        assert 0.92 < coverage(model.predict_interval(half), draw(half)) < 0.98
    assert 0.46 < coverage(model.predict_interval(fresh, 0.5), draw(fresh)) < 0.54
    interval = model.predict_interval(np.linspace([10, 70, 200], [50, 110, 280], 30).ravel())
    quiet, noisy, absent = (interval.upper - interval.lower).reshape(-1, 3).mean(axis=0)
    assert 12 * quiet < 3 * noisy < absent
    assert model.is_far([30, 240]).tolist() == [False, True]


def test_intervals_stop_at_a_cap(rng):
    points, values = sample(rng, 4000, noise=0.5)
    values = np.minimum(values, cap := np.quantile(values, 0.8))
    interval = (
        sl.MultiscaleRegressor().fit(points[:2000], values[:2000]).predict_interval(points[2000:])
    )
    assert interval.upper.max() == cap
    assert 0.93 < coverage(interval, values[2000:]) < 0.97


def test_several_directions_each_get_their_own_width(rng, tmp_path):
    angles = rng.uniform(0, 360, (1600, 3))
    truth = np.sin(np.radians(4 * angles[:, 0])) * np.cos(np.radians(angles[:, 1]))
    values = rng.normal(truth, 0.1)
    model = sl.MultiscaleRegressor(coordinates=3 * ["angle"]).fit(angles[:800], values[:800])
    sl.save(model, tmp_path / "model")
    interval = sl.load(tmp_path / "model").predict_interval(angles[800:])
    assert np.mean((interval.value - truth[800:]) ** 2) < 0.01
    assert 0.92 < coverage(interval, values[800:]) < 0.98


def test_equal_values_are_returned(rng):
    points = referee.clustered(rng, 600, 3)
    interval = sl.MultiscaleRegressor().fit(points, np.full(600, 0.1)).predict_interval(-points)
    assert np.unique(list(vars(interval).values())).tolist() == [0.1]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, np.nan, 2], "Row 1 has the value nan"),
        ([1, 2, 1e200], "Row 2 has the value 1e"),
        (["a", "b", "c"], "use a classifier"),
        ([1, 2], "one value for each of 3 rows"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(ValueError, match=message):
        sl.MultiscaleRegressor().fit(np.eye(3), values)


def test_a_saved_or_pickled_model_predicts_alike_and_a_damaged_one_is_refused(rng, tmp_path):
    points = referee.clustered(rng, 200, 3).repeat(3, axis=0)
    model = sl.MultiscaleRegressor().fit(points, rng.normal(field(points), 0.05))
    sl.save(model, tmp_path / "model")
    queries = np.vstack([points[:5], referee.clustered(rng, 20, 3)])
    for copy in (sl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for name, column in vars(copy.interval_at(queries, 0.95)).items():
            assert column == pytest.approx(
                getattr(model.interval_at(queries, 0.95), name), abs=1e-6
            )
    model.covariance_.variances[0] = -1
    sl.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="covariance_ is out of range"):
        sl.load(tmp_path / "model")
