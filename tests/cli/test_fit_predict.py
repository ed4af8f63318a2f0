import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    zone = np.repeat(["NA", "007"], [40, 20])
    lat, lon = rng.normal(np.where(zone == "NA", 40, -10), 3), rng.normal(180, 3, 60)
    table = pd.DataFrame({"lat": lat, "lon": lon, "zone": zone, "w": 2, "site": np.arange(60) // 2})
    table.to_csv("data.csv", index=False)
    return table


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_fit_then_predict(table):
    fitted = run("fit data.csv --label zone -o model")
    assert "Latitude from 'lat'" in fitted.stderr
    assert "error: 0.00%, against 33.33% for the majority rule" in fitted.stdout
    assert run("predict model data.csv -o out.csv").exit_code == 0
    written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(written)[5:] == ["predicted", "p_007", "p_NA", "far_from_data"]
    assert written["predicted"].tolist() == table["zone"].tolist()
    assert run("predict model data.csv").stdout == Path("out.csv").read_text()
    assert "also an input" in run("predict model data.csv -o data.csv").stderr
    assert "also an input" in run("predict model data.csv -o model").stderr


def test_options_reach_the_model():
    options = "--kappa 100km --priors NA=1,007=3 --weight w --group site --axial --json"
    result = json.loads(run(f"fit data.csv --label zone -o model {options}").stdout)
    assert (result["model"], result["widths"][0]["km"]) == ("kernel", pytest.approx(100))
    model = sl.load("model")
    assert model.is_axial
    assert model.kappa_ == pytest.approx(4058.96, abs=0.01)
    assert (model.priors_.tolist(), model.class_weights_.tolist()) == ([0.75, 0.25], [40, 80])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --label zone -o model", "no file absent.csv"),
        ("fit data.csv --label kind -o model", "no column 'kind'"),
        ("fit data.csv --label w -o model", "only one class"),
        ("fit data.csv --label zone --lat lon --lon lat -o model", "swapped"),
        ("fit data.csv --label zone --kappa wide -o model", "kappa must be"),
        ("fit data.csv --label zone --model best -o model", "must be one of"),
        ("fit data.csv --label zone -o data.csv", "also an input"),
        ("predict data.csv data.csv -o out.csv", "not a spherelearn model"),
    ],
)
def test_a_mistake_is_one_message_and_no_file(line, message):
    result = run(line)
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


@pytest.mark.parametrize(
    ("header", "a", "b", "queries"),
    [
        ("lat,lon", "0,179", "0,-175", ["0,-179.5", "0,180.5"]),
        ("lat,lon", "89,180", "85,0", ["89,0"]),
        ("dip_direction,dip", "0,88", "0,70", ["180,88"]),
        ("bearing", "350", "40", ["0", "360", "5"]),
    ],
)
def test_neighbours_across_a_seam_of_the_coordinates(header, a, b, queries):
    Path("data.csv").write_text(f"{header},c\n" + f"{a},A\n{b},B\n" * 3)
    Path("new.csv").write_text("\n".join([header, *queries]))
    assert run("fit data.csv --label c --kappa 1000 -o model").exit_code == 0
    assert run("predict model new.csv -o out.csv").exit_code == 0
    assert pd.read_csv("out.csv")["predicted"].tolist() == ["A"] * len(queries)
