"""How many fits this machine can run side by side."""

import os
from pathlib import Path

import joblib
import numpy as np
import psutil

from graphpath.experiment.config import DEFAULT_REPEATS, RunConfig
from graphpath.experiment.plan import Plan

#: A process with its libraries, and what a fit holds for each byte of its cohort and each
#: gene of a pathway.
_BYTES_TO_START = 600 * 2**20
_BYTES_PER_COHORT_BYTE = 8
_BYTES_PER_MEMBER = 500
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def share_cores(jobs: int | None, tasks: int) -> tuple[int, int]:
    """Processes, and threads for each, within the CPU affinity and any container limit."""
    cores = joblib.cpu_count()
    processes = max(1, min(jobs or cores, cores, tasks))
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limit = int(asked) if asked.isdigit() else cores
    return processes, max(1, min(cores // processes, limit))


def workers_to_expect(config: RunConfig) -> tuple[int, int]:
    """Those worth starting before the inputs are loaded, and threads for each."""
    if config.scheduler or config.holdout or config.splits or config.device != "cpu":
        return 0, 1
    processes, threads = share_cores(config.jobs, config.repeats or DEFAULT_REPEATS)
    # Most of the memory is left for loading.
    return min(processes - 1, available_memory() // (4 * _BYTES_TO_START)), threads


def jobs_that_fit(plan: Plan) -> int:
    """As many processes as the memory holds. A card gets one, since each opens a context on it."""
    if plan.config.device != "cpu":
        return 1
    matrices = [layer.values for layer in plan.dataset.cohort.layers.values()]
    size = sum(m.nbytes if isinstance(m, np.ndarray) else 2 * m.data.nbytes for m in matrices)
    needed = _BYTES_PER_COHORT_BYTE * size + _BYTES_PER_MEMBER * len(plan.network.membership)
    return max(1, available_memory() // (_BYTES_TO_START + needed))


def available_memory() -> int:
    """What this process may have, with what it already holds."""
    available = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(available, int(limit)) if limit.isdigit() else available
