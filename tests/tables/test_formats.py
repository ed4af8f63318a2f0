"""Containers that libraries write, and the promise that reading one opens no network address."""

import gzip
import json
import socket
import sys
import threading
import zipfile
from contextlib import suppress
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, Table

import spherelearn as sl
from spherelearn.io.predictions import predict_file
from spherelearn.tables.columns import Request
from spherelearn.tables.folders import Layout, list_files
from spherelearn.tables.memory import remember

CASES = Path(__file__).parent / "cases"
PLACES = np.array([[46.5, 14.25], [46.75, 14.5]])
PLACEMARK = "<Placemark><Point><coordinates>{1},{0}</coordinates></Point></Placemark>"
KML = '<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{}</Document></kml>'


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def projected():
    points = geopandas.points_from_xy(*PLACES.T[::-1], crs=4326)
    return geopandas.GeoDataFrame({"zone": ["a", "b"]}, geometry=points).to_crs(32633)


@pytest.fixture(scope="module")
def model():
    return sl.FisherDiscriminant(coordinates="latlon").fit(
        [[40, 10], [41, 12], [42, 11], [50, 20], [51, 22], [52, 21]], list("aaabbb")
    )


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.shp.zip", "a.geojson", "a.parquet"])
def test_projected_points_are_converted(projected, name):
    if name == "a.parquet":
        projected.to_parquet(name)
    else:
        projected.to_file(name)
    table = sl.read_table(name, label="zone")
    np.testing.assert_allclose(table.X, PLACES, atol=1e-7)
    assert table.y.tolist() == ["a", "b"]


def test_geoarrow_points(projected):
    projected.to_parquet("a", geometry_encoding="geoarrow")
    np.testing.assert_allclose(sl.read_table("a").X, PLACES)


def test_a_shapefile_with_no_crs_needs_one(projected):
    projected.to_file("a.shp")
    Path("a.prj").unlink()
    with pytest.raises(ValueError, match="--crs"):
        sl.read_table("a.shp")
    np.testing.assert_allclose(sl.read_table("a.shp", crs=32633).X, PLACES)


def test_the_layer_of_points_is_found(projected):
    areas = projected.assign(geometry=projected.buffer(5), time=["10:00", "11:00"])
    areas.to_file("a.gpkg", layer="areas")
    projected.to_file("a.gpkg", layer="wells")
    Path("packed").write_bytes(gzip.compress(Path("a.gpkg").read_bytes()))
    assert "Not read: 'areas'" in " ".join(sl.read_table("packed").description)
    with pytest.raises(ValueError, match="not points"):
        sl.read_table("a.gpkg", sheet="areas")


def test_a_track_and_the_folders_of_a_kmz():
    fixes = "".join(f'<trkpt lat="{lat}" lon="{lon}"/>' for lat, lon in PLACES)
    Path("a").write_text(f'<gpx version="1.1"><trk><trkseg>{fixes}</trkseg></trk></gpx>')
    np.testing.assert_equal(sl.read_table("a").X, PLACES)
    data = '<ExtendedData><Data name="n"><value>7</value></Data></ExtendedData><Point>'
    folders = (
        f"<Folder><name>{name}</name>{PLACEMARK.format(*place)}</Folder>"
        for name, place in zip("ab", PLACES, strict=True)
    )
    with zipfile.ZipFile("a.kmz", "w") as archive:
        archive.writestr("files/icon.png", "")
        archive.writestr("doc.kml", KML.format("".join(folders).replace("<Point>", data)))
    table = sl.read_table("a.kmz", label="folder", where="n=7")
    assert (table.X.tolist(), table.y.tolist()) == (PLACES.tolist(), ["a", "b"])


@pytest.mark.parametrize("form", ["fits", "votable", "ascii.ecsv", "ascii.ipac"])
def test_astronomers_units_and_masks(form):
    ra = MaskedColumn([1.0, 2.0, 3.0], mask=[False, True, False], unit="rad")
    columns = {"ra": ra, "dec": [1.0, 2, 3] * units.deg, "l": [9.0, 8, 7], "b": [5.0, 6, 7]}
    Table({**columns, "kind": ["a", "b", "cd"]}).write("a", format=form)
    table = sl.read_table("a", label="kind")
    np.testing.assert_allclose(table.X, [[np.degrees(1), 1], [np.degrees(3), 3]])
    assert table.y.tolist() == ["a", "cd"]
    Table({"l": [1.0, 2] * units.deg, "b": [3.0, 4] * units.deg}).write("b", format=form)
    assert sl.read_table("b").X.tolist() == [[3, 1], [4, 2]]


def test_the_fits_table_with_positions_is_found():
    parts = [Table({"n": [1]}), Table({"RA": np.float32([150.25]), "DEC": [-2.5], "f": [[1, 2]]})]
    fits.HDUList([fits.PrimaryHDU(), *map(fits.table_to_hdu, parts)]).writeto("a.fits.gz")
    assert sl.read_table("a.fits.gz").X.tolist() == [[150.25, -2.5]]
    fits.PrimaryHDU(np.zeros((2, 2))).writeto("image.fits")
    with pytest.raises(ValueError, match="holds no table"):
        sl.read_table("image.fits")


