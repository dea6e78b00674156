"""Living within ``ulimit -v``, which counts what libraries reserve and not only what they use."""

import os
import sys

from graphpath.errors import InputError

#: With less, OpenBLAS may hang or end the process as it loads, which no handler can catch.
_MB_TO_START, _MB_PER_THREAD = 1400, 300


def limit_in_mb() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit // 2**20


def too_little(limit: int) -> str:
    return (
        f"There is not enough memory: 'ulimit -v' allows {limit:,} MB of address space, of which "
        f"the libraries alone take {_MB_TO_START:,} MB or more. Raise that limit, and repeat the "
        "command: finished work is kept."
    )


def fit_within_limit() -> None:
    """Call this before NumPy is imported."""
    if (limit := limit_in_mb()) is None:
        return
    if limit < _MB_TO_START:
        raise InputError(too_little(limit))
    if (threads := 1 + (limit - _MB_TO_START) // _MB_PER_THREAD) < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    # Arrow's own allocator would reserve a gigabyte.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
