"""Mixtures of distributions: one EM, and the search for the number of sets."""

# What tables and pictures call the rows that fit no set.
UNASSIGNED = "unassigned"
