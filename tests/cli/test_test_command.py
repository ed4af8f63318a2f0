import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app


@pytest.fixture
def run(tmp_path):
    def run(columns, *options):
        pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
        return CliRunner().invoke(app, ["test", str(tmp_path / "data.csv"), *options])

    return run


@pytest.fixture
def places(rng):
    lat, lon = rng.normal([[10, 10, 30] * 20, [179, 179, 170] * 20], 2)
    return {"lat": lat, "lon": lon, "zone": ["a", "b", "c"] * 20}


def test_groups_then_tests_then_a_sentence(run, places):
    text = run(places, "--label", "zone").stdout
    parts = ["mean (lat, lon)", "95% ellipse", "Same mean", "adjusted p", "different means, up to"]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)


def test_json_is_in_the_users_coordinates(run, places):
    result = json.loads(run(places, "--label", "zone", "--json", "--method", "hotelling").stdout)
    assert result["groups"][2]["mean"] == pytest.approx([30, 170], abs=1.5)
    X = np.c_[places["lat"], places["lon"]]
    expected = sl.mean_test(X, places["zone"], "hotelling", coordinates="latlon")
    assert result["mean_test"]["statistic"] == pytest.approx(expected.statistic)
    assert len(result["mean_test"]["pairwise"]) == 3


def test_a_group_of_one_row_is_explained(run):
    result = run({"bearing": [350, 355, 5, 10, 0, 90], "g": list("aaaaab")}, "--label", "g")
    assert result.exit_code == 0
    assert "'b' has too few rows (1)" in result.stdout


def test_planes_are_compared_as_axes(run, rng):
    planes = {"dip_direction": rng.normal([90, 270] * 20, 3), "dip": rng.uniform(85, 90, 40)}
    result = json.loads(run({**planes, "g": [0, 1] * 20}, "--label", "g", "--json").stdout)
    assert result["mean_test"]["angle"] < 8


def test_reversal(run):
    sites = sl.load_mcmurdo()[["dec", "inc"]]
    assert "passed, with grade" in run(sites, "--reversal").stdout
    result = json.loads(run(sites, "--reversal", "--json").stdout)
    assert result["watson"]["pvalue"] == sl.reversal_test(sites, coordinates="decinc").pvalue
    assert result["bootstrap"]["passed"]


def test_mistakes_get_one_message(run, places):
    for options, words in [((), "--label"), (("--label", "zone", "--method", "t"), "welch")]:
        result = run(places, *options)
        assert result.exit_code == 1
        assert words in result.stderr


@pytest.mark.parametrize("options", [["--label", "polarity"], ["--reversal"]])
def test_repeating_the_sites_of_a_magic_file_adds_no_evidence(tmp_path, options):
    sites = sl.load_mcmurdo()[:60].rename(columns={"dec": "dir_dec", "inc": "dir_inc"})
    sites = sites.sort_values("site")

    def result(copies):
        rows = sites.loc[sites.index.repeat(copies)].to_csv(sep="\t", index=False)
        (tmp_path / "sites.txt").write_text("tab\tsites\n" + rows)
        line = ["test", str(tmp_path / "sites.txt"), "--json", *options]
        found = json.loads(CliRunner().invoke(app, line).stdout)
        return (found.get("watson") or found["mean_test"])["statistic"]

    assert result(4) == pytest.approx(result(1))


def test_the_axes_of_a_site_are_averaged_as_axes(run):
    columns = {"bearing": [10, 192, 20, 202, 50, 232, 60, 242, 0, 0], "site": list("ppqqrrsstt")}
    options = "--label", "g", "--axial", "--json", "--group"
    result = run({**columns, "g": list("aaaabbbbab")}, *options, "site")
    groups = json.loads(result.stdout)["groups"]
    assert [group["n"] for group in groups] == [2, 2]
    assert [group["mean"][0] % 180 for group in groups] == pytest.approx([16, 56])
    assert "Left out of the tests: 1 " in result.stderr
    result = run({**columns, "g": list("aaaabbbbab")}, *options, "g")
    assert [group["n"] for group in json.loads(result.stdout)["groups"]] == [5, 5]
    assert "one label" in run({**columns, "g": list("aaaabbbbac")}, *options, "site").stderr
