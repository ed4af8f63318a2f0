"""Colours, sizes and text, shared by every picture."""

import contextlib
from enum import IntEnum
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager, patheffects
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ft2font import FT2Font

from spherelearn.runtime.arrays import Floats, Integers

INK, FRAME = "#222222", "#333333"
SMALL, MEDIUM = 8, 9

# Okabe and Ito's colours, and some of Paul Tol's. The first differ in hue, so they survive fading.
_COLOURS = "#0072B2 #D55E00 #009E73 #E6C300 #CC79A7 #332288 #777777 #56B4E9 #882255 #999933"
PALETTE: Floats = to_rgba_array(_COLOURS.split())[:, :3]
GREY = 6  # Its number in the palette.
MARKERS = "os^DvP<X>p"
# For text over a picture. Snapping to pixels would thicken letters made of straight strokes.
HALO: list[patheffects.AbstractPathEffect] = [
    patheffects.Stroke(linewidth=1.8, foreground="white", snap=False),
    patheffects.Stroke(linewidth=0, snap=False),
]


class Order(IntEnum):
    """What is drawn over what, whatever the order of the calls."""

    FIELD = 1
    VEIL = 2
    GRID = 3
    BORDER = 4
    COAST = 5
    POINTS = 6
    CURVE = 7
    FRAME = 8
    MEAN = 9
    NAME = 10


def share_colours(count: int, neighbours: Integers) -> Integers:
    """A palette number for each class, such that the pairs in `neighbours` differ if possible."""
    if count <= len(PALETTE):
        return np.arange(count)
    pairs = np.concatenate([neighbours, neighbours[:, ::-1]])
    pairs = pairs[np.argsort(pairs[:, 0])]
    adjacent = np.split(pairs[:, 1], np.searchsorted(pairs[:, 0], np.arange(1, count)))
    numbers, used = np.full(count, len(PALETTE)), np.zeros(len(PALETTE))
    for label in sorted(range(count), key=lambda label: -len(adjacent[label])):
        clashes = np.bincount(numbers[adjacent[label]], minlength=len(PALETTE) + 1)[:-1]
        numbers[label] = (clashes + used / (count + 1)).argmin()
        used[numbers[label]] += 1
    return numbers


def literal(text: str) -> dict[str, Any]:
    """Text properties that print `text` as typed, with installed fonts for other scripts."""
    families = list(mpl.rcParams["font.family"])
    if not text.isascii():
        usual = font_manager.findfont(font_manager.FontProperties())
        missing = {ord(letter) for letter in text if letter.isprintable()} - _characters(usual)
        for path in _installed_fonts() if missing else ():
            if missing & _characters(path):
                missing -= _characters(path)
                families.append(_register(path))
            if not missing:
                break
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _installed_fonts() -> list[str]:
    """Matplotlib's own list misses fonts installed after its first run. Plain faces come first."""
    return sorted(font_manager.findSystemFonts(), key=lambda path: ("Regular" not in path, path))


@cache
def _characters(path: str) -> frozenset[int]:
    with contextlib.suppress(OSError, RuntimeError):
        font = FT2Font(path)
        if font.scalable:
            return frozenset(font.get_charmap())
    return frozenset()


@cache
def _register(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return FT2Font(path).family_name


def shorten(label: object, length: int = 40) -> str:
    """A label as text, cut in the middle if it would crowd out the picture."""
    text = str(label)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def tidy(ax: Axes, xlabel: str, ylabel: str, *, boxed: bool = False) -> None:
    """Give ordinary axes their labels, in the sizes that the maps use."""
    ax.set_xlabel(xlabel, fontsize=MEDIUM, color=INK)
    ax.set_ylabel(ylabel, fontsize=MEDIUM, color=INK)
    ax.tick_params(which="both", labelsize=SMALL, color=FRAME, labelcolor=INK)
    ax.spines[:].set(color=FRAME, linewidth=0.8, zorder=Order.FRAME)
    ax.spines[["top", "right"]].set_visible(boxed)
