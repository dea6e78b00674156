"""Pathway sources."""
