"""Fits whose rows outgrow the budget, on the scheduler that runs in this process."""

import logging
from types import SimpleNamespace

import dask
import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

import spherelearn as sl
from spherelearn.dask import cluster
from tests import referee

KERNEL_MODELS = [sl.MultiscaleClassifier(), sl.KernelClassifier(), sl.KernelDensity()]


@pytest.fixture(autouse=True)
def in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def towns(rng, n, count=1500):
    """Tight clusters with random labels, which only narrow kernels can learn."""
    layout, member = np.random.default_rng(5), rng.integers(count, size=n)
    centres, labels = referee.uniform(layout, count), layout.integers(4, size=count)
    return referee.around(rng, centres[member], 1e-3, n), labels[member]


def fit(model, *arrays, **options):
    blocks = (da.from_array(a, chunks=(len(a) // 5, -1)[: a.ndim]) for a in arrays)
    return sl.dask.fit(clone(model), *blocks, **options)


def test_a_small_budget_beats_a_random_sample_of_its_size(rng, caplog, tmp_path):
    (X, y), (queries, truth) = towns(rng, 30_000), towns(rng, 3000)
    with caplog.at_level(logging.INFO, "spherelearn"):
        sl.save(fit(sl.MultiscaleClassifier(), X, y, memory=2000 * 40), tmp_path / "model")
    assert "2,000 of the 30,000 rows" in caplog.text
    ours, sampled = sl.load(tmp_path / "model"), sl.MultiscaleClassifier().fit(X[:2000], y[:2000])
    assert len(ours.points_) <= 2000
    losses = [log_loss(truth, model.predict_proba(queries)) for model in (ours, sampled)]
    assert losses[0] < 0.8 * losses[1]
    np.testing.assert_array_equal(ours.class_weights_, np.bincount(y))
    assert np.isfinite(ours.predict_interval(queries[:5]).upper).all()


@pytest.mark.parametrize(
    "model", [sl.KernelClassifier(per_class=True), sl.KernelClassifier("plug-in")], ids=repr
)
def test_a_rare_class_survives_sampling(rng, model):
    X, y = referee.cap(rng, 10_000), np.append(np.arange(9999) % 2, 2)
    assert np.unique(fit(model, X, y, memory=200 * 40).labels_).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "model",
    [*KERNEL_MODELS, sl.KernelClassifier(30), sl.KernelDensity(30), sl.KentDiscriminant()],
    ids=repr,
)
def test_only_ratios_of_weights_matter(rng, model):
    X, weights = referee.cap(rng, 5000), rng.random(5000)
    y, memory = X[:, 0] + rng.normal(0, 0.05, 5000) > X[:, 0].mean(), 3000 * 40
    fitted = [fit(model, X, y, weights * scale, memory=memory) for scale in (1, 1e200, 1e-200)]
    answers = [getattr(m, "score_samples", None) or m.predict_proba for m in fitted]
    for answer in answers[1:]:
        np.testing.assert_allclose(answer(X[:200]), answers[0](X[:200]), atol=1e-4)


def test_a_failed_fit_leaves_the_model_as_it_was(rng):
    X, y = towns(rng, 1000)
    model = sl.MultiscaleClassifier(priors=[0, 1, 1, 1]).fit(X[:100], y[:100])
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="prior is 0"):
        sl.dask.fit(model, da.from_array(X), da.from_array(y), memory=500 * 40)
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_the_default_budget_follows_the_memory(monkeypatch):
    monkeypatch.setattr(cluster, "MEMORY_LIMIT", 24e9)
    for available, expected in [(23e9, 1e9), (2e9, 1e8)]:
        state = SimpleNamespace(available=available)
        monkeypatch.setattr(cluster.psutil, "virtual_memory", lambda state=state: state)
        assert cluster.budget(None) == pytest.approx(expected)
    with pytest.raises(ValueError, match="positive number of bytes"):
        cluster.budget(0)


@pytest.mark.parametrize("model", [sl.Discriminant("cauchy"), sl.Mixture(2, "fisher")], ids=repr)
def test_a_model_without_summaries_is_fitted_to_a_random_sample(rng, caplog, model):
    y = np.repeat([0, 1], 5000)
    X = referee.around(rng, np.eye(3)[y], 0.1, 10_000)
    with caplog.at_level(logging.INFO, "spherelearn"):
        found = fit(model, X, y, memory=500 * 40).predict(np.eye(3)[:2])
    assert "fitted to a random 500 of the 10,000 rows" in caplog.text
    assert sorted(found) == [0, 1]
