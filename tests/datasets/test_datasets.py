import numpy as np

from spherelearn.datasets import load_cities, load_coastlines, load_mcmurdo
from spherelearn.geometry.distances import angle_between


def test_cities_are_complete_and_where_they_belong():
    cities = load_cities()
    assert list(cities) == ["name", "lat", "lon", "continent"]
    assert len(cities) > 30_000
    assert cities.notna().all(axis=None)
    nairobi = cities.set_index("name").loc["Nairobi"]
    assert (round(nairobi.lat), round(nairobi.lon), nairobi.continent) == (-1, 37, "Africa")


def test_mcmurdo_has_each_site_once_and_normal_polarity_points_up():
    sites = load_mcmurdo()
    assert list(sites) == ["site", "dec", "inc", "polarity"]
    assert sites["site"].is_unique
    assert ((sites["inc"] < 0) == (sites["polarity"] == "normal")).all()


def test_coastlines_have_no_long_jumps():
    steps = np.concatenate([angle_between(line[:-1], line[1:]) for line in load_coastlines()])
    assert len(steps) > 4000
    assert steps.max() < 6
