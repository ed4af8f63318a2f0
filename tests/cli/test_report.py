import html
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app

LABELS = {"normal": '<img src="absent.png">', "reversed": "<script>console.log(1)</script> $x$"}
COLUMN = "</title><i>it's"
# The report forbids scripts, so a page around it does the measuring, at the width of a phone.
PHONE = """<iframe src="report.html" width="360" style="border: 0" onload="
  const page = this.contentDocument;
  document.body.textContent = JSON.stringify({
    width: page.documentElement.scrollWidth,
    pictures: [...page.images].map(image => image.naturalWidth),
    resources: this.contentWindow.performance.getEntriesByType('resource').length,
    addresses: [...page.querySelectorAll('[src], [href]')].map(e => (e.src || e.href).slice(0, 5)),
    title: page.title,
  })"></iframe>"""


def report_on(table, folder, *options):
    table.to_csv(folder / "my sites.csv", index=False)
    words = ["report", str(folder / "my sites.csv"), *options, "-o", str(folder / "report.html")]
    result = CliRunner().invoke(app, words)
    assert result.exit_code == 0, result.output
    return folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    sites = sl.load_mcmurdo()
    sites[COLUMN] = sites.pop("polarity").map(LABELS)
    return report_on(sites, tmp_path_factory.mktemp("report"), "--label", COLUMN)


def test_the_report_gives_the_librarys_own_figures(report):
    text = html.unescape(report.read_text())
    sites = sl.load_mcmurdo()
    X, y = sites[["dec", "inc"]], sites["polarity"]
    normal, _ = sl.summarise_groups(X, y, coordinates="decinc")
    assert "Read 121 rows from my sites.csv" in text
    assert f"<td>{normal.cone:.3g}°</td>" in text
    assert f"{sl.reversal_test(X, y, coordinates='decinc').angle:.1f}° from exactly" in text


def test_the_users_text_stays_text(report):
    text = report.read_text()
    for typed in [*LABELS.values(), COLUMN]:
        assert typed not in text
        assert html.escape(typed) in text


def test_the_printed_command_reproduces_the_report(report):
    before = report.read_text()
    report.unlink()
    program, *words = shlex.split(html.unescape(re.search("<code>(.*)</code>", before)[1]))
    assert program == "spherelearn"
    assert CliRunner().invoke(app, words).exit_code == 0
    assert report.read_text() == before


def test_sites_that_span_classes_get_no_p_value(tmp_path):
    sites = sl.load_mcmurdo().assign(flow=lambda table: table.index % 9)
    text = report_on(sites, tmp_path, "--label", "polarity", "--group", "flow").read_text()
    assert "could not be tested" in text
    assert "p-value" not in text
    assert "--group flow" in text


def test_repeated_sites_count_once(tmp_path):
    sites = sl.load_mcmurdo()[:40]
    options = "--label", "polarity", "--group", "site"
    text = report_on(sites.loc[sites.index.repeat(3)], tmp_path, *options).read_text()
    assert "40 sites, from 120 rows" in text
    assert "p-value" in text


def test_a_browser_shows_it_at_phone_width_with_no_errors_or_requests(report, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed")
    shutil.copy(report, tmp_path)
    Path(tmp_path, "phone.html").write_text(PHONE)
    options = shlex.split(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
        "--disable-background-networking --disable-component-update "
        "--allow-file-access-from-files --enable-logging=stderr --dump-dom"
    )
    options += [f"--user-data-dir={tmp_path / 'profile'}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    line = [browser, *options, (tmp_path / "phone.html").as_uri()]
    shown = subprocess.run(line, capture_output=True, text=True, check=True, timeout=120)
    # A request that the page's own policy blocks is reported on the console.
    assert "CONSOLE" not in shown.stderr
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", shown.stdout, re.DOTALL)[1]))
    assert seen["width"] <= 360
    assert len(seen["pictures"]) >= 4
    assert min(seen["pictures"]) > 0
    assert (seen["resources"], set(seen["addresses"])) == (0, {"data:"})
    assert seen["title"] == f"Directions by {COLUMN}"


def test_a_report_needs_no_label_and_says_when_the_cone_assumes_too_much(tmp_path, rng):
    dec, inc = rng.normal(40, 25, 200), rng.normal(20, 3, 200)
    pd.DataFrame({"dec": dec % 360, "inc": inc}).to_csv(tmp_path / "oval.csv", index=False)
    words = ["report", str(tmp_path / "oval.csv"), "-o", str(tmp_path / "oval.html")]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    text = (tmp_path / "oval.html").read_text()
    assert "The rows are not uniform" in text
    assert "The Fisher family does not fit" in text
