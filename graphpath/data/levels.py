"""Alteration calls as indicators."""

from graphpath.data.cohort import Matrix

#: cBioPortal writes -1.5 for a partial deep deletion.
DEEP_CALL = 1.5


def call_levels(calls: Matrix) -> list[Matrix]:
    """Whether each call is above zero, below it, deeply above and deeply below."""
    return [calls > 0, calls < 0, calls >= DEEP_CALL, calls <= -DEEP_CALL]
