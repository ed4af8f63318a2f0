"""A square whose opposite edges are joined, for two angles."""

import numpy as np
from matplotlib.axes import Axes

from spherelearn.geometry.coordinates import from_angles, to_angles
from spherelearn.geometry.directions import Directions
from spherelearn.plot.style import tidy
from spherelearn.plot.views.base import View, draw_grid
from spherelearn.runtime.arrays import Booleans, Floats

_TURN = 2 * np.pi
_TICKS = {360: 6, 180: 6, 24: 8, 12: 6, 7: 7}


class Square(View):
    """The first angle runs across, and the second up. An axis takes only half of its period.

    Two angles in degrees or radians have zero in the middle, as on a Ramachandran plot. If either
    is a time, both start from zero.
    """

    dimension = 4
    limits = (0.0, _TURN, 0.0, _TURN)

    def __init__(self, directions: Directions, names: tuple[str, ...]) -> None:
        self._names = names or ("First angle", "Second angle")
        self._periods = np.array(directions.period) / (1 + np.array(directions.axial))
        are_angles = np.isclose(np.array(directions.period)[:, None], [360, _TURN]).any(axis=1)
        self._cut = -np.pi if are_angles.all() else 0.0

    def project(self, points: Floats) -> Floats:
        return np.asarray((to_angles(points.reshape(-1, 2, 2), _TURN) - self._cut) % _TURN)

    def unproject(self, x: Floats, y: Floats) -> tuple[Booleans, Floats]:
        positions = np.stack(np.broadcast_arrays(x, y), axis=-1)
        points = from_angles(positions + self._cut, _TURN).reshape(-1, 4) / np.sqrt(2)
        return np.ones(positions.shape[:-1], bool), points

    def jumps(self, curve: Floats) -> Booleans:
        return np.asarray((np.abs(np.diff(self.project(curve), axis=0)) > np.pi).any(axis=1))

    def decorate(self, ax: Axes) -> None:
        tidy(ax, *self._names, boxed=True)
        for number, (axis, period) in enumerate(
            zip((ax.xaxis, ax.yaxis), self._periods, strict=True)
        ):
            axis.label.set(parse_math=False)
            ticks = np.linspace(0, _TURN, _TICKS.get(period, 4) + 1)
            values = (ticks + self._cut) * period / _TURN
            axis.set_ticks(ticks, [f"{round(value, 9):.3g}".replace("-", "−") for value in values])
            for tick in ticks[1:-1]:
                draw_grid(ax, np.roll([[tick, 0], [tick, _TURN]], number, axis=1))
