import logging

import dask.array as da
import numpy as np
import pytest

import spherelearn as sl
from tests import referee


@pytest.fixture
def rows(rng):
    """More distinct values than a classifier may have classes."""
    points = referee.clustered(rng, 12_000, 3)
    return points, rng.normal(np.sin(5 * points[:, 0]), 0.1)


def partitioned(rows):
    return [da.from_array(array, chunks=(5000, *array.shape[1:])) for array in rows]


def test_a_regressor_within_the_budget_is_the_one_fitted_in_memory(rows):
    X, y = partitioned(array[:1500] for array in rows)
    model = sl.dask.fit(sl.MultiscaleRegressor(), X.rechunk({0: 400}), y)
    expected = sl.MultiscaleRegressor().fit(X.compute(), y.compute()).predict(-X.compute())
    assert sl.dask.predict(model, -X).compute() == pytest.approx(expected, abs=1e-6)


def test_beyond_the_budget_it_is_fitted_to_a_stated_sample(rows, caplog):
    with caplog.at_level(logging.INFO, "spherelearn"):
        model = sl.dask.fit(sl.MultiscaleRegressor(), *partitioned(rows), memory=48_000)
    assert "a random 1,000 of the 12,000 rows" in caplog.text
    assert np.mean((model.predict(rows[0]) - rows[1]) ** 2) < 0.02


def test_a_regressor_needs_values(rows):
    with pytest.raises(ValueError, match="needs the values y"):
        sl.dask.fit(sl.MultiscaleRegressor(), partitioned(rows)[0])
