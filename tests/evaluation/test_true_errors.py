"""The figures that `fit`, `compare` and the tests give are those that fresh data would."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from benchmarks import situations
from spherelearn.cli.app import app
from spherelearn.evaluation import choice
from spherelearn.evaluation.distance_bands import distance_bands
from spherelearn.runtime.streams import own_stream

CASES = Path(__file__).parent / "cases"
PLACES = {"coordinates": "latlon"}


def read(name):
    table = pd.read_csv(CASES / name)
    return table[["lat", "lon"]].to_numpy(), table["y"].to_numpy(), table


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_tracks_with_random_classes_teach_nothing(tmp_path):
    fitted = run("fit", CASES / "tracks.csv", "--label", "y", "-o", tmp_path / "model", "--json")
    assert "each track counts as one observation: 40 among 2,000" in fitted.stderr
    assert json.loads(fitted.stdout)["error"] > 0.3
    X, y, _ = read("tracks.csv")
    fresh = read("tracks_fresh.csv")[0]
    for model in (sl.load(tmp_path / "model"), sl.MultiscaleClassifier(**PLACES).fit(X, y)):
        assert model.predict_proba(fresh).max(axis=1).mean() < 0.7
    assert "no evidence" in run("test", CASES / "tracks.csv", "--label", "y").stdout
    overridden = run("test", CASES / "tracks.csv", "--label", "y", "--independent", "rows")
    assert "no evidence" not in overridden.stdout


def test_rows_entered_again_at_four_decimals():
    X, y, _ = read("twice_4dp.csv")
    assert sl.fit_model("auto", X, y, **PLACES).error == pytest.approx(0.5, abs=0.08)
    result = sl.compare(X, y, models="kernel", **PLACES)
    assert result.independent_.observations == 300
    assert result.table["error"].min() > 0.4


@pytest.mark.parametrize("test", [sl.distribution_test, sl.mean_test])
def test_a_table_entered_three_times_has_the_p_values_of_one_copy(test, rng):
    X, y, table = read("thrice.csv")
    once = table.drop_duplicates().index
    assert test(X, y, **PLACES).pvalue == pytest.approx(test(X[once], y[once], **PLACES).pvalue)
    X, y = situations.bearings(rng, 0.3)
    once, thrice = (test(np.tile(X, n), np.tile(y, n), coordinates="angle") for n in (1, 3))
    assert thrice.pvalue == pytest.approx(once.pvalue)


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_counts_give_the_figures_of_the_table_written_out(unit):
    X, y, table = read("counts.csv")
    rows = np.repeat(table.index, table["n"])
    written = sl.fit_model("multiscale", X[rows], y[rows], **PLACES)
    counted = sl.fit_model("multiscale", X, y, sample_weight=table["n"] * unit, **PLACES)
    assert counted.error == pytest.approx(0.35, abs=0.01)
    assert counted.error == pytest.approx(written.error)
    assert counted.error_at_known_locations == pytest.approx(written.error_at_known_locations)
    np.testing.assert_allclose(*(c.model.predict_proba(X) for c in (counted, written)), atol=1e-5)
    short = sl.summarise_groups(X, y, sample_weight=table["n"] * unit, **PLACES)[0]
    full = sl.summarise_groups(X[rows], y[rows], **PLACES)[0]
    assert (short.n, short.cone, short.k) == pytest.approx((full.n, full.cone, full.k))


def test_counts_at_scattered_places_give_the_same_figures_too(rng):
    (X, y), counts = situations.independent(rng, 0.8, 150), rng.integers(1, 6, 150)
    written = sl.fit_model("multiscale", X.repeat(counts, 0), y.repeat(counts), **PLACES)
    counted = sl.fit_model("multiscale", X, y, sample_weight=counts, **PLACES)
    assert counted.error == written.error
    assert counted.error_at_known_locations == written.error_at_known_locations


@pytest.mark.parametrize("whole", [False, True])
def test_weights_do_not_collapse_the_density_of_rounded_bearings(rng, whole):
    angles, lengths = np.degrees(rng.vonmises(0, 1, 2000)) / 2, rng.lognormal(3, 1, 2000)
    model = sl.KernelDensity(coordinates="angle", axial=True)
    exact, rounded = (
        model.fit(each, sample_weight=np.ceil(lengths) if whole else lengths).width_.degrees
        for each in (angles, angles.round())
    )
    assert rounded == pytest.approx(exact, rel=0.3)


def test_the_error_is_that_of_the_model_fitted_to_every_row(rng, monkeypatch):
    monkeypatch.setattr(choice, "_MOST_ROWS", 300)
    centres, own = situations.places(rng, 1500), rng.integers(4, size=1500)
    clusters = rng.integers(1500, size=16_000)
    X, y = centres[clusters] + rng.normal(0, 0.03, (16_000, 2)), own[clusters]
    result = sl.fit_model("auto", X[:12_000], y[:12_000], **PLACES)
    fresh = np.mean(result.model.predict(X[12_000:]) != y[12_000:])
    assert result.error == pytest.approx(fresh, abs=0.015)
    assert fresh < 0.1
    bands = result.error_by_distance
    overall = np.average([band.error for band in bands], weights=[band.rows for band in bands])
    assert overall == pytest.approx(result.error)
    assert bands[0].farthest == pytest.approx(
        np.median(result.model.distance_to_data(X[12_000:])), rel=0.1
    )


@pytest.mark.parametrize(
    "situation", [situations.some_repeated, situations.measured_again, situations.crossing_tracks]
)
def test_the_tests_keep_their_level(situation, rng):
    pvalues = [sl.mean_test(*situation(rng, 0), **PLACES).pvalue for _ in range(100)]
    assert np.mean(np.array(pvalues) < 0.2) == pytest.approx(0.2, abs=0.1)


def test_the_order_of_the_rows_does_not_matter(rng):
    X, y = situations.independent(rng, 0.8, 60)
    order = rng.permutation(60)
    first, second = (sl.fit_model("auto", X[r], y[r], **PLACES) for r in (slice(None), order))
    assert (first.name, first.error) == (second.name, second.error)
    first, second = (
        sl.MultiscaleClassifier(**PLACES).fit(X[r], y[r]) for r in (np.arange(60), order)
    )
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-6)


def test_no_stream_of_ours_is_one_that_a_user_would_make():
    ours = own_stream("folds", 0).random(8)
    users = [np.random.default_rng(seed) for seed in range(100)] + np.random.default_rng(0).spawn(9)
    assert not any(np.isin(ours, user.random(1000)).any() for user in users)
    assert (own_stream("folds", 0).random(8) == ours).all()


def test_bands_part_known_locations_from_the_rest_and_speak_in_kilometres():
    degrees = np.append(np.zeros(30), np.linspace(0.1, 1, 170))
    bands = distance_bands(degrees, degrees > 0.5, np.ones(200))
    assert [band.span("latlon") for band in bands[:2]] == ["0 km", "11 to 52 km"]
    assert (sum(band.rows for band in bands), bands[0].error, bands[-1].error) == (200, 0, 1)


def test_a_grid_search_scores_with_the_weights(rng):
    pytest.importorskip("sklearn", "1.7", "older searches give the scorer no weights")
    from sklearn.model_selection import GridSearchCV

    tight, loose = (sl.VonMisesFisher([0, 0, 1], kappa).sample(100, rng) for kappa in (5000, 1))
    order = rng.permutation(200)
    X, weights = np.vstack([tight, loose])[order], np.repeat([1, 1e-9], 100)[order]
    search = GridSearchCV(sl.KernelDensity(), {"kappa": [2, 5000]}, cv=2)
    assert search.fit(X, sample_weight=weights).best_params_ == {"kappa": 5000}


def test_a_refit_forgets_the_table_that_was_read():
    model = sl.KernelDensity(5).fit(np.eye(3))
    model.reading_ = {"columns": ["x", "y", "z"]}
    assert not hasattr(model.fit(np.eye(3)), "reading_")


def test_a_family_that_was_only_chosen_has_intervals_that_allow_for_its_misfit(rng):
    def truth(X):
        return 1 / (1 + np.exp(-2 * np.tanh((X[:, 0] - 20) / 3)))

    covered, queries = [], rng.uniform(10, 30, (200, 2))
    for _ in range(3):
        X = rng.uniform(10, 30, (200, 2))
        model = sl.FisherDiscriminant(**PLACES).fit(X, rng.random(200) < truth(X))
        model.allow_for_misfit()
        bounds = model.predict_interval(queries)
        covered += [(bounds.lower[:, 1] <= truth(queries)) & (truth(queries) <= bounds.upper[:, 1])]
    assert np.mean(covered) > 0.9
    far = model.predict_interval([[-40, -100]])
    assert (far.upper - far.lower).min() > 0.99


@pytest.mark.parametrize("name", ["kernel", "multiscale"])
def test_equal_classes_that_are_noise_give_half_errors_and_not_all(name, rng):
    for _ in range(4):
        result = sl.fit_model(name, situations.places(rng, 800), rng.permutation(800) % 2, **PLACES)
        assert result.error == pytest.approx(0.5, abs=0.07)
