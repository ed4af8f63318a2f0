import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app

DECINC = {"coordinates": "decinc"}


def sites(rng, reversed_shares, kappa=50):
    points = sl.VonMisesFisher(sl.from_decinc(10, 55), kappa).sample(60, rng)
    signs = np.where(rng.random(60) < np.repeat(reversed_shares, 30), -1, 1)
    as_found, normal = (np.column_stack(sl.to_decinc(p)) for p in (points * signs[:, None], points))
    return as_found, normal, np.repeat(["east", "west"], 30)


@pytest.mark.parametrize("shares", [(0.2, 0.6), (0.05, 0), (0.3, 0.3), (0, 0.85)])
def test_mixed_polarities_are_brought_to_one(rng, shares):
    mixed, normal, y = sites(rng, shares)
    for test in (sl.mean_test, sl.distribution_test):
        found, expected = (test(X, y, **DECINC).statistic for X in (mixed, normal))
        assert found == pytest.approx(expected, rel=1e-6)
    assert sl.summarise_groups(mixed, y, **DECINC)[0].k > 30
    assert min(group.k for group in sl.summarise_groups(mixed, y, polarity="keep", **DECINC)) < 20


def test_polarities_that_are_the_label_and_wide_clusters_stay(rng):
    opposite, _, y = sites(rng, (0, 1))
    opposite[0] = opposite[-1] + 1
    assert sl.mean_test(opposite, y, **DECINC).angle > 170
    opposite[:5] = opposite[-5:] + 1
    assert sl.mean_test(opposite, np.repeat(["N", "R"], 30), **DECINC).angle > 170
    wide, _, y = sites(rng, (0, 0), kappa=1.5)
    assert sl.mean_test(wide, y, **DECINC) == sl.mean_test(wide, y, polarity="keep", **DECINC)


def test_the_command_says_so_and_prints_fishers_k_and_r(rng, tmp_path):
    mixed, normal, y = sites(rng, (0.2, 0.6))
    pd.DataFrame({"dec": mixed[:, 0], "inc": mixed[:, 1], "g": y}).to_csv(tmp_path / "sites.csv")
    line = ["test", str(tmp_path / "sites.csv"), "--label", "g"]
    printed = CliRunner().invoke(app, line)
    assert "were flipped" in printed.stderr
    assert {"R", "k"} <= set(printed.stdout.splitlines()[0].split())
    group = json.loads(CliRunner().invoke(app, [*line, "--json"]).stdout)["groups"][0]
    resultant = np.linalg.norm(sl.from_decinc(*normal[:30].T).sum(axis=0))
    assert (group["resultant"], group["k"]) == pytest.approx((resultant, 29 / (30 - resultant)))
