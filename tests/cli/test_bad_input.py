import re
import socket
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli import partitions
from spherelearn.cli.app import app
from spherelearn.cli.options import InputOptions

LABELLED = [
    "fit data.csv --label zone -o out",
    "compare data.csv --label zone",
    "test data.csv --label zone",
    "report data.csv --label zone -o out.html",
]
UNLABELLED = ["density data.csv -o out.csv", "predict model data.csv -o out.csv"]
HEADER = "lat,lon,zone\n"
BAD_DIRECTIONS = {
    "absent": (None, "no file"),
    "empty": ("", "empty"),
    "latitude": (HEADER + "10,20,a\n120,30,b\n", "swapped"),
    "columns": ("a,b,zone\n10,20,a\n", "column"),
}
BAD_LABELS = {
    "no rows": (HEADER, "no rows"),
    "NaN": (HEADER + "NaN,20,a\n10,NaN,b\n", "No row is usable"),
    "no label": ("lat,lon\n10,20\n", "no column 'zone'"),
    "one class": (HEADER + "".join(f"{n},20,a\n" for n in range(40)), "one class|has one value"),
    "all differ": (HEADER + "".join(f"{n},20,c{n}\n" for n in range(40)), "different in each"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    model = sl.FisherDiscriminant(coordinates="latlon")
    sl.save(model.fit(rng.normal(30, 5, (20, 2)), np.arange(20) % 2), "model")


def assert_refused(line, message):
    before = set(Path().iterdir())
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    assert re.search(message, result.stderr.splitlines()[-1])
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("line", "case"),
    [(line, case) for line in LABELLED + UNLABELLED for case in BAD_DIRECTIONS]
    + [(line, case) for line in LABELLED for case in BAD_LABELS],
)
def test_every_command_names_the_cause(line, case):
    content, message = (BAD_DIRECTIONS | BAD_LABELS)[case]
    if content is not None:
        Path("data.csv").write_text(content)
    assert_refused(line, message)


def test_a_model_does_not_replace_one_of_its_inputs():
    Path("data.csv").write_text(HEADER + "10,20,a\n")
    assert_refused("fit . --label zone -o data.csv", "also an input|name of a table")
    assert_refused("fit data.csv --label zone -o other.csv", "name of a table")


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(partitions, "_SECONDS_TO_CONNECT", 0.3)
    Path("data.csv").write_text(HEADER + "10,20,a\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    assert_refused(f"predict model data.csv -o out --scheduler {address}", address)


def test_a_row_with_no_time_cannot_be_ordered():
    Path("data.csv").write_text("lat,lon,zone,year\n10,20,a,2001\n11,21,b,\n12,22,b,2002\n")
    assert_refused("compare data.csv --label zone --forward year", "'year' is empty in 1")


def test_sites_with_two_labels_are_named_with_a_remedy():
    Path("data.csv").write_text("site,dec,inc,p\ns1,10,60,n\ns2,190,-60,r\ns2,190,-60,n\n")
    assert_refused(
        "test data.csv --label p --group site",
        r"1 of the 2 sites .* 's2' \(labelled 'n', 'r'\).* a whole class.* one label.* --reversal",
    )


@pytest.mark.parametrize("twice", ["--unit degrees --unit grads", "--label lat"])
def test_an_option_given_twice_is_not_dropped(twice):
    Path("data.csv").write_text(HEADER + "10,20,a\n")
    assert_refused(f"{LABELLED[0]} {twice}", "takes one value, but was given")


@pytest.mark.parametrize("line", LABELLED + UNLABELLED)
def test_every_command_takes_where(line):
    Path("data.csv").write_text(HEADER + "10,20,a\n")
    assert_refused(f"{line} --where depth<70", "no column 'depth'")


@pytest.mark.parametrize("labels", [np.arange(60) * 7, np.arange(120) % 119 % 30 / 10 + 5])
def test_a_measurement_is_no_label(labels):
    rows = "".join(f"{at / 2},20,{label}\n" for at, label in enumerate([*labels, 9]))
    Path("data.csv").write_text(HEADER + rows)
    assert_refused(LABELLED[0], "'zone' looks like a measurement")


@pytest.mark.parametrize("step", [1, 0.5])
def test_numbers_may_be_the_codes_of_classes(step):
    rows = "".join(f"{at},20,{at % 30 * step}\n" for at in range(60))
    Path("data.csv").write_text(HEADER + rows)
    assert len(set(InputOptions().read(Path("data.csv"), "zone").y)) == 30
