"""A compass or a clock, for directions on a circle: zero at the top, running clockwise."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from spherelearn.geometry.coordinates import from_angles
from spherelearn.plot.views.base import CIRCLE, View, draw_frame, draw_grid, draw_label
from spherelearn.runtime.arrays import Booleans, Floats

# Radii, from the rim inwards: a ring of decisions, tracks of data, and room for density curves.
RING = 0.9
TRACKS = (0.85, 0.68)
CURVES = 0.63


class Compass(View):
    """A dial of one `period`. Fields are painted on a ring just inside its rim."""

    dimension = 2
    limits = (-1.0, 1.0, -1.0, 1.0)
    margin = 0.14

    def __init__(self, period: float, bearings: bool) -> None:
        self.period, self.bearings = period, bearings

    def project(self, points: Floats) -> Floats:
        return points[:, ::-1].copy()

    def unproject(self, x: Floats, y: Floats) -> tuple[Booleans, Floats]:
        x, y = np.broadcast_arrays(x, y)
        radius = np.hypot(x, y)
        inside = (radius >= RING) & (radius <= 1)
        return inside, np.stack([y[inside], x[inside]], axis=1) / radius[inside, None]

    def decorate(self, ax: Axes) -> None:
        draw_frame(ax, CIRCLE)
        draw_frame(ax, RING * CIRCLE)
        ticks = self._ticks()
        spokes = self.project(from_angles(list(ticks), self.period))
        for name, spoke in zip(ticks.values(), spokes, strict=True):
            draw_grid(ax, np.stack([0 * spoke, spoke]))
            draw_label(ax, name, spoke, spoke)

    def _ticks(self) -> dict[float, str]:
        if self.period == 360 and self.bearings:
            names = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]
            return {45 * i: name for i, name in enumerate(names)}
        if self.period in (180, 360):
            return {i * self.period / 12: f"{i * self.period / 12:g}°" for i in range(12)}
        if self.period == 24:
            return {hour: f"{hour:02}:00" for hour in range(0, 24, 3)}
        if math.isclose(self.period, 2 * math.pi):
            return {i * math.pi / 2: name for i, name in enumerate(["0", "π/2", "π", "3π/2"])}
        values = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(0, self.period)
        return {value: f"{value:g}" for value in values if 0 <= value < 0.97 * self.period}
