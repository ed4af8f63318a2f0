"""Estimators. Each supplies one log-score; `base` derives the rest."""
