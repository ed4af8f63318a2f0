"""The error that `fit` prints for files beyond its budget is that of the model that it saves."""

import json

import dask
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app
from tests import referee

ROWS = 120_000


def towns(rng, n):
    """So many tight clusters with random labels that a sample misses some."""
    layout, member = np.random.default_rng(5), rng.integers(20_000, size=n)
    centres, labels = referee.uniform(layout, 20_000), layout.integers(4, size=20_000)
    return referee.around(rng, centres[member], 2e-3, n), labels[member]


def copied(rng, n):
    """Random labels, and each row again in another file."""
    points, labels = referee.uniform(rng, n // 2), rng.integers(2, size=n // 2)
    return np.vstack([points, points]), np.tile(labels, 2)


def near_copies(rng, n):
    points, labels = copied(rng, n)
    return referee.around(rng, points, 1e-6, n), labels


def tracks(rng, n, fixes=8):
    """Random labels, one for each track."""
    count = n // fixes
    steps = 1e-4 * (rng.normal(size=(count, 1, 3)) + 0.2 * rng.normal(size=(count, fixes, 3)))
    points = referee.uniform(rng, count)[:, None] + steps.cumsum(axis=1)
    return referee.unit(points.reshape(-1, 3)), rng.integers(2, size=count).repeat(fixes)


def fit(folder, monkeypatch, points, labels, options):
    monkeypatch.setattr(
        "spherelearn.cli.fit_files.connected", lambda *_: dask.config.set(scheduler="synchronous")
    )
    monkeypatch.chdir(folder)
    (folder / "in").mkdir()
    table = pd.DataFrame(points, columns=list("xyz")).assign(zone=labels)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), 4)):
        table.iloc[rows].to_parquet(f"in/{number}.parquet", index=False)
    line = f"fit in --label zone -o model --memory 1 --json {options}"
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    return json.loads(result.stdout), sl.load("model"), result.stderr


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (towns, "--model multiscale"),
        (copied, "--model multiscale"),
        (near_copies, "--model multiscale"),
        (tracks, "--model multiscale"),
        (towns, "--model fisher"),
    ],
)
def test_the_printed_error_is_that_on_fresh_rows(tmp_path, monkeypatch, rng, draw, options):
    points, labels = draw(rng, ROWS)
    said, model, _ = fit(tmp_path, monkeypatch, points, labels, options)
    queries, truth = draw(rng, 40_000)
    error = np.mean(model.predict(queries).astype(int) != truth)
    assert said["rows"] == ROWS
    assert said["error"] == pytest.approx(error, abs=0.02)
    if draw is tracks:  # A leak would have made the model confident near any track.
        assert np.abs(model.predict_proba(queries[:2000]) - 0.5).mean() < 0.05
    elif draw is not near_copies:  # The rows that were kept aside have been added.
        np.testing.assert_allclose(model.class_weights_, np.bincount(labels))


def test_a_model_without_summaries_says_that_it_saw_a_sample(tmp_path, monkeypatch, rng):
    _, model, notices = fit(tmp_path, monkeypatch, *towns(rng, 30_000), "--model poisson")
    assert "fitted to a random 25,000 of the 30,000 rows" in notices
    assert model.class_weights_.sum() == 25_000
