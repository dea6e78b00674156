"""Splits, metrics, comparisons and controls."""
