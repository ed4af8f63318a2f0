"""Figures 2 and 3 of Di Marzio, Fensore, Panzera and Taylor, for any forecast study."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.spatial import KDTree

from spherelearn.evaluation.forecast import MISSING, RULES, Forecast
from spherelearn.geometry.coordinates import from_points
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.figures import given_or_new
from spherelearn.plot.style import INK, MEDIUM, PALETTE, SMALL, tidy
from spherelearn.plot.views import Subject

SHEET_SIZE = (11.0, 6.6)

_RESOLUTION = 720
# Below, above and (last, for the sign -1) missing.
_SIGN_COLOURS = np.array([(0.42, 0.66, 0.85, 1), (0.93, 0.56, 0.36, 1), (0.85, 0.85, 0.85, 1)])
_RULE_COLOURS = {"majority": "0.6", "cvc": PALETTE[0], "cvf": PALETTE[1]}


def signs(study: Forecast, month: int = 0, *, ax: Axes | None = None) -> Axes:
    """Map the signs in the first (0) or second (1) of two successive months: Figure 2."""
    name, values = list(study.example.items())[month]
    subject = Subject.of_table(from_points(study.points, "latlon"), "latlon", 360, False)
    canvas = Canvas.on(ax, subject, painted=True)
    pixels, cells = canvas.pixels(_RESOLUTION), KDTree(study.points)
    # Nothing is painted much further from a cell than the cells are from each other.
    spacing = cells.query(study.points, [min(5, len(study.points))])[0].max()
    distances, nearest = cells.query(pixels.points, distance_upper_bound=spacing)
    shown = np.where(np.isfinite(distances), values[nearest % len(values)], MISSING)
    image = _SIGN_COLOURS[pixels.image(shown, MISSING)]
    image[~pixels.inside] = 0
    canvas.paint(image)
    labels = f"below {study.threshold:g}", f"{study.threshold:g} or more", "missing"
    canvas.key({text: Patch(color=c) for text, c in zip(labels, _SIGN_COLOURS, strict=True)})
    if month and name in study.agreement:
        name += f": the same sign over {study.agreement[name]:.0%} of the area"
    canvas.ax.set_title(name, fontsize=MEDIUM, color=INK)
    return canvas.ax


def errors(study: Forecast, *, ax: Axes | None = None) -> Axes:
    """Each quarter's error under the majority rule and both selectors: Figure 3, left."""
    curves = {rule: study.table[rule] for rule in _RULE_COLOURS}
    return _by_quarter(study, curves, study.error, ".3f", "Error rate", ax)


def kappas(study: Forecast, *, ax: Axes | None = None) -> Axes:
    """The square root of each quarter's two kappas: Figure 3, right."""
    curves = {rule: np.sqrt(study.table[f"kappa_{rule}"]) for rule in study.kappa}
    return _by_quarter(study, curves, study.kappa, ".1f", "Square root of kappa", ax)


def sheet(study: Forecast, *, ax: Axes | None = None) -> Axes:
    """Both maps above both charts, in the place of `ax`. Returns the last of the four axes."""
    whole: Any = given_or_new(ax, SHEET_SIZE)
    figure, grid = whole.figure, whole.get_subplotspec().subgridspec(2, 2)
    whole.remove()
    panels = [figure.add_subplot(place) for place in grid]
    signs(study, 0, ax=panels[0])
    signs(study, 1, ax=panels[1])
    errors(study, ax=panels[2])
    return kappas(study, ax=panels[3])


def _by_quarter(
    study: Forecast,
    curves: dict[str, Any],
    means: dict[str, float],
    digits: str,
    label: str,
    ax: Axes | None,
) -> Axes:
    ax = given_or_new(ax)
    years = [int(name[:-2]) + (int(name[-1]) - 0.5) / 4 for name in study.table.index]
    for rule, values in curves.items():
        name = f"{RULES[rule]} (mean {means[rule]:{digits}})"
        style = {"color": _RULE_COLOURS[rule], "linewidth": 1, "marker": ".", "markersize": 2.5}
        ax.plot(years, values, label=name, **style)
    tidy(ax, "Quarter forecast", label)
    ax.ticklabel_format(useOffset=False)
    ax.legend(frameon=False, fontsize=SMALL, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
