"""Layers that show densities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path

from spherelearn.distributions.base import Density
from spherelearn.geometry.coordinates import from_angles
from spherelearn.models.base import DirectionalClassifier, DirectionalEstimator, ExampleRows
from spherelearn.models.kernel_density import KernelDensity
from spherelearn.models.probing import draw_from, rows_of
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.classes import class_centres, nearby_pairs
from spherelearn.plot.raster import Pixels
from spherelearn.plot.style import INK, PALETTE, Order
from spherelearn.plot.views import Subject
from spherelearn.plot.views.compass import CURVES, Compass
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.runtime.threads import map_in_threads

# The share inside a contour then has a standard error of at most 0.35%.
_DRAWS = 20_000
_CONTOUR_RESOLUTION = 720
_LINE_STYLES: tuple[Any, ...] = ("-", (0, (3, 1.5)), (0, (1, 1.5)), "-.")
# A peak this many times the faintest level shown needs a logarithmic scale.
_WIDE_RANGE = 300
# In log density: interpolation then errs by about one of the 256 colours at the peak.
_COLOUR_TOLERANCE, _CONTOUR_TOLERANCE = 0.015, 0.1
# How far below the lowest level a log density is cut off, being too faint to show.
_DEPTH = 7.0
_UNITS = {2: "radian", 3: "steradian", 4: "square radian"}


@dataclass(frozen=True)
class _Surface:
    """A density on unit rows, whichever kind of model it came from."""

    log_at: Callable[[Floats], Floats]
    draw: Callable[[int], Floats]

    @classmethod
    def of_model(cls, model: Any, pixels: Pixels | None) -> "_Surface":
        """A kernel that would fall between the `pixels` is widened until it cannot."""
        sharpest = np.inf if pixels is None else 4 / (pixels.x[1] - pixels.x[0]) ** 2
        if model.directions is None and any(k.kappa > sharpest for k in model.kernel_widths()):
            rows = rows_of(model)
            model = KernelDensity(sharpest, axial=model.is_axial)
            model.fit(rows.points, sample_weight=rows.weights)
        return cls(model.log_density_at, lambda count: draw_from(model, count))

    @classmethod
    def of_distribution(cls, distribution: Density) -> "_Surface":
        return cls(
            distribution.log_density_at,
            lambda count: distribution.sample(count, own_stream("draws")),
        )

    def log_levels(self, shares: Sequence[float]) -> Floats:
        """Levels above which lie these shares of the probability (Hyndman 1996)."""
        return np.asarray(np.quantile(self.log_at(self.draw(_DRAWS)), 1 - np.asarray(shares)))

    def log_image(
        self, canvas: Canvas, pixels: Pixels, rows: Subject, levels: Floats, tolerance: float
    ) -> Floats:
        """The log density on a raster, exact wherever it crosses one of the `levels`."""

        def evaluate(points: Floats) -> tuple[Integers, Floats]:
            # Beyond a compact kernel the log is infinite, which contouring would take for a gap.
            logs = np.maximum(self.log_at(points), levels.min() - _DEPTH)
            return np.searchsorted(np.sort(levels), logs), logs

        return np.asarray(canvas.survey(pixels, evaluate, tolerance, rows)[1])


def density(model: Any, *, ax: Axes | None = None, resolution: int | None = None) -> Axes:
    """Colour each direction by a fitted density. Kernels are drawn at least half a pixel wide."""
    if isinstance(model, DirectionalClassifier) or not isinstance(model, DirectionalEstimator):
        raise ValueError(
            "This needs a KernelDensity or a Mixture. For a classifier's densities, use contours."
        )
    canvas = Canvas.on(ax, Subject.of_model(model), painted=True)
    pixels = canvas.pixels(resolution)
    field, rows = _Surface.of_model(model, pixels), Subject.of_rows(model, rows_of(model))
    levels = field.log_levels([0.99])
    values = np.exp(field.log_image(canvas, pixels, rows, levels, _COLOUR_TOLERANCE))
    floor = np.exp(levels[0])
    peak = max(np.nanmax(values), floor)
    scale = LogNorm(floor, peak) if peak > _WIDE_RANGE * floor else Normalize(0, peak)
    colours = colormaps["YlOrBr"].with_extremes(under="white")
    canvas.colour_bar(
        canvas.paint(values, cmap=colours, norm=scale),
        f"Density per {_UNITS[canvas.view.dimension]}",
        extend="min" if isinstance(scale, LogNorm) else "neither",
    )
    return canvas.ax


def contours(model: Any, shares: Sequence[float] = (0.5, 0.95), *, ax: Axes | None = None) -> Axes:
    """Outline the smallest areas that hold these `shares` of a density, or of each class's.

    On a compass, draw the densities themselves, as curves that enclose equal areas for equal
    probabilities. A multiscale classifier has no class densities, so kernel densities of one
    width, chosen by likelihood, stand in for them.
    """
    if not (0 < len(shares) <= len(_LINE_STYLES) and all(0 < share < 1 for share in shares)):
        raise ValueError(f"shares must be one to four numbers between 0 and 1, not {shares!r}.")
    model = model.as_mapped()
    canvas = Canvas.on(ax, Subject.of_model(model), painted=True)
    rows = rows_of(model)
    if isinstance(model, DirectionalClassifier):
        colours = PALETTE[_class_styles(canvas, model, rows)]
        canvas.key_classes(model.classes_, [Patch(facecolor=c) for c in colours], over=False)
    else:
        colours = np.full((1, 3), 0.15)
    if isinstance(canvas.view, Compass):
        _draw_roses(canvas, model, _densities_of(model, None), colours)
        return canvas.ax
    pixels = canvas.pixels(_CONTOUR_RESOLUTION if len(colours) > 2 else None)
    densities = _densities_of(model, pixels)
    subject = Subject.of_rows(model, rows)
    lines = dict(zip(sorted(shares), _LINE_STYLES, strict=False))

    def outlines(number: int) -> list[Path]:
        part, own = densities[number], replace(subject, points=rows.points[rows.labels == number])
        levels = part.log_levels(list(lines))
        image = part.log_image(canvas, pixels, own, levels, _CONTOUR_TOLERANCE)
        return _level_curves(pixels, image, levels)

    traced = map_in_threads(outlines, list(densities), model.n_jobs, "Drawing contours")
    for number, paths in zip(densities, traced, strict=True):
        for path, style in zip(paths, lines.values(), strict=True):
            # Intricate contours would cover what they outline.
            width = 0.4 if len(path) > 6 * len(pixels.x) else 0.9
            curves = PathCollection([path], facecolor="none", zorder=Order.CURVE)
            curves.set(edgecolor=0.7 * colours[number], linestyle=[style], linewidth=width)
            canvas.ax.add_collection(curves, autolim=False)
    canvas.key(
        {
            f"Holds {100 * share:g}%": Line2D([], [], color=INK, linewidth=0.9, linestyle=style)
            for share, style in lines.items()
        }
    )
    return canvas.ax


def _level_curves(pixels: Pixels, image: Floats, levels: Floats) -> list[Path]:
    """Matplotlib's own contours would each copy the whole raster, and keep the copy."""
    generator = contour_generator(
        pixels.x, pixels.y, np.ma.masked_invalid(image), line_type="ChunkCombinedCode"
    )
    return [
        Path(np.empty((0, 2)) if points is None else points, codes)
        for (points,), (codes,) in generator.multi_lines(levels)
    ]


