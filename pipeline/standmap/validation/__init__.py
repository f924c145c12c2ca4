"""Held-out scores: folds and metrics."""
