import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app
from spherelearn.geometry.coordinates import from_planes, to_planes


@pytest.fixture(autouse=True)
def joints(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    sets = [(from_planes(120, 30), 60, 120), (from_planes(250, 80), 60, 80), ([0, 0, 1], 0, 25)]
    directions, dips = to_planes(np.vstack([sl.Watson(*s[:2]).sample(s[2], rng) for s in sets]))
    table = pd.DataFrame({"strike": (directions - 90) % 360, "dip": dips}).round()
    table.loc[5, "dip"] = np.nan
    table.to_csv("joints.csv", index=False)


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_sets_are_printed_written_drawn_and_saved():
    result = run("cluster joints.csv -o sets.csv --save sets.model --plot sets.png --dpi 40")
    assert "2 sets of the watson family, over a uniform background." in result.stdout
    assert "mean (strike, dip)" in result.stdout
    written = pd.read_csv("sets.csv", dtype={"set": str})
    assert list(written)[2:6] == ["set", "p_1", "p_2", "p_unassigned"]
    assert written["set"].isna().tolist() == [row == 5 for row in range(225)]
    expected = np.repeat(["1", "2", "unassigned"], [120, 80, 25])
    assert (written["set"] == expected).mean() > 0.95
    assert run("predict sets.model joints.csv").stdout == Path("sets.csv").read_text()
    assert run("map sets.model -o map.png --dpi 40").exit_code == 0
    assert all(Path(name).read_bytes().startswith(b"\x89PNG") for name in ("sets.png", "map.png"))


def test_json_is_in_the_table_s_convention():
    result = json.loads(run("cluster joints.csv --json --sets 2").stdout)
    assert result["components"] == ["strike", "dip"]
    means = [found["mean"] for found in result["sets"]]
    np.testing.assert_allclose(means, [[30, 30], [160, 80]], atol=3)
    assert sum(found["rows"] for found in result["sets"]) + result["unassigned"] == 224


def test_times_of_day_across_midnight(rng):
    minutes = np.append(rng.normal(8 * 60, 30, 300), rng.normal(23.8 * 60, 40, 200)).astype(int)
    times = [f"{minute // 60 % 24:02}:{minute % 60:02}" for minute in minutes]
    pd.DataFrame({"time": times}).to_csv("times.csv", index=False)
    lines = run("cluster times.csv").stdout.splitlines()
    assert [line.split()[3][:4] for line in lines[3:5]] in (["07:5", "23:4"], ["08:0", "23:4"])
    assert "in hours" in lines[-1]


def test_uniform_rows_are_all_unassigned(rng):
    pd.DataFrame({"azimuth": rng.uniform(0, 360, 100)}).to_csv("even.csv", index=False)
    assert "No sets" in run("cluster even.csv -o out.csv --save even.model").stdout
    assert set(pd.read_csv("out.csv")["set"]) == {"unassigned"}
    assert "no sets to draw" in run("map even.model -o even.png").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sets 300 -o out.csv", "Too few rows for 300 sets"),
        ("--family kent -o out.csv", "for directions, but these are axes"),
        ("-o joints.csv", "also an input"),
        ("-o out.csv --plot out.txt", "Cannot tell what to write"),
        ("--save out.png --plot out.png", "different files"),
        ("-o - --json", "standard output"),
    ],
)
def test_mistakes_get_one_message_and_write_nothing(options, message):
    result = run(f"cluster joints.csv {options}")
    assert result.exit_code != 0
    assert message in result.stderr.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["joints.csv"]
