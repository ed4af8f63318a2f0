import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage, imread

import spherelearn as sl
from spherelearn import plot
from spherelearn.models.probing import decide
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.figures import offscreen, render
from spherelearn.plot.views import Subject


@pytest.mark.parametrize("view", ["world", "globe", "north", "region", "nets"])
@pytest.mark.parametrize("axial", [False, True])
def test_a_survey_agrees_with_asking_at_every_pixel(view, axial, rng):
    X = sl.VonMisesFisher(sl.from_latlon(40, 170), 3).sample(60, rng=rng)
    model = sl.KernelClassifier(40, axial=axial).fit(X, np.arange(60) % 3)
    subject = Subject.of_model(model)
    canvas = Canvas.on(offscreen(), subject, view)
    pixels, asked = canvas.pixels(531), []

    def evaluate(points):
        asked.append(len(points))
        decisions = decide(model, points)
        return decisions.classes, decisions.probability

    classes, sureness = canvas.survey(pixels, evaluate, 0.015, subject)
    exact = decide(model, pixels.points)
    assert sum(asked) < 0.8 * len(pixels.points)
    assert np.array_equal(np.isnan(classes), ~pixels.inside)
    assert np.mean(classes[pixels.inside] != exact.classes) < 1e-4
    assert np.abs(sureness[pixels.inside] - exact.probability).max() < 0.03


def test_an_island_smaller_than_the_lattice_is_drawn(rng):
    island = sl.VonMisesFisher(sl.from_latlon(11, 23), 1e6).sample(30, rng=rng)
    X = np.vstack([island, sl.VonMisesFisher([0, 0, 1], 0.5).sample(300, rng=rng)])
    model = sl.FisherDiscriminant().fit(X, np.repeat([0, 1], [30, 300]))
    ax = plot.base_map(model, ax=offscreen())
    outline = plot.boundaries(model, ax=ax).lines[-1].get_xydata()
    centre = Canvas.on(ax, Subject.of_model(model)).view.project(island).mean(axis=0)
    assert np.nanmax(np.hypot(*(outline - centre).T)) < 0.01


def test_kernels_narrower_than_a_pixel_keep_their_mass(rng):
    sites = np.repeat([[48.1, 2.3], [-33.9, 151.2], [40.7, -74.0]], 20, axis=0)
    model = sl.KernelDensity(coordinates="latlon").fit(sites + rng.normal(0, 0.001, sites.shape))
    ax = plot.density_map(model, ax=offscreen(), data=False)
    image = ax.images[0].get_array()
    image = image - image.min()  # What is too faint to show is held at a floor.
    left, right, bottom, top = ax.images[0].get_extent()
    assert image.sum() * (right - left) * (top - bottom) / image.size == pytest.approx(1, abs=0.1)
    assert all(len(lines.get_paths()[0]) for lines in ax.collections)


@pytest.mark.parametrize("layout", ["compressed", "tight", None])
def test_saving_draws_once_and_leaves_the_figure_as_it_was(layout, monkeypatch):
    figure = Figure(layout=layout)
    FigureCanvasAgg(figure)
    engine, dpi = figure.get_layout_engine(), figure.dpi
    ax = plot.density(sl.KernelDensity(5).fit(np.eye(3)), ax=figure.add_subplot(), resolution=50)
    draws, draw = [], AxesImage.draw
    monkeypatch.setattr(AxesImage, "draw", lambda *given: draws.append(draw(*given)))
    picture = io.BytesIO()
    with rc_context({"figure.autolayout": True}):
        render(ax, picture, "png", dpi=60)
    assert len(draws) == 1
    assert (figure.get_layout_engine(), figure.dpi) == (engine, dpi)
    picture.seek(0)
    ink = np.argwhere(imread(picture)[..., :3].min(axis=2) < 1)
    assert 0 < ink.min(axis=0).max() < 12


def test_drawing_points_loads_no_models():
    code = (
        "import sys, spherelearn as sl;"
        "from spherelearn.plot.figures import offscreen;"
        "sl.plot.points([[1, 2]], ['a'], coordinates='latlon', ax=offscreen());"
        "print([name for name in ('sklearn', 'scipy', 'numba') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
