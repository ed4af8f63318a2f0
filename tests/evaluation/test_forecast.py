import json
import logging
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from typer.testing import CliRunner

from spherelearn.cli.app import app
from spherelearn.evaluation import forecast as study
from spherelearn.evaluation.field import Field
from spherelearn.evaluation.quarter_rules import Draw, follow_the_leader, paper_rules
from spherelearn.io.fields import forecast, read_field
from tests.referee import uniform

xr = pytest.importorskip("xarray")

LAT, LON = np.meshgrid(np.arange(-85.0, 90, 10), np.arange(5.0, 360, 10), indexing="ij")
MONTHS = np.arange("2000-01", "2002-01", dtype="datetime64[M]")
DECIMAL_YEARS = 2000 + (np.arange(24) + 0.5) / 12


@pytest.fixture
def values(rng):
    """A pattern that drifts east, with noise and a hole."""
    drifting = np.sin(np.radians(2 * LON - 4 * np.arange(24)[:, None, None]))
    values = drifting + 0.4 * rng.normal(size=drifting.shape)
    values[:, :2] = np.nan
    return values


def grid(values, time=MONTHS, **attributes):
    coordinates = {"time": ("time", time, attributes), "lat": LAT[:, 0], "lon": LON[0]}
    return xr.Dataset({"anomaly": (("time", "lat", "lon"), values)}, coordinates)


def test_the_papers_rules_match_a_dense_calculation(rng):
    def draw():
        points = uniform(rng, 400)
        labels = np.sin(5 * points[:, 0]) + rng.normal(0, 0.7, 400) > 0
        return Draw(points, labels.astype(int), np.zeros(400, int))

    def posterior(train, test, kappa):
        weights = np.exp(kappa * (test.points @ train.points.T - 1))
        weights *= 1 - np.eye(400) * (train is test)
        return weights @ train.labels / weights.sum(axis=1)

    previous, current, future = draw(), draw(), draw()
    found = paper_rules(previous, current, future)
    for rule, train in [("cvc", current), ("cvf", previous)]:
        best = minimize_scalar(
            lambda k, train=train: (
                -np.log(abs(1 - current.labels - posterior(train, current, k))).sum()
            ),
            bounds=(1, 200),
        )
        kappa = found[f"kappa_{rule}"]
        assert kappa == pytest.approx(best.x, rel=0.06)
        assert found[rule] == future.error(posterior(current, future, kappa) >= 0.5)
    nearest = (future.points @ current.points.T).argmax(axis=1)
    assert found["nearest"] == future.error(current.labels[nearest])


def test_a_persistent_field_is_predictable_and_threads_do_not_matter(values):
    field = Field(values, LAT, LON, MONTHS)
    result = forecast(field, sample_size=300, n_jobs=2)
    assert list(result.table.index[[0, -1]]) == ["2000Q3", "2001Q4"]
    assert result.table.drop(columns=["majority", "kappa_cvc", "kappa_cvf"]).mean().max() < 0.3
    assert result.error["majority"] > 0.45
    pd.testing.assert_frame_equal(result.table, forecast(field, sample_size=300, n_jobs=1).table)


def test_no_rule_looks_ahead(values):
    whole = forecast(Field(values, LAT, LON, MONTHS), sample_size=200).table
    values[-3:] *= -1
    flipped = forecast(Field(values, LAT, LON, MONTHS), sample_size=200).table
    pd.testing.assert_frame_equal(whole[:-1], flipped[:-1])
    np.testing.assert_allclose(whole.iloc[-1, :6], 1 - flipped.iloc[-1, :6])
    assert follow_the_leader(np.array([[0.5, 0.1], [0.0, 0.3], [0.2, 0.9]])).tolist() == [
        0.5,
        0.3,
        0.9,
    ]


def test_cells_count_by_area_and_missing_ones_not_at_all(rng):
    polar = np.broadcast_to(np.where(abs(LAT) > 60, 1.0, -1.0), (24, *LAT.shape)).copy()
    polar[1::2, LAT > 60] = -1
    polar[:, :, :5] = np.nan
    result = forecast(Field(polar, LAT, LON, MONTHS), sample_size=1000, paper_only=True)
    cap = (1 - np.sin(np.pi / 3)) / 2
    assert result.error["majority"] == pytest.approx(1.5 * cap, abs=0.01)
    assert result.agreement.mean() == pytest.approx(1 - cap, abs=0.001)


