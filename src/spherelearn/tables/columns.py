"""Choosing the columns that hold the directions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product

from spherelearn.tables.cells import listed, quoted
from spherelearn.tables.names import (
    PLAIN,
    TURNS,
    companions,
    is_bearing,
    is_time,
    numbered_runs,
    roles_of,
    squashed,
    stem,
)

# Each way to write a direction with angles, and the convention that it leads to.
FORMS = {
    ("lat", "lon"): "latlon",
    ("ra", "dec"): "radec",
    ("dec", "inc"): "decinc",
    ("trend", "plunge"): "lines",
    ("dip_direction", "dip"): "planes",
    ("strike", "dip"): "planes",
    ("angle",): "angle",
    ("time",): "angle",
}
ROLES = {role for form in FORMS for role in form}
KINDS = {
    "latlon": "latitude and longitude",
    "radec": "right ascension and declination",
    "decinc": "declination and inclination",
    "lines": "trend and plunge",
    "planes": "planes",
    "angle": "one angle",
    "vectors": "vectors",
}
_MOST_OFFERED = 8


@dataclass(frozen=True)
class Selection:
    """The columns of one direction. A vector's components have no `roles`."""

    roles: tuple[str, ...]
    names: tuple[str, ...]
    qualifier: str = field(default=PLAIN, compare=False)

    @property
    def coordinates(self) -> str:
        """The convention that these columns lead to."""
        return FORMS.get(self.roles, "vectors")

    @property
    def as_options(self) -> str:
        """The options that would choose these columns."""
        if not self.roles:
            names = self.names
            return "--vector " + quoted(",".join(names) if names[3:] == () else _span(names))
        pairs = zip(self.roles, self.names, strict=True)
        return " ".join(f"{_option(role)} {quoted(name)}" for role, name in pairs)


@dataclass(frozen=True)
class Request:
    """What the user said about a table: the keywords of `read_table`.

    `named` maps roles to columns. `others` are the label, weight and group columns.
    `remembered` are the columns that a model was fitted on.
    """

    named: Mapping[str, str] = field(default_factory=dict)
    vector: str | Sequence[str] | None = None
    quadrant: str | None = None
    coordinates: str | None = None
    unit: str | None = None
    period: float | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    remembered: Selection | None = None

    def __post_init__(self) -> None:
        if self.coordinates not in (None, *KINDS):
            raise ValueError(f"--coordinates takes {', '.join(KINDS)}; not {self.coordinates}.")
        if self.unit not in (None, *TURNS):
            raise ValueError(f"--unit takes {', '.join(TURNS)}; not {self.unit}.")
        if self.period is not None and not 0 < self.period < float("inf"):
            raise ValueError(f"--period must be a positive number, not {self.period:g}.")
        if self.unit and self.period:
            raise ValueError("Give --unit or --period, not both.")
        if self.named and (self.vector or not self.forms):
            given = [*self.named, *(key for key in ("vector", "coordinates") if getattr(self, key))]
            raise ValueError(f"{' and '.join(map(_option, given))} do not go together.")

    @property
    def forms(self) -> list[tuple[str, ...]]:
        """The forms that agree with what was asked."""
        return [
            form
            for form, kind in FORMS.items()
            if set(self.named) <= set(form) and self.coordinates in (None, kind)
        ]


def _option(role: str) -> str:
    return "--" + role.replace("_", "-")


def _span(names: Sequence[str]) -> str:
    return f"{names[0]}:{names[-1]}"


def _matching(wanted: str, names: Sequence[str]) -> list[str]:
    if wanted.strip() in names:
        return [wanted.strip()]
    for simplify in (squashed, stem):
        target = simplify(wanted)
        if target and (found := [name for name in names if simplify(name) == target]):
            return found
    return []


def find_column(wanted: str, names: Sequence[str]) -> str:
    """The column with this name, in any case or spacing, or else with this number (from 1)."""
    found = _matching(wanted, names)
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"{quoted(wanted)} may be any of {listed(found)}. Give the exact name.")
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise ValueError(f"There is no column {quoted(wanted)}. The columns are {listed(names)}.")


def _vector(wanted: str | Sequence[str], names: Sequence[str]) -> Selection:
    if isinstance(wanted, str) and ":" in wanted and wanted not in names:
        first, last = (names.index(find_column(end, names)) for end in wanted.split(":", 1))
        if first >= last:
            raise ValueError(f"In --vector {wanted}, the first column must come before the last.")
        return Selection((), tuple(names[first : last + 1]))
    parts = wanted.split(",") if isinstance(wanted, str) else wanted
    return Selection((), tuple(find_column(str(part), names) for part in parts))


