"""Axes with a view on them, and what their layers share: colours, the legend and class names."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from spherelearn.mixtures import UNASSIGNED
from spherelearn.plot.figures import MAP_SIZE, given_or_new
from spherelearn.plot.raster import Evaluate, Pixels, survey
from spherelearn.plot.style import (
    GREY,
    HALO,
    INK,
    PALETTE,
    SMALL,
    Order,
    literal,
    share_colours,
    shorten,
)
from spherelearn.plot.views import Subject, choose_view
from spherelearn.plot.views.base import View
from spherelearn.runtime.arrays import Floats, Integers

MAX_RESOLUTION = 6000
_DEFAULT_PIXELS = 1440 * 720
_WIDE = 1.5
_LETTERS_IN_A_LINE = 100


class Canvas(Artist):
    """The state of one picture. It lives among the axes' artists, so clearing them removes it."""

    def __init__(self, ax: Axes, view: View) -> None:
        super().__init__()
        self.ax, self.view = ax, view
        self.has_names = False
        self._styles: dict[str, int] = {}
        self._class_keys: dict[str, Artist] = {}
        self._other_keys: dict[str, Artist] = {}
        self.set_in_layout(False)
        ax.add_artist(self)
        view.decorate(ax)
        left, right, bottom, top = view.limits
        ax.set_xlim(left - view.margin, right + view.margin)
        ax.set_ylim(bottom - view.margin, top + view.margin)
        ax.set_aspect("equal")

    @classmethod
    def on(
        cls,
        ax: Axes | None,
        subject: Subject,
        view: str = "auto",
        centre: Any = None,
        *,
        painted: bool = False,
    ) -> "Canvas":
        """The canvas already on `ax`, or else a new one that suits `subject`."""
        for artist in () if ax is None else ax.artists:
            if isinstance(artist, cls):
                if view != "auto" or centre is not None:
                    raise ValueError("These axes already have a view. Use new axes for another.")
                if artist.view.dimension != subject.points.shape[1]:
                    raise ValueError("These axes show data of another dimension. Use new axes.")
                return artist
        chosen = choose_view(subject, view, centre, painted=painted)
        return cls(given_or_new(ax, MAP_SIZE), chosen)

    def raster_shape(self, resolution: int | None) -> tuple[int, int]:
        """Rows and columns of a raster with `resolution` pixels along its longer side."""
        aspect = self.view.aspect
        stretch = max(aspect, 1 / aspect)
        if resolution is None:
            resolution = min(round((_DEFAULT_PIXELS * stretch) ** 0.5), 1440)
        if not 16 <= resolution <= MAX_RESOLUTION:
            raise ValueError(f"resolution must be from 16 to {MAX_RESOLUTION}, not {resolution}.")
        shorter = round(resolution / stretch)
        return (shorter, resolution) if aspect > 1 else (resolution, shorter)

    def pixels(self, resolution: int | None) -> Pixels:
        """The directions under a raster. The default has about a million pixels."""
        rows, columns = self.raster_shape(resolution)
        left, right, bottom, top = self.view.limits
        x = np.linspace(left, right, 2 * columns + 1)[1::2]
        y = np.linspace(bottom, top, 2 * rows + 1)[1::2]
        return Pixels(x, y, *self.view.unproject(x[None, :], y[:, None]))

    def survey(self, pixels: Pixels, evaluate: Evaluate, tolerance: float, rows: Subject) -> Floats:
        """`raster.survey` for a model, whose finest features lie around its `rows`."""
        if self.view.dimension == 2:  # A row's mark on a dial is a whole spoke of the ring.
            layers = evaluate(pixels.points)
            return np.array([pixels.image(np.asarray(part, float), np.nan) for part in layers])
        points = np.vstack([rows.points, -rows.points]) if rows.axial else rows.points
        return survey(pixels, evaluate, tolerance, self.view.project(points))

    def paint(self, image: Any, order: Order = Order.FIELD, **style: Any) -> Any:
        """Show an image that covers the view."""
        style = {"interpolation": "nearest"} | style
        return self.ax.imshow(image, origin="lower", extent=self.view.limits, zorder=order, **style)

    def draw_curves(self, curves: list[Floats], **style: Any) -> None:
        """Draw curves on the sphere, broken where they are on the upper hemisphere of a net."""
        for behind in (False, True):
            line = self.view.trace(curves, behind)
            if np.isfinite(line).any():
                self.ax.plot(*line.T, linestyle=(0, (3, 1.5)) if behind else "-", **style)

    def styles(self, classes: Collection[Any], neighbours: Callable[[], Integers]) -> Integers:
        """Each class's number in the palette, which it keeps in every later layer."""
        names = [str(label) for label in classes]
        if not self._styles and len(names) > len(PALETTE):
            numbers = share_colours(len(names), neighbours()).tolist()
            self._styles = dict(zip(names, numbers, strict=True))
        if UNASSIGNED in names:
            self._styles[UNASSIGNED] = GREY
        for name in names:
            if name not in self._styles:
                free = (k for k in range(len(PALETTE)) if k not in self._styles.values())
                self._styles[name] = next(free, len(self._styles) % len(PALETTE))
        return np.array([self._styles[name] for name in names])

    def key_classes(self, classes: Collection[Any], handles: Sequence[Artist], over: bool) -> None:
        """Put classes in the legend, `over` any keys they have, unless colours are shared."""
        if len(classes) <= len(PALETTE):
            keys = dict(zip(map(str, classes), handles, strict=True))
            self._class_keys |= keys if over else keys | self._class_keys
            self._draw_legend()

    def key(self, keys: dict[str, Artist]) -> None:
        """Add entries to the legend, after the classes."""
        self._other_keys |= keys
        self._draw_legend()

    def _draw_legend(self) -> None:
        classes, others = [*self._class_keys.items()], [*self._other_keys.items()]
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1.02, 0.5)}
        if self.view.aspect > _WIDE:
            letters = sum(len(shorten(name)) + 7 for name, _ in classes + others)
            rows = 1 if letters <= _LETTERS_IN_A_LINE else max(3, letters // 70)
            for keys in (classes, others):  # Blanks keep the two kinds in separate columns.
                keys += [("", Patch(visible=False))] * (-len(keys) % rows)
            place = {
                "loc": "upper center",
                "bbox_to_anchor": (0.5, 0),
                "borderaxespad": 3.8 if self.ax.get_xlabel() else 2.0,
                "ncols": len(classes + others) // rows,
            }
        entries = classes + others
        # Matplotlib would read dollar signs as mathematics, and drop names that start with _.
        legend = self.ax.legend(
            [handle for _, handle in entries],
            ["name"] * len(entries),
            frameon=False,
            fontsize=SMALL,
            handlelength=1.6,
            **place,
        )
        for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=shorten(name), color=INK, **literal(name))

    def colour_bar(self, image: Any, label: str, **style: Any) -> None:
        """Explain an image's colours, on the side that the legend leaves free."""
        figure: Any = self.ax.figure
        side = "right" if self.view.aspect > _WIDE else "bottom"
        bar = figure.colorbar(image, ax=self.ax, location=side, shrink=0.7, aspect=28, **style)
        bar.set_label(label, fontsize=SMALL, color=INK, **literal(label))
        bar.ax.tick_params(labelsize=SMALL)
        bar.outline.set_linewidth(0.5)

    def write_names(self, names: Collection[Any], positions: Floats) -> None:
        """Write names on the picture in turn, leaving out any that would cover an earlier one."""
        self.has_names = True
        left, right, bottom, top = self.view.limits
        size = SMALL if len(names) <= len(PALETTE) else SMALL - 2
        room = np.multiply(self.ax.get_position(original=True).size, self.ax.figure.bbox.size)
        em = (
            size * max((right - left) / room[0], (top - bottom) / room[1]) * self.ax.figure.dpi / 72
        )
        taken = np.empty((0, 3))
        for name, (x, y) in zip(names, positions, strict=True):
            text = shorten(name, 24)
            half = em * (0.36 * len(text) + 0.1)
            covers = (abs(taken[:, 0] - x) < taken[:, 2] + half) & (abs(taken[:, 1] - y) < 1.1 * em)
            if left <= x <= right and bottom <= y <= top and not covers.any():
                taken = np.vstack([taken, (x, y, half)])
                written = self.ax.text(x, y, text, ha="center", va="center", **literal(text))
                written.set(color=INK, size=size, zorder=Order.NAME, in_layout=False)
                written.set_path_effects(HALO)
