"""Large outputs that reuse their memory.

The C allocator returns large blocks to the system, and faulting them in again on every step would
take longer than the kernel does.
"""

import math
import weakref
from collections import deque

import numpy as np
import torch
from torch import Tensor

_SMALLEST_BYTES, _LARGEST_BYTES = 2**17, 2**27
_ALIGNMENT = 64
_idle: deque[np.ndarray] = deque(maxlen=8)


def empty(like: Tensor, *shape: int) -> Tensor:
    """An uninitialised tensor, aligned to a cache line, with the type and device of ``like``."""
    size = math.prod(shape) * like.element_size()
    if not like.is_cpu or size < _SMALLEST_BYTES:
        return like.new_empty(shape)
    block = _take(size + _ALIGNMENT)
    start = -block.ctypes.data % _ALIGNMENT
    lease = block[start : start + size].view(f"f{like.element_size()}").reshape(shape)
    if size <= _LARGEST_BYTES:
        # The tensor's storage holds the lease, so this fires when no view of it is left.
        weakref.finalize(lease, _idle.append, block)
    return torch.from_numpy(lease)


def _take(size: int) -> np.ndarray:
    for _ in range(len(_idle)):
        try:
            block = _idle.pop()  # atomic, so two threads never get one block
        except IndexError:
            break
        if size <= len(block) <= 2 * size:
            return block
        _idle.appendleft(block)
    return np.empty(size, np.uint8)
