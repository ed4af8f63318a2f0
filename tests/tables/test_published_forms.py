"""Tables as other programs and archives write them, and what `predict` carries over from them."""

import numpy as np
import pytest

from spherelearn import FisherDiscriminant
from spherelearn.io.predictions import predict_file
from spherelearn.tables.reader import make_request, read_table

HOLE = "120,-60\n130,-50\n"
IPAC = "\\a = T\n|   ra   |   dec  |\n| double | double |\n  150.25   -2.5    \n"
VIZIER = "#\n\n#Table\ta:\nRAJ2000\tDEJ2000\n---\t---\n150.25\t-2.5\n\n#Table\tb:\nx\ty\n1\t2\n"


def short(value):
    return value[:50] if isinstance(value, str) else ""


@pytest.mark.parametrize(
    "header",
    [
        "Latitude Degrees,Latitude Decimal Minutes,Longitude Degrees,Longitude Decimal Minutes",
        "lat,lat_decmin,lon,lon_decmin",
        "lat_degrees,lat_arcmin,lon_degrees,lon_arcmin",
        "deg_lat,min_lat,deg_lon,min_lon",
        "Lat (deg),Lat (min),Lon (deg),Lon (min)",
        "Lat °,Lat ',Lon °,Lon '",
        "Latitude,,Longitude,\ndeg,min,deg,min",
    ],
)
def test_minutes_under_any_heading(read, header):
    assert read(f"{header}\n33,30,-70,15\n").X.tolist() == [[33.5, -70.25]]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("lat,lon,min_lat,min_lon\n33,70,30,15\n", {}, [33, 70]),
        ("hour_of_day,minute_of_hour\n18,45\n", {}, [18.75]),
        ("hour,m,f\n17,4,1\n", {}, [17]),
        ("hour,mm\n5,0.4\n17,12\n", {}, [5, 17]),
        ("hour,mm\n17,30\n", {}, [17.5]),
        ("time,AM/PM\n12:30,A\n6:45,P\n", {}, [0.5, 18.75]),
        ("time,plot\n12:30,A\n6:45,P\n", {}, [12.5, 6.75]),
        ("n,time\n1,2020:01:31 15:30:00\n2,01-Feb-2020 03:30\n", {}, [15.5, 3.5]),
        ("lat,lon,hemisphere_lat,hemisphere_lon\n33,70,S,W\n", {}, [-33, -70]),
        ("lat,lon,NS_hemisphere,EW_hemisphere\n33,70,S,W\n", {}, [-33, -70]),
        ("lat,lat_hem,lon,lon_hem\n33,Sur,70,Oeste\n12,Nord,8,Ost\n", {}, [-33, -70, 12, 8]),
        ("lat,aspect,lon\n10,N,20\n11,S,21\n", {}, [10, 20, 11, 21]),
        ("strike,dip,direction\n120,30,NE\n", {}, [30, 30]),
        ("strike,dip,dip_sense\n120,30,NE\n", {}, [30, 30]),
        ("strike,dip,current,direction\n120,30,1,NE\n", {}, [210, 30]),
        ("Strike (LHR),Dip\n120,30\n120,30SW\n", {}, [30, 30, 210, 30]),
        (f"az,Collar_Dip\n{HOLE}", {"trend": "az", "plunge": "Collar_Dip"}, [120, 60, 130, 50]),
        (f"az,Inclination\n{HOLE}", {"trend": "az", "plunge": "Inclination"}, [120, 60, 130, 50]),
        (f"dec,inc\n{HOLE}", {"trend": "dec", "plunge": "inc"}, [120, -60, 130, -50]),
        ("u,v\n9999,9999\n-99.9,-99.9\n99.9,0\n", {}, [90]),
        ("10u,10v\n1,0\n", {"vector": "10u,10v"}, [90]),
        ("wdir,wspd_qc,wspd\n90,0,2\n100,1,0\n", {}, [90]),
        ("visible,lat,lon,tag_local_identifier\nTRUE,10,20,a\nFALSE,30,40,a\n", {}, [10, 20]),
        ("id,date,lc,lon,lat\n1,2020,B,20,10\n1,2020,Z,40,30\n", {}, [10, 20]),
        ("Ptt,Quality,Latitude,Longitude\n1,3,10,20\n1,Z,30,40\n", {}, [10, 20]),
        ('n\tlat\tlon\n"a\tb"\t10\t20\nc\t11\t21\n', {}, [10, 20, 11, 21]),
        ("x,y,zone\n500000,0,33N\n500000,0,34N\n", {"crs": 32633, "where": "zone=33N"}, [0, 15]),
        ("x,y,zone\n500000,0,1\n500000,0,2\n", {"crs": 32633}, [0, 15, 0, 15]),
        ("lon,lat\n500000,0\n", {"crs": 32633}, [0, 15]),
        (IPAC.replace("\n", "\r"), {}, [150.25, -2.5]),
        (VIZIER.replace("\n", "\r"), {}, [150.25, -2.5]),
    ],
    ids=short,
)
def test_values(read, content, options, expected):
    np.testing.assert_allclose(read(content, **options).X.ravel(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "header",
    [
        "Wind direction in degrees true,Wind speed in km/h",
        "Wind Direction,Avg Wind Speed",
        "WIND_DIR,WIND_SPEED_10M",
        "wind_dir,wind_kph",
        "current_direction,current_speed_cm_s",
        "wddir,wdsp",
        "Windrichtung,Windgeschwindigkeit",
        "D,F",
    ],
)
def test_calms_under_any_heading(read, header):
    table = read(f"{header}\n0,0\n100,2\n", angle=header.split(",")[0])
    assert table.X.tolist() == [[100]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("lat,lon\n46.5,14.25\n", {"crs": 32633}, "hold degrees"),
        ("x,y,utm-zone\n500000,0,33N\n500000,0,34N\n", {"crs": 32633}, "'utm-zone=33N'"),
        ("E,N,bearing\n500000,5150000,30\n", {}, "--lon 'E' --lat 'N'.* --angle 'bearing'"),
        ("XCOLLAR,YCOLLAR,azimuth\n500000,5150000,30\n", {}, "projected position"),
        ("UTM_East,UTM_North,time\n500000,5150000,10:00\n", {}, "--crs"),
        ("BHID,BRG,DIP\na,120,60\n", {}, "--trend 'BRG' --plunge 'DIP'"),
        ("MD,INC,AZI\n0,2,120\n", {}, "from the vertical"),
        ("lat,ns,lon,eo\n33,S,70,O\n12,N,8,E\n", {}, "'O' is not E or W"),
        ("lat,lon,net\n10,20,us\n", {"where": "net!=us and net!=ak"}, "Repeat --where"),
    ],
    ids=short,
)
def test_refusals(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("form", "unit"), [("votable", "hourangle"), ("fits", "10 deg"), ("ascii.ecsv", "cycle")]
)
def test_astronomers_units_keep_their_scale(tmp_path, form, unit):
    from astropy import table, units

    ra, dec = ([150.25, 210] * units.deg).to(unit), [-2.5, 40] * units.deg
    table.Table({"ra": ra, "dec": dec}).write(tmp_path / "sky", format=form)
    np.testing.assert_allclose(read_table(tmp_path / "sky").X, [[150.25, -2.5], [210, 40]])


