"""What the tests mean, in plain words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spherelearn.inference.distribution_test import DistributionTest
    from spherelearn.inference.goodness_of_fit import GoodnessOfFit
    from spherelearn.inference.mean_test import MeanTest
    from spherelearn.inference.uniformity_test import UniformityTest

LEVEL = 0.05
_DEPARTURES = {
    "tails": "the rows thin out from the mean in another way, as with outliers or several sets",
    "skew": "the rows are lopsided about their mean",
    "elongation": "the rows are stretched in one direction",
    "lobes": "the rows fall into lobes",
}
FISHER_KEY = "R is the length of the resultant, and k is Fisher's precision, (n - 1) / (n - R)."


def format_pvalue(pvalue: float) -> str:
    """Two significant figures. No reference distribution here is to be trusted far in its tail."""
    return "< 0.0001" if pvalue < 1e-4 else f"{pvalue:.2g}"


def quote_pvalue(pvalue: float) -> str:
    """``p = 0.03`` or ``p < 0.0001``."""
    return f"p = {format_pvalue(pvalue)}".replace("= <", "<")


def explain_uniformity(result: "UniformityTest") -> str:
    """A sentence on whether the rows could be uniform."""
    if result.pvalue <= LEVEL:
        return f"The rows are not uniform ({quote_pvalue(result.pvalue)})."
    return f"The rows could be uniform ({quote_pvalue(result.pvalue)}), so a mean may say little."


def family_name(result: "GoodnessOfFit") -> str:
    """The family as prose names it."""
    if result.family == "fisher" and result.distribution.dimension == 2:
        return "von Mises"
    return "ESAG" if result.family == "esag" else result.family[0].upper() + result.family[1:]


def explain_fit(result: "GoodnessOfFit") -> str:
    """A sentence on whether a family fits, and if not, why."""
    family, pvalue = f"{family_name(result)} family", quote_pvalue(result.pvalue)
    if result.pvalue > LEVEL:
        return f"There is no evidence against the {family} ({pvalue})."
    return f"The {family} does not fit ({pvalue}): {_DEPARTURES[result.departure]}."


def explain(mean_result: "MeanTest", distribution_result: "DistributionTest") -> str:
    """One or two sentences on how the groups differ, at the 5% level."""
    differs, overall = distribution_result.pvalue <= LEVEL, quote_pvalue(distribution_result.pvalue)
    if mean_result.pvalue is None:
        finding = "The groups differ" if differs else "There is no evidence that the groups differ"
        return f"{finding} ({overall}). {_tested_pairs(mean_result)}"
    means = quote_pvalue(mean_result.pvalue)
    up_to = "" if len(mean_result.pairwise) == 1 else "up to "
    gap = f"{up_to}{mean_result.angle:.3g} degrees"
    if mean_result.pvalue <= LEVEL:
        finding = f"The groups have different means, {gap} apart ({means})."
        if differs:
            return finding
        return f"{finding} The broader test of any difference does not confirm it ({overall})."
    if differs:
        return (
            f"The groups differ ({overall}), probably in spread or shape: chance could account "
            f"for the gap of {gap} between their means ({means})."
        )
    return (
        f"There is no evidence that the groups differ, in their means ({means}) or otherwise "
        f"({overall}). That does not show that they are the same."
    )


def _tested_pairs(mean_result: "MeanTest") -> str:
    """What the pairs show, when some group keeps the overall test from being made."""
    pvalues = mean_result.pairwise["adjusted_pvalue"].dropna()
    if pvalues.empty:
        return "Their means could not be tested."
    return (
        f"Means could be compared in only {len(pvalues)} of the {len(mean_result.pairwise)} pairs, "
        f"and differ in {(pvalues <= LEVEL).sum() or 'none'}."
    )