def _by_role(names: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        for role, qualifier in sorted(roles_of(name)):
            found[role][qualifier].append(name)
    return found


def _sets(roles: tuple[str, ...], by_role: Mapping[str, dict[str, list[str]]]) -> list[Selection]:
    """Every way to fill the roles with columns that share a qualifier."""
    return [
        Selection(roles if roles in FORMS else (), members, qualifier)
        for qualifier in list(by_role[roles[0]])
        for members in islice(product(*(by_role[role][qualifier] for role in roles)), _MOST_OFFERED)
        if len(set(members)) == len(roles)
    ]


def _named(names: Sequence[str], request: Request) -> list[Selection]:
    """The columns that the user named, with any partner that was left to be found."""
    given = {role: find_column(name, names) for role, name in request.named.items()}
    by_role = _by_role([name for name in names if name not in given.values()])
    qualifiers = [found for name in given.values() for _, found in sorted(roles_of(name))]

    def columns(role: str) -> list[str]:
        if role in given:
            return [given[role]]
        return next(filter(None, (by_role[role][found] for found in (*qualifiers, PLAIN))), [])

    return [
        Selection(form, members)
        for form in request.forms
        for members in product(*map(columns, form))
    ]


def _by_convention(pairs: list[Selection], names: Sequence[str]) -> list[Selection]:
    """Drop pairs that restate another, or that a well-known format ranks lower."""
    dips = {pair.names[1] for pair in pairs if pair.roles == ("strike", "dip")}
    restated = {pair.names[1] for pair in pairs if pair.roles == ("dip_direction", "dip")}
    parts = {part for pair in pairs for part in companions(pair.names[0], pair.roles[0], names)}
    has_planes = bool(dips or restated)
    is_movebank = any(pair.qualifier == "location|" for pair in pairs)
    return [
        pair
        for pair in pairs
        if pair.names[0] not in parts
        and not (pair.roles == ("strike", "dip") and pair.names[1] in restated)
        and not (has_planes and pair.coordinates == "lines" and pair.qualifier == "pole|")
        and not (is_movebank and pair.qualifier.startswith("argos"))
    ]


def candidates(names: Sequence[str], request: Request) -> list[list[Selection]]:
    """The directions that these names may hold, in ranks: pairs, vectors, a bearing, a time."""
    if request.vector:
        return [[_vector(request.vector, names)]]
    if request.named:
        return list(filter(None, [_named(names, request)]))
    if request.remembered and request.coordinates is None:
        again = [_matching(name, names) for name in request.remembered.names]
        if all(len(found) == 1 for found in again):
            return [[replace(request.remembered, names=tuple(found[0] for found in again))]]
    reserved = {found for other in request.others for found in _matching(other, names)}
    free = [name for name in names if name not in reserved]
    by_role = _by_role(free)
    ranks = [
        [pair for form in FORMS if len(form) == 2 for pair in _sets(form, by_role)],
        _sets(("x", "y", "z"), by_role)
        + [Selection((), run) for run in numbered_runs(free)]
        + [Selection((), (name,)) for name in free if stem(name) in ("embedding", "embeddings")],
        [Selection(("angle",), (name,)) for name in free if is_bearing(name)],
        [Selection(("time",), (name,)) for name in free if is_time(name)],
    ]
    wanted = request.coordinates or (request.remembered and request.remembered.coordinates)
    of_kind = [[found for found in rank if found.coordinates == wanted] for rank in ranks]
    if request.coordinates or any(of_kind):
        ranks = of_kind
    elif any(by_role[half][PLAIN] for half in ("lat", "lon", "dip", "plunge", "inc")):
        ranks = ranks[:1]  # With half of a pair in sight, anything less than a pair is a guess.
    ranks[0] = _by_convention(list(dict.fromkeys(ranks[0])), names)
    return [rank for rank in ranks if rank]


def _by_position(names: Sequence[str], request: Request) -> Selection | None:
    """Without a header, the kind of coordinates says that they come first."""
    reserved = {find_column(other, names) for other in request.others}
    free = tuple(name for name in names if name not in reserved)
    if request.coordinates == "vectors":
        return Selection((), free)
    # Planes may start with the strike or the dip direction.
    if request.coordinates in (None, "planes") or len(free) < len(request.forms[0]):
        return None
    return Selection(request.forms[0], free[: len(request.forms[0])])


def _nothing_found(names: Sequence[str], request: Request, has_header: bool) -> ValueError:
    if request.named:
        partners = {role for form in request.forms for role in form} - set(request.named)
        given = " ".join(map(_option, request.named))
        return ValueError(f"{given} needs {' or '.join(map(_option, sorted(partners)))} as well.")
    if not has_header:
        return ValueError(
            f"The table has {len(names)} column(s) and no header. Say which hold the direction, "
            "by number, as in --lat 1 --lon 2, --dec 1 --inc 2 or --angle 1."
        )
    return ValueError(
        f"Found no columns of {KINDS.get(request.coordinates or '', 'directions')} among "
        f"{listed(names)}. Name them, as in --lat COLUMN --lon COLUMN or --angle COLUMN."
    )


def choose_columns(
    names: Sequence[str], request: Request, preferred: tuple[str, ...], has_header: bool
) -> tuple[Selection, list[Selection]]:
    """The columns to read, and the others that could have been. Asks rather than guesses."""
    ranks = candidates(names, request)
    if not ranks:
        placed = None if has_header or request.named else _by_position(names, request)
        if placed is None:
            raise _nothing_found(names, request, has_header)
        return placed, []
    best = [found for found in ranks[0] if found.names == preferred] or ranks[0]
    if len(best) > 1:
        choices = "; or ".join(found.as_options for found in best[:_MOST_OFFERED])
        raise ValueError(f"The table holds several directions. Choose one with {choices}.")
    if len(set(best[0].names)) < len(best[0].names):
        raise ValueError(f"One column is named twice in {best[0].as_options}.")
    taken = set(best[0].names)
    others = [found for rank in ranks for found in rank if not taken & set(found.names)]
    return best[0], [found for found in others if found.roles != ("time",)][:_MOST_OFFERED]
