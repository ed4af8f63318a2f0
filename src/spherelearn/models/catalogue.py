"""Every model, by name. Classes are named here, not imported, so that ``--help`` can read this."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal


@dataclass(frozen=True)
class Entry:
    """One row of the catalogue.

    Attributes
    ----------
    name : str
        What ``--model`` and `fit_model` call it.
    description : str
        It completes a sentence that begins with the name.
    estimator : str
        The public name of its class.
    distribution : str, optional
        The public name of its family of distributions. `Discriminant` then takes `name`.
    suits : "directions", "axes" or "both"
    dimensions : (smallest, largest)
        How many components its vectors may have.
    auto : "always", "if promising" or "never"
        When ``auto`` cross-validates it. A family is promising if it fits the classes better
        than those that are always tried.
    fallback : dict
        Settings to try if the usual form cannot be fitted.
    classifies : bool
        False for a model of rows that have no labels.
    """

    name: str
    description: str
    estimator: str = "Discriminant"
    distribution: str | None = None
    suits: Literal["directions", "axes", "both"] = "both"
    dimensions: tuple[int, float] = (2, math.inf)
    auto: Literal["always", "if promising", "never"] = "never"
    fallback: Mapping[str, Any] = field(default_factory=dict)
    classifies: bool = True

    def why_unsuited(self, dimension: int, axial: bool) -> str | None:
        """The reason not to use this model on such data, if there is one."""
        kind = "axes" if axial else "directions"
        if self.suits not in ("both", kind):
            return f"it is for {self.suits}, and these are {kind}."
        if not self.dimensions[0] <= dimension <= self.dimensions[1]:
            return f"it is not defined for vectors of {dimension} components."
        return None


_ENTRIES = (
    Entry(
        "multiscale",
        "weighs nearby rows at several widths at once, so suits regions of any shape",
        "MultiscaleClassifier",
        auto="always",
    ),
    Entry(
        "kernel",
        "lets nearby rows vote, with one width everywhere",
        "KernelClassifier",
        auto="always",
    ),
    Entry(
        "kent",
        "takes each class as one oval cluster",
        "KentDiscriminant",
        distribution="Kent",
        suits="directions",
        dimensions=(3, 3),
        auto="always",
        fallback={"shape": "separate"},
    ),
    Entry(
        "fisher",
        "takes each class as one round cluster",
        "FisherDiscriminant",
        distribution="VonMisesFisher",
        suits="directions",
        auto="always",
        fallback={"concentration": "shared"},
    ),
    Entry(
        "bingham",
        "takes each class as one cluster or girdle of axes",
        "BinghamDiscriminant",
        distribution="Bingham",
        suits="axes",
        dimensions=(2, 3),
        auto="always",
    ),
    Entry(
        "watson",
        "takes each class as one round cluster or even girdle of axes",
        distribution="Watson",
        suits="axes",
        auto="if promising",
    ),
    Entry(
        "esag",
        "takes each class as one oval cluster, which may be long and thin",
        distribution="ESAG",
        suits="directions",
        dimensions=(3, 3),
        auto="if promising",
    ),
    Entry(
        "cauchy",
        "takes each class as one round cluster with heavy tails",
        distribution="SphericalCauchy",
        suits="directions",
        auto="if promising",
    ),
    Entry(
        "poisson",
        "takes each class as one round cluster with very heavy tails",
        distribution="PoissonKernel",
        suits="directions",
        auto="if promising",
    ),
    Entry(
        "purkayastha",
        "takes each class as one round cluster with a sharp peak",
        distribution="Purkayastha",
        suits="directions",
        auto="if promising",
    ),
    Entry(
        "regressor",
        "averages nearby values at several widths at once, and refines them by kriging",
        "MultiscaleRegressor",
        classifies=False,
    ),
    Entry("table", "adds other columns by boosted trees", "TableClassifier", classifies=False),
    Entry("table regressor", "does so for a number", "TableRegressor", classifies=False),
    Entry("density", "spreads each row into a small hill", "KernelDensity", classifies=False),
    Entry("mixture", "finds sets among rows that have no labels", "Mixture", classifies=False),
)

CATALOGUE = {entry.name: entry for entry in _ENTRIES}
MODELS = tuple(entry.name for entry in _ENTRIES if entry.classifies)
FAMILIES = {entry.name: entry.distribution for entry in _ENTRIES if entry.distribution}
ESTIMATORS = tuple(sorted({entry.estimator for entry in _ENTRIES}))


def public_class(name: str) -> Any:
    """The class that the package exports under this name."""
    return getattr(import_module("spherelearn"), name)
