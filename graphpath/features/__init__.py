"""A cohort as model inputs, learned from training samples, for every model alike."""

from graphpath.features.duplicates import merge_duplicates
from graphpath.features.inputs import Features, Inputs

__all__ = ["Features", "Inputs", "merge_duplicates"]
