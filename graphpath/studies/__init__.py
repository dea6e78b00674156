"""Experiments made of several runs: ablation, external validation, and the paper's tables."""

from graphpath.studies.ablation import ablate
from graphpath.studies.reproduction import reproduce
from graphpath.studies.validation import validate

__all__ = ["ablate", "reproduce", "validate"]
