"""Every threshold by which rows are judged to be one observation."""

# A row may have been entered or measured this often. More rows together are a real cluster.
MOST_COPIES = 4
# A pattern in fewer rows or locations than this may be an accident.
FEWEST = 10
# A compass has fewer points than this, and any pattern of classes round it may be real.
MANY_NODES = 40
# The share of rows that may stray from a pattern, and of a step by which they may miss a node.
NEGLIGIBLE = 0.05
# Standard errors by which a sign of dependence must exceed chance.
SIGNIFICANT = 2.5
# One distance is short beside another if it is less than this much of it.
SHORT = 0.25
# A clear majority, as of the fixes of a track that are nearer to the next fix than to a later one.
MAJORITY = 0.65
# The share of close rows in sets larger than copies make, beyond which all the sets are real.
IN_LARGE_SETS = 0.3
