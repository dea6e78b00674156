"""The other processes of a run on this machine."""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pickle import PicklingError
from typing import Any, TypeVar

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from graphpath.errors import InputError
from graphpath.experiment.heap import reuse_freed_memory
from graphpath.experiment.plan import Plan

Result = TypeVar("Result")
_held: dict[str, Plan] = {}
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_MOST_GROWTH = 2**31
_NEEDED_BY_FITS = ("graphpath.experiment.tasks", "graphpath.linear.blend")


class Workers:
    """They can start before there is a plan, and so import their libraries while the inputs load.

    Each is a pool of one, since only the plan says how many the memory holds.
    """

    def __init__(self) -> None:
        self.pools: list[ProcessPoolExecutor] = []
        self._plan = b""
        self._waiters = ThreadPoolExecutor(os.cpu_count())

    def resize(self, count: int, threads: int = 1) -> None:
        while len(self.pools) > count:
            self.pools.pop().shutdown(kill_workers=True)
        limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
        while len(self.pools) < count:
            # A pool replaces a worker whose memory has grown, which loses nothing.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
            pool = ProcessPoolExecutor(1, env=limits, initializer=_start, initargs=(os.getpid(),))
            self.pools.append(pool)
            with _ignoring_ctrl_c():
                pool.submit(int)  # its first job starts the process

    def on_each(self, plan: Plan, feed: Callable[[Callable[..., Any]], None]) -> None:
        """Call ``feed`` in a thread for each worker, with a function that has it do some work."""
        if self.pools and not self._plan:
            try:
                self._plan = cloudpickle.dumps(plan)
            except (PicklingError, TypeError) as error:
                raise InputError(
                    "A model or its options cannot be sent to another process. Add --jobs 1."
                ) from error
        for pool in self.pools:
            self._waiters.submit(feed, partial(self._call, pool))

    def aside(self, plan: Plan, work: Callable[[Plan], Result]) -> Callable[[], Result]:
        """A function that gives the result: a worker starts on it now, if there is one."""
        if not (self.pools and self._plan):
            return partial(work, plan)
        return self._waiters.submit(self._call, self.pools[0], work).result

    def close(self) -> None:
        self.resize(0)
        self._waiters.shutdown()

    def _call(self, pool: ProcessPoolExecutor, work: Callable[[Plan], Result]) -> Result:
        try:
            try:
                return pool.submit(_with_plan, work).result()
            except _NoPlanError:
                return pool.submit(_with_plan, work, self._plan).result()
        except BrokenExecutor as error:
            raise InputError(
                "A worker process died, most often for lack of memory. Finished tasks are kept: "
                "repeat the command, with a lower --jobs."
            ) from error


class _NoPlanError(Exception):
    """The worker is new, or has replaced another."""


def _with_plan(work: Callable[[Plan], Result], pickled: bytes = b"") -> Result:
    if pickled:
        _held["plan"] = cloudpickle.loads(pickled)
    if not _held:
        raise _NoPlanError
    return work(_held["plan"])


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


def _start(parent: int) -> None:
    """Stop when the parent is gone, even if it was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    reuse_freed_memory()
    # The pool measures growth from before the plan came, and would take the first fit for a leak.
    process_executor._MAX_MEMORY_LEAK_SIZE = _MOST_GROWTH
    for module in _NEEDED_BY_FITS:
        import_module(module)
    gc.freeze()  # later collections need not look through the libraries
