"""Small files as each field publishes them, with the right values. Every value is invented."""

from pathlib import Path

import numpy as np
import pytest

import spherelearn as sl
from spherelearn.tables.replicates import prepare_for_tests

CASES = Path(__file__).parent / "cases"
SKY = [[150.25, -2.5], [151.5, 3.25], [210, 40]]
POINTS = [[46.5, 14.25], [46.75, 14.5]]
OCCURRENCES = [[10.5 + step, 20.5 + step] for step in range(5)]
STORMS = [[14.2, -41], [14.8, -42.6], [-12.5, 71.3]]
VALUES = [
    ("hour_minute.csv", {}, [5.9167, 6.0833, 18.5, 23.9833], "'minute'"),
    (
        "healpy_theta_phi.csv",
        {"colat": "theta", "lon": "phi", "unit": "radians"},
        [[60, 57.30], [60, 237.30], [-24.59, 17.19], [-30.32, 22.92]],
        "Colatitude",
    ),
    ("calm_zero_speed.csv", {}, [360, 170, 180, 190], "4 rows of calm"),
    ("calm_zero_speed.csv", {"keep": "calms"}, [0, 0, 0, 360, 170, 180, 190, 0], ""),
    (
        "null_island.csv",
        {},
        [[44.1, -110.2], [44.35, -110.61], [44.52, -110.05], [43.91, -109.8], [43.75, -109.66]],
        "2 rows at exactly (0, 0)",
    ),
    ("tens_of_degrees.csv", {}, [90, 180, 270, 360], "tens of degrees"),
    ("tsv_quote_swallow.tsv", {}, OCCURRENCES, ""),
    ("tsv_quote_open.tsv", {}, OCCURRENCES[:3], ""),
    ("units_row_cf.csv", {}, STORMS, ""),
    ("long_header.ecsv", {}, SKY, "ECSV"),
    ("ipac.tbl", {}, SKY, "IPAC"),
    ("vizier_two_tables.tsv", {}, [[150, 20.5], [232.5, -0.75]], "Not read: 'second'"),
    ("iso6709.tab", {}, [[10.5, 20.25], [-33.75, -70.5], [51.5, -0.125]], ""),
    ("dec_over_360.csv", {}, [[171.2, -35], [352.4, 48.1], [11.5, 51], [42, 44.6]], "pass 360"),
    ("invisible_bom.csv", {}, [[36.5, -121.5], [37.25, -122.25], [38.75, -123.5]], ""),
    ("embed_string.csv", {}, [[0.6, 0.8, 0, 0], [0, 0.6, 0.8, 0], [0, 0, -0.6, 0.8]], ""),
    ("time_hhmm.csv", {}, [0.25, 5.5, 13.75, 23.8333], "hhmm"),
    ("nmea.csv", {}, [[47.5, 8.25], [47.52, 8.28], [47.55, 8.3]], "ddmm"),
    ("quadrant_onecell.csv", {}, [[120, 45], [300, 45], [30, 70]], ""),
    ("camtrap_dp.csv", {"time": "eventStart"}, [2.5, 21.25, 12], ""),
    ("iem_asos.csv", {"angle": "drct"}, [200, 310], "'sknt' is 0"),
    (
        "drillhole.csv",
        {"trend": "azimuth", "plunge": "dip"},
        [[90, 60], [92, 58], [90, 10], [270, 85]],
        "point down",
    ),
    ("plain_and_prefixed.csv", {}, STORMS, "--lat 'USA_LAT' --lon 'USA_LON'"),
    ("darwin_core.zip", {}, OCCURRENCES[:3], "'occurrence.txt'"),
    ("sky.fits", {}, SKY, "FITS"),
    ("sky.vot", {}, SKY, "VOTable"),
    ("points.gpx", {}, POINTS, "GPX"),
    ("points.kml", {}, POINTS, "KML"),
    ("points_geo.parquet", {}, POINTS, "GeoParquet"),
    ("points_shapefile.zip", {}, POINTS, "shapefile"),
]


