"""The error for a user's mistake, and the wording that its messages share."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice

_NO_MEMORY = re.compile("out of memory|allocate memory|bad_alloc")


class InputError(ValueError):
    """A mistake that the user can mend. The message names the file, the place and the mend."""


class GraphPathWarning(UserWarning):
    """Something about the data that may make a result mean less than it seems to."""


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch reports a failed allocation, on any device, as a RuntimeError."""
    is_torch = isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    return is_torch or isinstance(error, MemoryError)


def examples(values: Iterable[object], count: int = 3) -> str:
    """The first few values, quoted, for a message."""
    shown = [repr(str(value)) for value in islice(values, count + 1)]
    return ", ".join(shown[:count]) + (", ..." if len(shown) > count else "")


def counted(items: Collection[object]) -> str:
    """How many there are, with the first few."""
    return f"{len(items):,} ({examples(items)})"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the known ones."""
    known = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {examples(known, 20)}."