def test_positions_marked_by_their_content():
    table = Table({"alpha": [150.0], "delta": [20.0]})
    table["alpha"].meta["ucd"], table["delta"].meta["ucd"] = "pos.eq.ra", "pos.eq.dec"
    table.write("a", format="votable")
    Table({"coord": SkyCoord([150], [20], unit="deg")}).write("b", format="ascii.ecsv")
    assert sl.read_table("a").X.tolist() == sl.read_table("b").X.tolist() == [[150, 20]]


@pytest.mark.parametrize(
    ("name", "module", "message"),
    [
        ("points.gpx", "pyogrio", r'GPX needs .*pip install "\.\[gis\]"'),
        ("grads.geojson", "pyproj", r'4807.* pip install "\.\[gis\]"'),
        ("sky.fits", "astropy.utils.data", r'FITS needs .*pip install "\.\[astro\]"'),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, name, module, message):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=message):
        sl.read_table(CASES / name)
    assert len(sl.read_table(CASES / "geo_latlon.parquet").X)


@pytest.mark.parametrize("name", ["sky.fits", "sky.vot", "points.kml", "embeddings_labels.npz"])
def test_a_file_that_is_cut_short(name):
    content = (CASES / name).read_bytes()
    Path(name).write_bytes(content[: len(content) * 2 // 3 + 9])
    with pytest.raises(ValueError, match=r"cannot be read|not valid|cut short"):
        sl.read_table(name)


def test_darwin_core_with_no_header():
    terms = ["decimalLongitude", "decimalLatitude"]
    fields = "".join(f'<field index="{at}" term="t/{term}"/>' for at, term in enumerate(terms, 1))
    files = "<files><location>e.txt</location></files>"
    core = f'<core fieldsTerminatedBy="\\t">{files}<id index="0"/>{fields}</core>'
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("meta.xml", f"<archive>{core}</archive>")
        archive.writestr("e.txt", '"1\t20\t10\n2\t21\t11\n')
        archive.writestr("other.txt", "lat,lon\n50,60\n")
    assert sl.read_table("a.zip").X.tolist() == [[10, 20], [11, 21]]
    assert sl.read_table("a.zip", sheet="other.txt").X.tolist() == [[50, 60]]


def test_several_arrays(rng):
    X, other = rng.normal(size=(2, 4, 5)).astype(np.float16)
    np.savez("a.npz", X=X, other=other, y=[0, 1, 1, 0], names=[b"n"], objects=np.array([{}] * 4))
    with pytest.raises(ValueError, match="Choose one with --vector"):
        sl.read_table("a.npz", label="y")
    table = sl.read_table("a.npz", label="y", vector="other", where="y=1")
    assert (table.X.tolist(), table.y.tolist()) == (other[1:3].tolist(), ["1", "1"])
    with pytest.raises(ValueError, match="Python objects"):
        sl.read_table("a.npz", label="objects", vector="X")
    np.savez("b.npz", X=PLACES)
    np.testing.assert_equal(sl.read_table("b.npz", coordinates="latlon").X, PLACES)


def test_hive_partitions_are_columns(model):
    frame = pd.DataFrame(
        {"lat": [10, 11, 12], "lon": 20, "zone": ["a/b", "c", None], "n": [1, 2, 2]}
    )
    frame.to_parquet("data", partition_cols=["n", "zone"])
    table = sl.read_table("data", label="zone")
    assert (table.X[:, 0].tolist(), table.y.tolist()) == ([10, 11], ["a/b", "c"])
    files = list_files("data")
    layout = Layout.settle(files, Request(where=("n=2",)), "zone", None)
    assert [y for file in files for rows in layout.batches(file) for y in rows.y] == ["c"]
    predict_file(model, files[0], "out.parquet", Request())
    assert list(pd.read_parquet("out.parquet"))[:3] == ["lat", "lon", "predicted"]


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("merc_ll.geojson", "out.geojson"),
        ("merc_ll.geojson", "out.parquet"),
        ("geo_latlon.parquet", "out.parquet"),
        ("geo_latlon.parquet", "out.geojson"),
        ("a.gpkg", "out.parquet"),
        ("a.gpkg", "out.geojson"),
    ],
)
def test_predictions_stay_at_the_places_of_the_input(model, projected, name, output):
    def places(path):
        read = geopandas.read_parquet if path.suffix == ".parquet" else geopandas.read_file
        return read(path).to_crs(4326).get_coordinates()

    projected.to_file("a.gpkg")
    source = Path(name) if name == "a.gpkg" else CASES / name
    predict_file(model, source, output, Request())
    np.testing.assert_allclose(places(Path(output)), places(source), atol=1e-9)


