import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spherelearn as sl


def visits(rng, count):
    wind, hour = rng.uniform(0, 360, count), rng.uniform(0, 24, count)
    t = np.cos(np.radians(wind)) + np.cos(np.radians(15 * hour))
    places = {"lat": rng.uniform(40, 50, count), "lon": rng.uniform(10, 20, count)}
    return pd.DataFrame(
        {"wind": wind, "hour": hour, "t": t, "kind": np.where(t > 0, "a", "b")} | places
    )


def test_two_angles_through_every_command(command, rng):
    visits(rng, 200).to_csv("a.csv", index=False)
    visits(rng, 300).iloc[:, ::-1].to_csv("b.csv", index=False)
    both = "a.csv --angle wind --angle hour --period 360 --period 24"
    printed = json.loads(command(f"fit {both} --label kind -o m --model kernel --json").stdout)
    assert [width["label"] for width in printed["widths"]] == ["wind", "hour"]
    command("predict m b.csv -o out.csv")
    out = pd.read_csv("out.csv")
    assert (out.predicted != out.kind).mean() < 0.12
    out[["wind", "hour"]].set_axis(["p", "q"], axis=1).to_csv("c.csv", index=False)
    assert "needs the column(s) 'wind', 'hour'" in command("predict m c.csv", 1).stderr
    assert "Name all of them" in command("predict m c.csv --angle p", 1).stderr
    command("predict m c.csv --angle p --angle q -o again.csv")
    assert pd.read_csv("again.csv").p_a.to_numpy() == pytest.approx(out.p_a.to_numpy(), abs=1e-9)
    command("map m -o m.svg --dpi 40")
    assert "hour" in Path("m.svg").read_text()
    assert "over hour at wind = 90" in command("map m -o g.csv --step 3 --hold wind=90").stderr
    grid = pd.read_csv("g.csv")
    direct = sl.load("m").predict_proba(pd.DataFrame({"wind": 90, "hour": grid.angle}))
    np.testing.assert_allclose(grid.p_a, direct[:, 0], atol=1e-5)
    command(f"density {both} -o d.csv --kappa 2")
    assert pd.read_csv("d.csv").density.mean() == pytest.approx(1 / (2 * np.pi) ** 2, rel=0.2)


def test_a_report_on_a_place_and_a_time(command, rng):
    visits(rng, 60).to_csv("a.csv", index=False)
    command("report a.csv --lat lat --lon lon --time hour --value t -o r.html")
    assert "Drawn over " in Path("r.html").read_text()


def test_a_date_gives_each_cycle(tmp_path):
    dates = ["2024-01-01 06:30", "2023-07-02T18:00:00+02:00", "", "2024-12-31"]
    pd.DataFrame({"wind": 100, "when": dates}).to_csv(tmp_path / "a.csv", index=False)
    table = sl.read_table(tmp_path / "a.csv", angle="wind", date="when", axial=True)
    assert (table.period, table.axial) == ([360, 365.25, 7, 24], [True, False, False, False])
    years = np.array([0, 182 / 365, 365 / 366]) * 365.25
    np.testing.assert_allclose(table.X[:, 1:], np.c_[years, [0, 6, 1], [6.5, 18, 0]])
    (tmp_path / "b.csv").write_text("when\n2024-01-01\n2024-01-02\n")
    assert sl.read_table(tmp_path / "b.csv", date="when").period == [365.25, 7]
    (tmp_path / "b.csv").write_text("when\n2024-01-01\n01/02/2024\n")
    with pytest.raises(ValueError, match=r"Line 3.*year first"):
        sl.read_table(tmp_path / "b.csv", date="when")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("test a.csv --label kind --angle wind --angle hour", "takes one value"),
        ("test a.csv --label kind --angle wind --time hour", "takes one direction"),
        ("cluster a.csv -o o.csv --lat lat --lon lon --time hour", "takes one direction"),
        ("fit a.csv --label kind -o m --angle wind --time hour --workers 1", "takes one direction"),
        ("fit a.csv --label kind -o m --angle wind --angle hour --period 24", "for each --angle"),
        ("fit a.csv --label kind -o m --angle wind --period 1 --period 2", "for each --angle"),
        ("fit a.csv --label kind -o m --lat lat --lat t", "two directions"),
        ("fit a.csv --label kind -o m --angle hour --time hour", "two directions"),
        ("fit a.csv --label kind -o m --angle wind --time hour --model fisher", "one direction"),
    ],
)
def test_refusals(command, rng, line, message):
    visits(rng, 30).to_csv("a.csv", index=False)
    assert message in command(line, 1).stderr
