import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone

import spherelearn as sl
from spherelearn.cli.partitions import connected
from spherelearn.dask.cluster import budget
from spherelearn.dask.files import predict_files
from spherelearn.tables.columns import Request
from spherelearn.tables.folders import list_files
from tests import referee

pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, processes=True, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def data():
    """Sorted by class, so that most partitions lack some classes."""
    rng = np.random.default_rng(0)
    points = referee.around(rng, [1, 1, 0.3], rng.choice([0.02, 0.15], (70_000, 1)), 70_000)
    labels = np.digitize(np.sin(12 * points[:, 2]) + 0.4 * rng.normal(size=70_000), [-0.6, 0.3])
    order = np.append(np.argsort(labels[:60_000]), np.arange(60_000, 70_000))
    points, labels = points[order], np.array(["a", "b", "c"], dtype=object)[labels[order]]
    return points[:60_000], labels[:60_000], points[60_000:], labels[60_000:]


def partitioned(array, sizes=(0, 25_000, 10, 0, 14_990, 20_000)):
    return da.from_array(array, chunks=(sizes, *array.shape[1:]))


@pytest.mark.parametrize(
    "model",
    [
        sl.KernelClassifier(300),
        sl.KernelClassifier([80, 300, 200], priors="equal", axial=True),
        sl.KentDiscriminant(),
        sl.FisherDiscriminant(),
        sl.BinghamDiscriminant(),
    ],
    ids=repr,
)
def test_fitting_over_partitions_equals_fitting_in_memory(client, data, model):
    X, y, queries, _ = data
    weights = np.linspace(0, 2, len(X))
    summarised = sl.dask.fit(clone(model), *map(partitioned, (X, y, weights)))
    found = sl.dask.predict_proba(summarised, partitioned(queries, (4000, 0, 6000))).compute()
    near = ~summarised.is_far(queries)
    assert near.mean() > 0.95
    expected = model.fit(X, y, sample_weight=weights).predict_proba(queries)
    np.testing.assert_allclose(found[near], expected[near], atol=1e-6)


def test_data_frames(client, data, tmp_path):
    lat, lon = sl.to_latlon(data[0])
    table = pd.DataFrame({"lat": lat, "lon": lon, "zone": data[1]})
    dd.from_pandas(table, npartitions=5).to_parquet(tmp_path, write_index=False)
    frame = dd.read_parquet(tmp_path)
    density = sl.dask.fit(sl.KernelDensity(500, coordinates="latlon"), frame[["lat", "lon"]])
    exact = clone(density).fit(table[["lat", "lon"]]).score_samples(table[["lat", "lon"]])
    found = sl.dask.score_samples(density, frame[["lat", "lon"]]).compute()
    above = exact > np.log(density.density_floor_)
    assert above.mean() > 0.99
    np.testing.assert_allclose(found[above], exact[above], atol=1e-6)

    model = sl.dask.fit(
        sl.FisherDiscriminant(coordinates="latlon"), frame[["lat", "lon"]], frame.zone
    )
    predicted = sl.dask.predict(model, frame[["lat", "lon"]]).compute()
    np.testing.assert_array_equal(predicted, model.predict(table[["lat", "lon"]]))
    with pytest.raises(ValueError, match="fitted on columns"):
        sl.dask.predict(model, frame[["lon", "lat"]])


@pytest.mark.parametrize("kind", [sl.MultiscaleClassifier, sl.KernelClassifier])
def test_rows_within_the_default_budget_are_fitted_as_in_memory(client, data, kind):
    X, y, queries, _ = data
    model = sl.dask.fit(kind(), *(partitioned(a[::10], (0, 2500, 10, 3490)) for a in (X, y)))
    expected = kind().fit(X[::10], y[::10]).predict_proba(queries)
    np.testing.assert_array_equal(model.predict_proba(queries), expected)


def test_a_worker_killed_mid_run_changes_nothing(client, data, tmp_path):
    X, y, queries, _ = data
    marker = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 4 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    def answers(rows):
        model = sl.dask.fit(sl.KernelClassifier(300), rows, partitioned(y))
        return model.predict_proba(queries)

    disturbed = answers(partitioned(X).map_blocks(die_once, meta=X[:0]))
    assert marker.exists()
    np.testing.assert_array_equal(disturbed, answers(partitioned(X)))


