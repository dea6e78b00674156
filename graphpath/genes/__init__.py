"""Genes' names and their places in the genome."""
