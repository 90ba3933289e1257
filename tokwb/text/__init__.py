"""The text model: rules, normalising, word boundaries, patterns, notation and counts."""
