"""Large outputs that reuse their memory.

The C allocator returns large blocks to the system, and faulting them in again on every step would
take longer than the kernel does.
"""

import math
import threading
import weakref
from collections import deque

import numpy as np
import torch
from torch import Tensor

_SMALLEST_BYTES, _LARGEST_SCRATCH_BYTES, _LARGEST_BYTES = 2**17, 2**24, 2**27
_ALIGNMENT = 64
_idle: deque[np.ndarray] = deque(maxlen=8)
_own = threading.local()


def empty(like: Tensor, *shape: int) -> Tensor:
    """An uninitialised tensor, aligned to a cache line, with the type and device of ``like``."""
    size = math.prod(shape) * like.element_size()
    if not like.is_cpu or size < _SMALLEST_BYTES:
        return like.new_empty(shape)
    block = _take(size)
    lease = block[:size].view(f"f{like.element_size()}").reshape(shape)
    if size <= _LARGEST_BYTES:
        # The tensor's storage holds the lease, so this fires when no view of it is left.
        weakref.finalize(lease, _idle.append, block)
    return torch.from_numpy(lease)


def scratch(like: Tensor, role: str, *shape: int) -> Tensor:
    """Like `empty`, but quicker, and only good until this thread asks for that ``role`` again."""
    kept: Tensor | None = getattr(_own, role, None)
    if kept is not None and like.is_cpu and (kept.shape, kept.dtype) == (shape, like.dtype):
        return kept
    fresh = empty(like, *shape)
    setattr(_own, role, fresh if like.is_cpu and fresh.nbytes <= _LARGEST_SCRATCH_BYTES else None)
    return fresh


def _take(size: int) -> np.ndarray:
    for _ in range(len(_idle)):
        try:
            block = _idle.pop()  # atomic, so two threads never get one block
        except IndexError:
            break
        if size <= len(block) <= 2 * size:
            return block
        _idle.appendleft(block)
    block = np.empty(size + _ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % _ALIGNMENT :][:size]
