"""Models of a whole table: boosted trees that start from what the directions say."""
