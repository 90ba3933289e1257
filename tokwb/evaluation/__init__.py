"""Measuring tokenizers on held-out text. docs/metrics.md defines every figure."""
