"""The table models: against tuned peers on six real tables, on noise, and on a million rows.

Times are the processor's, on one thread. SPHERELEARN_PEERS may name a file in which the peers'
results are kept between runs.
"""

import json
import os
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss

import spherelearn as sl
from benchmarks.harness import check, data_folder, peak_gigabytes, slower
from benchmarks.table_peers import TABLES, measured, split, tuned_forest, tuned_lightgbm


def table_model(data):
    periods = list(data.directions.values())
    names = ["angle" if period else "latlon" for period in periods]
    settings = {"coordinates": names, "period": [period or 360 for period in periods]}
    kind = sl.TableClassifier if data.classifies else sl.TableRegressor
    model = kind(**(settings if len(names) > 1 else {"coordinates": names[0]}), n_jobs=1)
    groups = None if data.groups is None else data.groups[data.train]
    model.fit(data.X.iloc[data.train], data.y[data.train], groups=groups)
    return (model.predict_proba if data.classifies else model.predict)(data.X.iloc[data.test])


def real():
    if (folder := data_folder()) is None:
        return
    file = Path(os.environ["SPHERELEARN_PEERS"]) if "SPHERELEARN_PEERS" in os.environ else None
    peers, ratios = json.loads(file.read_text()) if file and file.exists() else {}, []
    for name in TABLES:
        data = split(folder, name)
        if name not in peers:
            methods = {"lightgbm": tuned_lightgbm, "forest": tuned_forest}
            peers[name] = {peer: measured(method, data) for peer, method in methods.items()}
        (boosted, their_time), (forest, _) = peers[name]["lightgbm"], peers[name]["forest"]
        loss, our_time = measured(table_model, data)
        ratios.append(loss / min(boosted, forest))
        detail = f"ours {loss:.4g}, LightGBM {boosted:.4g}, forest {forest:.4g}"
        check(f"{name}: loss over the best peer's", ratios[-1], at_most=1.02, detail=detail)
        slower(f"{name}: time over tuned LightGBM's", our_time, their_time, at_most=0.5)
    check("Geometric mean of the losses", np.exp(np.log(ratios).mean()), at_most=0.93)
    if file:
        file.write_text(json.dumps(peers))


def simulated(n, rng, place_matters=True, columns_matter=True):
    """A place and eight columns, and two classes."""
    X = np.column_stack([rng.uniform(-60, 60, (n, 2)), rng.normal(size=(n, 8))])
    by_place = 3 * np.sin(X[:, 0] / 12) * np.cos(X[:, 1] / 15)
    by_columns = X[:, 2] + X[:, 3] * X[:, 4] + 1.5 * (X[:, 5] > 0.5)
    odds = place_matters * by_place + columns_matter * by_columns
    return X, rng.logistic(size=n) < odds


def noise():
    rng = np.random.default_rng(0)

    def losses(model, train, test, columns=slice(None)):
        model.fit(train[0][:, columns], train[1])
        return log_loss(test[1], model.predict_proba(test[0][:, columns]))

    model = sl.TableClassifier(coordinates="latlon", n_jobs=1)
    sets = [simulated(n, rng, columns_matter=False) for n in (3000, 20_000)]
    alone = losses(sl.MultiscaleClassifier(coordinates="latlon", n_jobs=1), *sets, slice(2))
    check("Columns of noise: loss over that without", losses(model, *sets) / alone, at_most=1.01)
    sets = [simulated(n, rng, place_matters=False) for n in (3000, 20_000)]
    # A table always has a direction, so the noise is removed by putting every row at one place.
    fixed = [(X * (np.arange(10) > 1), y) for X, y in sets]
    ratio = losses(model, *sets) / losses(model, *fixed)
    check("A direction of noise: loss over that without", ratio, at_most=1.01)
    sets = [simulated(n, rng, False, False) for n in (3000, 20_000)]
    shares = log_loss(sets[1][1], np.full(20_000, sets[0][1].mean()))
    check("Labels of noise: loss over the shares'", losses(model, *sets) / shares, at_most=1.01)


def _large_fit(ours):
    import lightgbm

    rng = np.random.default_rng(0)
    (X, y), test = simulated(10**6, rng), simulated(10**5, rng)
    model = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1)
    if ours:
        model = sl.TableClassifier(coordinates="latlon", n_jobs=1)
    start = time.process_time()
    answers = model.fit(X, y).predict_proba(test[0])
    return time.process_time() - start, log_loss(test[1], answers)


def large():
    (ours, loss), peak = peak_gigabytes(_large_fit, True)
    theirs, their_loss = _large_fit(False)
    slower("1e6 rows: time over untuned LightGBM's", ours, theirs, at_most=2)
    check("1e6 rows: loss over untuned LightGBM's", loss / their_loss)
    check("1e6 rows: peak memory (GB)", peak, at_most=3)


def run():
    real()
    noise()
    large()
