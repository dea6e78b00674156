"""Keeping freed memory for the next array, where glibc would hand it back to the system."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_BYTES_KEPT = 2**28


def reuse_freed_memory() -> None:
    """Fresh pages take a tenth of a fit. This lasts, so it is only for processes of our own."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if mallopt(_MMAP_THRESHOLD, _BYTES_KEPT):
            mallopt(_TRIM_THRESHOLD, _BYTES_KEPT)