def _class_styles(canvas: Canvas, model: DirectionalClassifier, rows: ExampleRows) -> Integers:
    def neighbours() -> Integers:
        positions = canvas.view.project(rows.points)
        return nearby_pairs(class_centres(positions, rows.labels, len(model.classes_)))

    return canvas.styles(model.classes_, neighbours)


def _densities_of(model: Any, pixels: Pixels | None) -> dict[int, _Surface]:
    """The model's density, or that of each class that has rows, by class number."""
    if not isinstance(model, DirectionalClassifier):
        return {0: _Surface.of_model(model, pixels)}
    return {
        k: _Surface.of_distribution(part)
        if isinstance(part, Density)
        else _Surface.of_model(part, pixels)
        for k, part in model.class_densities().items()
    }


def _draw_roses(
    canvas: Canvas, model: Any, densities: dict[int, _Surface], colours: Floats
) -> None:
    # Half steps miss the values to which bearings are rounded, where a model may have a spike.
    points = from_angles(np.arange(0.125, 360, 0.25))
    heights = np.exp(np.stack([part.log_at(points) for part in densities.values()], axis=1))
    name = "Density (equal area)"
    if isinstance(model, DirectionalClassifier):
        # Sharing the total out by the model's own answers makes the outer curve match the ring.
        present = list(densities)
        heights = (heights @ model.priors_[present])[:, None] * model.proba_at(points)[:, present]
        name = "Density × prior (equal area)"
    radii = CURVES * np.sqrt(heights / heights.max())
    for number, radius in zip(densities, radii.T, strict=True):
        colour = colours[number]
        outline = radius[:, None] * canvas.view.project(points)
        canvas.ax.fill(*outline.T, facecolor=(*colour, 0.08), edgecolor=colour, zorder=Order.CURVE)
    canvas.key({name: Line2D([], [], color=INK, linewidth=1)})