def test_a_model_remembers_its_crs():
    rows = "".join(f"{500000 + at},{5e6 + at**2},{at % 2}\n" for at in range(8))
    Path("a").write_text("x,y,c\n" + rows)
    table = sl.read_table("a", crs=32633)
    fitted = sl.KernelDensity(100, **table.convention).fit(table.X)
    remember(fitted, table.plan, None)
    sl.save(fitted, "model")
    predict_file(sl.load("model"), "a", "out.csv", Request())
    np.testing.assert_allclose(pd.read_csv("out.csv")["log_density"], fitted.score_samples(table.X))


def monthly(values, attributes=None, times=(15, 45), **more):
    time = ("time", list(times), {"units": "days since 2000-01-01", "bounds": "edges"})
    coordinates = {"time": time, "lat": [0.0, 10], "lon": [0.0, 10]}
    variable = (("time", "lat", "lon"), np.reshape(values, (2, 2, 2)), attributes)
    data = xarray.Dataset({"t": variable, **more}, coordinates)
    data.to_netcdf("a.nc", encoding={"t": {"_FillValue": None}})
    return "a.nc"


def test_a_month_is_that_of_its_bounds():
    edges = (("time", "end"), [[0, 31], [31, 60]])
    field = sl.read_field(monthly(np.zeros(8), times=(31, 60), edges=edges))
    assert field.months.tolist() == [2000 * 12, 2000 * 12 + 1]


@pytest.mark.parametrize(
    ("values", "attributes", "invalid"),
    [
        (np.float32([9.96921e36, 99, 1]), {"valid_range": np.float32([-50, 50])}, 99),
        (np.int16([-32767, -90, 10]), {"valid_min": np.int16(-50), "scale_factor": 0.1}, -9),
        (np.int16([-32767, 90, 10]), {"valid_max": 5.0, "scale_factor": 0.1}, 9),
    ],
)
def test_default_fill_and_valid_range(values, attributes, invalid):
    path = monthly(np.pad(values, (0, 5)), attributes)
    np.testing.assert_allclose(sl.read_field(path).values.ravel()[:3], [np.nan, np.nan, 1])
    kept = sl.read_field(path, keep_invalid=True)
    np.testing.assert_allclose(kept.values.ravel()[:3], [np.nan, invalid, 1])


@pytest.fixture
def server():
    """The address of a listener on this machine, and the connections that reach it."""
    connections = []

    def listen():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    connections.append(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=listen, daemon=True).start()
        yield listener.getsockname(), connections
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


def geojson_in(crs):
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [14, 46]}}
    return json.dumps({"type": "FeatureCollection", "crs": crs, "features": [point]})


MARK = PLACEMARK.format(46.5, 14.25)
VRT = (
    '<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>/vsicurl/URL/a.csv</SrcDataSource>'
    "</OGRVRTLayer></OGRVRTDataSource>"
)
LINK = "<NetworkLink><Link><href>URL/a.kml</href></Link></NetworkLink>"
STREAM = (
    '<VOTABLE><RESOURCE><TABLE><FIELD name="ra" datatype="double"/><DATA><FITS>'
    '<STREAM href="URL/a.fits"/></FITS></DATA></TABLE></RESOURCE></VOTABLE>'
)
GRID = "+proj=longlat +ellps=bessel +nadgrids=URL/grid.tif +type=crs"
REFERRING = {
    "VRT": (VRT, "XML of the kind"),
    "VRT after KML": (KML.format(MARK) + VRT, "not valid"),
    "VRT within KML": (KML.format(VRT), "another source"),
    "only a link": (KML.format(LINK), "not followed"),
    "link and style": (
        KML.format(LINK + MARK.replace("<Point>", "<styleUrl>URL/s.kml#s</styleUrl><Point>")),
        None,
    ),
    "DTD": ('<!DOCTYPE kml SYSTEM "URL/a.dtd">' + KML.format(MARK), None),
    "entity": ('<!DOCTYPE kml [<!ENTITY e SYSTEM "URL/e">]>' + KML.format("&e;"), "entities"),
    "VOTable": (STREAM, "in another file"),
    "linked crs": (geojson_in({"type": "link", "properties": {"href": "URL/crs"}}), "--crs"),
    "crs by address": (geojson_in({"properties": {"name": "URL/crs"}}), "not a known system"),
    "grid": (geojson_in({"properties": {"name": GRID}}), "Cannot convert|outside"),
}


@pytest.mark.parametrize("case", REFERRING)
def test_no_address_is_opened(server, case):
    (address, connections), (content, refusal) = server, REFERRING[case]
    Path("a.kml").write_text(content.replace("URL", "http://{}:{}".format(*address)))
    pyproj.network.set_network_enabled("URL/grid" in content)
    try:
        if refusal:
            with pytest.raises(ValueError, match=refusal):
                sl.read_table("a.kml")
        else:
            assert sl.read_table("a.kml").X.tolist() == [[46.5, 14.25]]
    finally:
        pyproj.network.set_network_enabled()
    # The listener answers in order, so it has counted any visit before this one.
    with socket.create_connection(address) as own:
        own.recv(1)
    assert len(connections) == 1
