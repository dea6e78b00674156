"""Making a fit independent of what its process did before."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from threadpoolctl import threadpool_limits


@contextmanager
def seeded(seed: int, threads: int | None = None) -> Iterator[None]:
    """Seed the global generators and limit the threads, and restore both afterwards."""
    before = random.getstate(), np.random.get_state(), torch.get_num_threads()
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), threadpool_limits(threads):
        torch.set_num_threads(threads or before[2])
        torch.manual_seed(seed)
        np.random.seed(seed % 2**32)
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])
            torch.set_num_threads(before[2])