def test_every_layout_gives_the_same_field(values, tmp_path):
    days = (MONTHS.astype("datetime64[D]") - np.datetime64("1800-01-01")).astype(int)
    places = {"latitude": ("map_points", LAT.ravel()), "longitude": ("map_points", LON.ravel())}
    listed = xr.Dataset(
        {
            "temperature": (("time", "map_points"), values.reshape(24, -1)),
            "climatology": (("month_number", "map_points"), values[:12].reshape(12, -1)),
            **places,
        },
        {"time": DECIMAL_YEARS},
    )
    layouts = [
        listed,
        grid(values, DECIMAL_YEARS).rename(lat="latitude", lon="longitude"),
        grid(values, (2000 + np.arange(24) / 12).round(3)),
        grid(values, days, units="days since 1800-01-01")
        .expand_dims(level=1)
        .transpose(..., "time"),
        grid(values, np.arange(24) * 30 + 15, units="days since 2000-01-01", calendar="360_day"),
        grid(values, np.arange(24) + 480.5, units="months since 1960-01-01"),
    ]
    for number, dataset in enumerate(layouts):
        dataset.to_netcdf(tmp_path / f"{number}.nc")
    expected = Field(values, LAT, LON, MONTHS)
    for source in [*tmp_path.iterdir(), grid(values)["anomaly"]]:
        field = read_field(source)
        np.testing.assert_array_equal(field.values.ravel(), values.ravel())
        np.testing.assert_array_equal(field.months, expected.months)
        np.testing.assert_allclose(field.points, expected.points)


def test_the_period(values, caplog):
    field = Field(values, LAT, LON, MONTHS)
    with caplog.at_level(logging.INFO, "spherelearn"):
        assert field.rows_between(None, None).size == 24
    assert "does not cover 1950-01 to 1980-06, so 2000-01 to 2001-12" in caplog.text
    assert field.rows_between("2000-11", 2005).tolist() == list(range(10, 24))
    long = Field(np.zeros((600, 1)), [0], [0], np.datetime64("1940-01") + np.arange(600))
    assert long.rows_between(None, None)[[0, -1]].tolist() == [120, 485]


@pytest.mark.parametrize(
    ("change", "keywords", "message"),
    [
        (lambda data: data.assign(other=data.anomaly), {}, "anomaly, other"),
        (lambda data: data.rename(lat="y"), {}, "no latitude"),
        (lambda data: data.expand_dims(level=2), {}, "varies with level"),
        (lambda data: data.assign_coords(time=2000 + np.arange(24) / 365), {}, "one value a month"),
        (lambda data: data + 280, {}, "both sides of 0"),
        (lambda data: data, {"start": 2001, "end": "2001-08"}, "three calendar quarters"),
        (lambda data: data, {"start": 1900, "end": 1910}, "runs from 2000-01"),
        (lambda data: data, {"start": "2000-13"}, "Write a month"),
        (lambda data: data, {"sample_size": 1}, "sample size"),
    ],
)
def test_mistakes_are_named(change, keywords, message, values):
    with pytest.raises(ValueError, match=message):
        forecast(change(grid(values)), **keywords)


def test_unreadable_files_and_the_missing_extra(tmp_path, monkeypatch):
    (tmp_path / "text.nc").write_text("lat,lon\n")
    with pytest.raises(ValueError, match="cannot be read as NetCDF"):
        read_field(tmp_path / "text.nc")
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    with pytest.raises(ImportError, match=r"\[netcdf\]"):
        read_field(tmp_path / "text.nc")


def test_the_command(values, tmp_path):
    grid(values).to_netcdf(tmp_path / "field.nc")
    command = ["forecast", str(tmp_path / "field.nc"), "--sample-size", "100"]
    result = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert list(result["error"]) == list(study.RULES)
    assert result["kappa"]["cvc"] == pytest.approx(
        np.mean([q["kappa_cvc"] for q in result["quarters"]])
    )
    printed = CliRunner().invoke(app, [*command, "--quarters", "-o", str(tmp_path / "figures.svg")])
    assert f"{result['error']['cvf']:.3f}" in printed.stdout
    assert "2001Q2" in printed.stdout
    assert "Square root of kappa" in (tmp_path / "figures.svg").read_text()


def test_the_replication_on_gistemp(data_folder):
    result = forecast(data_folder / "climate/gistemp_on_equal_area_1949_1981.nc", paper_only=True)
    assert len(result.table) == 120
    assert list(result.error.values()) == pytest.approx([0.436, 0.358, 0.371, 0.374], abs=0.01)
    assert result.kappa == pytest.approx({"cvc": 178, "cvf": 19.5}, rel=0.12)
