"""The multiscale classifier's speed, beside boosting and a random forest on all cores."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

import spherelearn as sl
from benchmarks import samples
from benchmarks.bench_accuracy import log_loss_and_error
from benchmarks.harness import check, data_folder, faster, peak_gigabytes, seconds, slower


def cities():
    if (folder := data_folder()) is None:
        return
    table = pd.read_csv(folder / "labelled/cities_continent.csv", keep_default_na=False)
    table = table.sample(frac=1, random_state=0)
    train, test = np.split(sl.from_latlon(table.lat, table.lon), [120_000])

    def measure(model, label):
        y = table[label].to_numpy(str)
        time = seconds(lambda: model.fit(train, y[:120_000]).predict_proba(test))
        return time, log_loss_and_error(model, test, y[120_000:])[0]

    ours, loss = measure(sl.MultiscaleClassifier(), "continent")
    boosting = HistGradientBoostingClassifier(l2_regularization=1, random_state=0)
    peer, peer_loss = measure(boosting, "continent")
    faster("Cities by continent, against boosting", ours, peer, 3)
    check(
        "Log-loss over boosting's",
        loss / peer_loss,
        at_most=1,
        detail=f"{loss:.4f}, {peer_loss:.4f}",
    )
    slower(
        "By country against by continent", measure(sl.MultiscaleClassifier(), "country")[0], ours, 4
    )


def million_rows():
    rng = np.random.default_rng(0)
    points, queries = samples.clustered(rng, 10**6), samples.clustered(rng, 10**6)
    return points, samples.labels_for(rng, points, 5), queries


def answer(model, points, labels, queries):
    return model.fit(points, labels).predict_proba(queries)


def fit_and_predict(model):
    return seconds(partial(answer, model, *million_rows()), 2)


def million():
    ours, peak = peak_gigabytes(fit_and_predict, sl.MultiscaleClassifier())
    check("1e6 rows, 5 classes, peak GB", peak, at_most=1.5, detail=f"{ours:.3g} s")
    peer = fit_and_predict(RandomForestClassifier(100, n_jobs=-1, random_state=0))
    faster("1e6 rows, 5 classes, against a forest", ours, peer, 20)


def one_row():
    points, labels, queries = million_rows()

    def time(model):
        model.fit(points, labels).predict(queries[:1])
        return seconds(lambda: [model.predict(row[None]) for row in queries[:300]]) / 300

    peer = time(KNeighborsClassifier())
    for model in (sl.MultiscaleClassifier(), sl.KernelClassifier(1e5)):
        slower(
            f"One row from 1e6, {type(model).__name__}, against neighbours", time(model), peer, 1
        )


def shapes():
    """The classes overlap everywhere. With 250, the answers to 1e6 queries would fill 2 GB."""
    rng = np.random.default_rng(0)
    for rows, n_classes in product((10**4, 10**5, 10**6), (2, 20, 250)):
        points = samples.clustered(rng, rows)
        queries = samples.clustered(rng, min(rows, 25_000_000 // n_classes))
        data = points, samples.labels_for(rng, points, n_classes), queries
        local, plain = (
            seconds(partial(answer, sl.MultiscaleClassifier(shape=shape), *data))
            for shape in ("local", "round")
        )
        slower(f"{rows:,} rows, {n_classes} classes, local shapes against round", local, plain, 2)


def run():
    for part in (shapes, cities, one_row, million):
        part()
