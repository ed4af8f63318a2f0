"""Layers that show a number: a regressor's predictions, and the values of rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from spherelearn.geometry.coordinates import from_angles
from spherelearn.models.probing import rows_of
from spherelearn.models.regressor_base import DirectionalRegressor
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.style import INK, SMALL, Order, shorten
from spherelearn.plot.views import Subject
from spherelearn.plot.views.compass import TRACKS, Compass
from spherelearn.plot.views.shadow import Shadow
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream

_COLOURS = "viridis"
# A few extreme values would leave all the rest one colour.
_SHARE_OFF_THE_SCALE = 0.01
_TOLERANCE = 0.008
_MOST_DOTS = 3000
_HUB = 0.15


def value_map(
    model: DirectionalRegressor,
    view: str = "auto",
    *,
    name: str = "value",
    centre: tuple[float, float] | None = None,
    data: bool = True,
    resolution: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each direction by a regressor's prediction, with a colour key.

    A compass also shows the prediction as a curve, further out for a larger value. Four or more
    dimensions have nothing to colour, so the picture is a projection of the data.

    Parameters
    ----------
    model : a fitted regressor
    view, centre
        As for `base_map`.
    name : str
        What the key calls the number.
    data : bool
        Draw the training rows, or a random 3,000 of them, in the colours of their own values.
    resolution : int, optional
        The number of pixels along the longer side.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not isinstance(model, DirectionalRegressor):
        raise ValueError(f"This needs a regressor, not a {type(model).__name__}.")
    rows: Any = rows_of(model)
    subject = Subject.of_rows(model, rows)
    canvas = Canvas.on(ax, subject, view, centre, painted=True)
    shown = own_stream("points").permutation(len(rows.points))[:_MOST_DOTS]
    points, values = rows.points[shown], rows.values[shown]
    has_field = not isinstance(canvas.view, Shadow)
    has_dots = (data and not rows.simulated) or not has_field
    scale = _scale(values)
    if isinstance(canvas.view, Compass):
        # A ring has little room for colour, so the predictions get the whole scale.
        scale = _scale(_draw_curve(canvas, model, points, values, has_dots), 0)
    elif has_dots:
        _draw_dots(canvas, points, values, scale)
    if has_field:

        def evaluate(at: Floats) -> tuple[Integers, Floats]:
            return np.zeros(len(at), np.int64), np.asarray(scale(model.values_at(at)))

        shades = canvas.survey(canvas.pixels(resolution), evaluate, _TOLERANCE, subject)[1]
        canvas.paint(shades, cmap=_COLOURS, vmin=0, vmax=1)
    key = f"Predicted {shorten(name)}" if has_field else shorten(name)
    ends = "neither" if isinstance(canvas.view, Compass) else "both"
    # Values may have many digits, and a key under a map is short.
    ticks = {"ticks": MaxNLocator(3, min_n_ticks=3), "format": "{x:,.10g}"}
    canvas.colour_bar(ScalarMappable(scale, _COLOURS), key, extend=ends, **ticks)
    return canvas.ax


def _scale(values: Floats, share_off: float = _SHARE_OFF_THE_SCALE) -> Normalize:
    low, high = np.quantile(values, [share_off, 1 - share_off])
    if low == high:
        low, high = values.min(), values.max()
    margin = 0 if high - low > 1e-9 * abs(high) else abs(high) / 100 or 1
    return Normalize(low - margin, high + margin)


def _draw_dots(canvas: Canvas, points: Floats, values: Floats, scale: Normalize) -> None:
    area = float(np.clip(400 / np.sqrt(len(points)) - 3, 3, 20))
    style: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.08 * area**0.5, "s": area}
    x, y = canvas.view.project(points).T
    canvas.ax.scatter(x, y, c=values, cmap=_COLOURS, norm=scale, zorder=Order.POINTS, **style)
    canvas.key({"Rows, by own value": _dot_key()})


def _dot_key() -> Line2D:
    return Line2D([], [], color="0.5", marker="o", markersize=3, linestyle="")


def _draw_curve(
    canvas: Canvas, model: DirectionalRegressor, points: Floats, values: Floats, has_dots: bool
) -> Floats:
    """Draw a polar chart inside the ring, and return the predictions all round it."""
    turn = from_angles(np.linspace(0, 360, 721))
    predicted = model.values_at(turn)
    ends = np.append(np.quantile(values, [0.05, 0.95]) if has_dots else [], predicted)
    scale = _scale(ends, 0)

    def placed(at: Floats, heights: Any) -> Floats:
        radii = _HUB + (TRACKS[0] - _HUB) * np.asarray(scale(heights))
        return np.asarray(radii[:, None] * canvas.view.project(at)).T

    for level in np.asarray(scale.inverse([0.0, 0.5, 1.0])):
        ring = placed(turn, np.full(len(turn), level))
        canvas.ax.plot(*ring, color="0.8", linewidth=0.5, zorder=Order.GRID)
        text = f"{float(f'{level:.3g}'):,.12g}"
        x, y = ring[:, 45]
        canvas.ax.text(x, y, text, size=SMALL, color=INK, va="top", ha="right", zorder=Order.NAME)
    keys = {"Prediction": canvas.ax.plot(*placed(turn, predicted), c=INK, zorder=Order.CURVE)[0]}
    if has_dots:
        inside = (values >= ends.min()) & (values <= ends.max())
        x, y = placed(points[inside], values[inside])
        canvas.ax.scatter(x, y, s=3, c="0.5", alpha=0.4, linewidths=0, zorder=Order.POINTS)
        keys["Rows in this range"] = _dot_key()
    canvas.key(dict(keys))
    return predicted
