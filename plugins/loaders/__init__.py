"""Omics and cohort loaders."""
