"""Which rows count as one observation."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

Independent: TypeAlias = Literal["auto", "rows", "locations"]


@dataclass(frozen=True)
class Independence:
    """What was found of how a sample's rows depend on each other."""

    kind: str
    observations: int
    rows: int


def check_independent(independent: object) -> None:
    """Refuse anything but a known setting."""
    if not isinstance(independent, str) or independent not in get_args(Independent):
        raise ValueError(f'independent must be "auto", "rows" or "locations", not {independent!r}.')
