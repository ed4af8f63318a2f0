import logging

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import spherelearn as sl


@pytest.mark.parametrize("kind", [sl.TableClassifier, sl.TableRegressor])
def test_a_table_is_sampled_for_fitting_and_streamed_for_prediction(rng, kind, caplog):
    X = pd.DataFrame({"wind": rng.uniform(0, 360, 900), "speed": rng.normal(size=900)})
    X["sky"] = rng.choice(["clear", "cloudy", None], 900)
    y = ((X.speed > 0) & (X.sky == "clear")).astype(int)
    with dask.config.set(scheduler="synchronous"), caplog.at_level(logging.INFO, "spherelearn"):
        parts, answers = (dd.from_pandas(each, npartitions=3) for each in (X, y))
        model = sl.dask.fit(kind(coordinates="angle"), parts, answers, memory=300 * 40)
        streamed = sl.dask.predict(model, parts).compute()
    assert "a random 300 of the 900 rows" in caplog.text
    assert_allclose(streamed, model.predict(X), atol=1e-5)
    assert np.mean(np.abs(streamed - y)) < 0.1