@pytest.mark.parametrize(("name", "options", "expected", "said"), VALUES, ids=lambda v: str(v)[:24])
def test_values(name, options, expected, said):
    table = sl.read_table(CASES / name, **options)
    tolerance = 6e-3 if "healpy" in name else 1e-4
    np.testing.assert_allclose(table.X.squeeze(), expected, atol=tolerance)
    assert said in " ".join(table.description)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("healpy_theta_phi.csv", "--colat 'theta' --lon 'phi'"),
        ("magic_comp.txt", "components 'HT', 'LT'.* --where 'dir_comp_name=HT'"),
        ("camtrap_dp.csv", "empty.* --time 'eventStart'"),
        ("iem_asos.csv", "same in every row.* --angle 'drct'"),
        ("drillhole.csv", "For a line.* For a plane"),
    ],
)
def test_questions(name, message):
    with pytest.raises(ValueError, match=message):
        sl.read_table(CASES / name)


def test_a_hemisphere_in_a_column_of_its_own():
    marks = [line.split(",")[1] for line in (CASES / "hemisphere.csv").read_text().split()[1:]]
    south = sl.read_table(CASES / "hemisphere.csv").X[:, 0] < 0
    assert south.tolist() == [mark == "S" for mark in marks]


def test_rows_of_bad_quality_and_other_components():
    good = sl.read_table(CASES / "magic_good.txt").X
    assert sl.reversal_test(good, coordinates="decinc").grade == "A"
    np.testing.assert_equal(sl.read_table(CASES / "magic_bad.txt").X, good)
    assert len(sl.read_table(CASES / "magic_bad.txt", keep="flagged").X) == len(good) + 6
    assert len(sl.read_table(CASES / "magic_bad.txt", where="result_quality=b").X) == 6
    chosen = sl.read_table(CASES / "magic_comp.txt", where="dir_comp_name=HT")
    np.testing.assert_equal(chosen.X, good)
    assert len(set(sl.read_table(CASES / "magic_comp.txt", label="dir_comp_name").y)) == 2


def test_one_frame_is_taken():
    path = CASES / "magic_two_frames.txt"
    table = sl.read_table(path, where="dir_polarity=n")
    assert table.X.mean(axis=0).tolist() == [4, 60]
    assert "tilt-corrected" in " ".join(table.description)
    other = sl.read_table(path, where=["dir_polarity=n", "dir_tilt_correction=0"])
    assert other.X.mean(axis=0).tolist() == [4, 20]


@pytest.mark.parametrize("options", [{}, {"vector": "u,v"}, {"vector": "v,u"}])
def test_east_and_north_components(options):
    table = sl.read_table(CASES / "wind_uv.csv", label="station", **options)
    assert table.coordinates == "angle"
    assert [table.X[table.y == name].mean() for name in "ab"] == pytest.approx([90, 180])
    assert "towards" in " ".join(table.description)


def test_grads_from_paris():
    # The file's first point is (15.42877, 44.86319) in grads; Paris is 2.33723 degrees east.
    first = sl.read_table(CASES / "grads.geojson").X[0]
    assert first == pytest.approx([44.86319 * 0.9, 15.42877 * 0.9 + 2.33723], abs=2e-3)


def test_spacing_that_cannot_be_seen_makes_no_class():
    assert set(sl.read_table(CASES / "spaced_labels.csv", label="y").y) == {"big oak", "pine"}


def test_arrays_with_their_labels():
    table = sl.read_table(CASES / "embeddings_labels.npz", label="y")
    with np.load(CASES / "embeddings_labels.npz") as arrays:
        assert (table.X.tolist(), table.y.tolist()) == (arrays["X"].tolist(), arrays["y"].tolist())


@pytest.mark.parametrize("label", [None, "dir_polarity"])
def test_a_real_contribution_gives_its_published_sites(data_folder, label):
    found = sl.read_table(data_folder / "as_found/magic_osler_contribution.txt", label=label)
    sites = prepare_for_tests(found)[0]
    prepared = sl.read_table(data_folder / "labelled/pmag_osler_polarity.csv")
    np.testing.assert_allclose(sorted(sites.X.round(6).tolist()), sorted(prepared.X.tolist()))
