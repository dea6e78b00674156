"""Subtypes found without labels: where patients lie, how many groups, and what marks each."""
