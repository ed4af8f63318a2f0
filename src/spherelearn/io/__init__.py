"""Model files, predictions and exports."""
