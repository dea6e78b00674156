"""Running tasks on this machine."""

import os
import signal
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pickle import PicklingError

import joblib
from joblib.externals.loky import get_reusable_executor

from graphpath.errors import InputError
from graphpath.experiment.tasks import Plan, TaskKey, run_task


def share_cores(jobs: int | None, tasks: int) -> tuple[int, int]:
    """Processes, and threads for each, within the CPU affinity and any container limit."""
    cores = joblib.cpu_count()
    processes = max(1, min(jobs or cores, cores, tasks))
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limit = int(asked) if asked.isdigit() else cores
    return processes, max(1, min(cores // processes, limit))


def run_locally(
    plan: Plan, keys: Sequence[TaskKey], jobs: int | None
) -> Generator[tuple[TaskKey, bytes], None, None]:
    processes, threads = share_cores(jobs, len(keys))
    if processes == 1:
        yield from (run_task(plan, key, threads) for key in keys)
        return
    with joblib.parallel_config("loky", inner_max_num_threads=threads):
        # Large arrays reach the workers as one shared, copy-on-write memory map.
        parallel = joblib.Parallel(
            processes,
            return_as="generator_unordered",
            batch_size=1,
            mmap_mode="c",
            initializer=_follow_parent,
            initargs=(os.getpid(),),
        )
    try:
        with _ignoring_ctrl_c():
            finishing = parallel(joblib.delayed(run_task)(plan, key, threads) for key in keys)
        yield from finishing
    except PicklingError as error:
        reason = str(error.__cause__ or error).strip('"\n').splitlines()[-1]
        raise InputError(
            f"The work could not be handed to other processes ({reason}). Free some space for "
            "temporary files, or repeat the command with --jobs 1."
        ) from error
    except BrokenExecutor as error:
        raise InputError(
            "A worker process died, most often for lack of memory. Finished tasks are kept: "
            "repeat the command, with a lower --jobs."
        ) from error
    # The workers' memory is freed before the report is made.
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Workers started meanwhile inherit this, and so leave Ctrl-C to their parent."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _follow_parent(parent: int) -> None:
    """Stop when the parent is gone, even if it was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