def test_a_galactic_skycoord_comes_before_a_time(tmp_path):
    from astropy import coordinates, table

    position = coordinates.SkyCoord([150, 210], [-2.5, 40], unit="deg", frame="galactic")
    table.QTable({"pos": position, "time": [1.0, 9]}).write(tmp_path / "sky.fits")
    assert read_table(tmp_path / "sky.fits").X.tolist() == [[-2.5, 150], [40, 210]]


@pytest.fixture
def outcrops():
    geopandas = pytest.importorskip("geopandas")
    columns = {"dec": [10, 20, 30], "inc": [40, 50, 60], "outlier": [0, 1, 0]}
    points = geopandas.points_from_xy([14.25, 14.5, 14.75], [46.5, 46.75, 47])
    return geopandas.GeoDataFrame(columns, geometry=points, crs=4326)


def predicted(source, output, coordinates, **options):
    import geopandas

    X = np.random.default_rng(0).uniform(10, 50, (12, 2))
    model = FisherDiscriminant(coordinates=coordinates).fit(X, ["a", "b"] * 6)
    predict_file(model, source, output, make_request(coordinates=coordinates, **options))
    read = geopandas.read_parquet if output.suffix == ".parquet" else geopandas.read_file
    return read(output).to_crs(4326).get_coordinates()


@pytest.mark.parametrize("coordinates", ["latlon", "decinc"])
@pytest.mark.parametrize(
    ("source", "output"), [("in.gpkg", "out.geojson"), ("in.geojson", "out.parquet")]
)
def test_every_row_keeps_its_point(tmp_path, outcrops, source, output, coordinates):
    outcrops.to_crs(32633).to_file(tmp_path / source)
    found = predicted(tmp_path / source, tmp_path / output, coordinates)
    np.testing.assert_allclose(found, outcrops.get_coordinates())


def test_geoparquet_is_written_with_the_crs_that_was_given(tmp_path, outcrops):
    outcrops.to_crs(32633).set_crs(32634, allow_override=True).to_parquet(tmp_path / "in.parquet")
    found = predicted(tmp_path / "in.parquet", tmp_path / "out.parquet", "latlon", crs=32633)
    np.testing.assert_allclose(found, outcrops.get_coordinates())
