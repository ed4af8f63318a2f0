"""Mixtures of distributions: one EM, and the search for the number of sets."""