@pytest.mark.parametrize(
    ("stand_in", "message"),
    [(None, "lacks spherelearn"), (SimpleNamespace(__version__="0.1"), "has spherelearn 0.1,")],
)
def test_a_worker_without_this_version_is_named(client, data, tmp_path, stand_in, message):
    def swap(dask_worker):
        dask_worker.real_package = __import__("spherelearn")
        __import__("sys").modules["spherelearn"] = stand_in

    def restore(dask_worker):
        __import__("sys").modules["spherelearn"] = dask_worker.real_package

    worker, model = next(iter(client.nthreads())), sl.KernelClassifier(5).fit(*data[2:])
    expected = f"worker {worker} {message}"
    client.run(swap, workers=[worker])
    try:
        with pytest.raises(ValueError, match=expected):
            sl.dask.fit(sl.KernelDensity(5), partitioned(data[0]))
        with pytest.raises(ValueError, match=expected):
            sl.dask.predict(model, partitioned(data[0]))
        with pytest.raises(ValueError, match=expected), connected(client.scheduler.address, None):
            pass
    finally:
        client.run(restore, workers=[worker])


def test_the_default_budget_suits_the_workers(client):
    limit = min(worker["memory_limit"] for worker in client.scheduler_info()["workers"].values())
    assert 0 < budget(None) <= limit / 23.9


def test_mistakes_are_named(data):
    with dask.config.set(scheduler="synchronous"):
        with pytest.raises(ValueError, match="needs the labels"):
            sl.dask.fit(sl.KernelClassifier(5), partitioned(data[0]))
        with pytest.raises(ValueError, match="must be a Dask"):
            sl.dask.fit(sl.KernelDensity(5), data[0])
        with pytest.raises(ValueError, match="budget of 1 MB"):
            sl.dask.fit(sl.KernelDensity(1e9), partitioned(data[0]), memory=1e6)


def test_commands_on_a_folder(client, data, tmp_path):
    lat, lon = sl.to_latlon(data[0])
    table = pd.DataFrame({"lat": lat, "lon": lon, "zone": data[1]})
    table.loc[7, "lat"] = np.nan
    (tmp_path / "in/more").mkdir(parents=True)
    table[:0].to_parquet(tmp_path / "in/0.parquet")
    table[:40_000].to_parquet(tmp_path / "in/1.parquet")
    table[40_000:][["zone", "lon", "lat"]].to_csv(tmp_path / "in/more/2.csv.gz", index=False)

    def run(*arguments):
        command = [sys.executable, "-m", "spherelearn", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    address = "--scheduler", client.scheduler.address
    fitted = run(
        "fit", "in", "--label", "zone", "--kappa", "300", "--memory", "2", "-o", "model", *address
    )
    assert "59,999 rows from 3 files" in fitted.stderr
    assert "Left out 1 " in fitted.stderr
    assert "60,000 rows" in run("predict", "model", "in", "-o", "out", "--workers", "1").stderr
    found = pd.concat(
        [pd.read_parquet(tmp_path / "out/1.parquet"), pd.read_csv(tmp_path / "out/more/2.csv")]
    )
    usable = table.dropna()
    expected = sl.KernelClassifier(300, coordinates="latlon").fit(
        usable[["lat", "lon"]], usable.zone
    )
    np.testing.assert_allclose(
        found.dropna().query("far_from_data == False").p_b,
        expected.predict_proba(usable[["lat", "lon"]])[found.dropna().far_from_data.eq(False), 1],
        atol=2e-6,
    )

    (tmp_path / "in/3.csv").write_text("lat,lon\n10,east\n")
    failed = run("predict", "model", "in", "-o", "again", *address)
    assert failed.returncode == 1
    assert "3.csv" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "model", "out"]


def test_tasks_that_outlive_a_failure_leave_nothing(data, tmp_path):
    """A scheduler reports one file's error at once, and cannot stop the tasks already started."""
    source = tmp_path / "in"
    (source / "more").mkdir(parents=True)
    for name in ("1.csv", "more/2.csv"):
        (source / name).write_text("lat,lon\n10,20\n")
    model = sl.FisherDiscriminant(coordinates="latlon")
    model.fit(np.column_stack(sl.to_latlon(data[2])), data[3])
    started = []

    def fail_at_once(graph, keys, **_):
        started.extend(partial(dask.get, graph, key) for key in keys)
        raise ValueError("Another file is bad.")

    with dask.config.set(scheduler=fail_at_once), pytest.raises(ValueError, match="Another file"):
        predict_files(model, list_files(source), tmp_path / "out", Request(), None)
    assert len(started) == 2
    for task in started:
        with suppress(ValueError):
            task()
    assert list(tmp_path.iterdir()) == [source]
