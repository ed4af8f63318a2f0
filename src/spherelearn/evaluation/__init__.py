"""Model comparison and the forecast study."""
