"""Wording that the account of a run shares."""

from collections.abc import Collection

from graphpath.errors import examples


def counted(items: Collection[object]) -> str:
    """How many there are, with the first few."""
    return f"{len(items):,} ({examples(items)})"
