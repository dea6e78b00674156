"""Running tasks on this machine. The calling process is one of the workers, to save memory."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from pickle import PicklingError
from queue import SimpleQueue

from joblib.externals.loky import ProcessPoolExecutor

from graphpath.errors import InputError
from graphpath.experiment.plan import Plan, TaskKey
from graphpath.experiment.resources import jobs_that_fit, share_cores
from graphpath.experiment.tasks import run_task

Store = Callable[[TaskKey, bytes], None]
_SECONDS_OF_SILENCE = 10
_held: dict[str, Plan] = {}
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def run_locally(
    plan: Plan, keys: Sequence[TaskKey], store: Store, status: Callable[[str], None]
) -> Generator[TaskKey, None, None]:
    """Store each task's result as soon as it exists, and yield its key."""
    processes, threads = share_cores(plan.config.jobs or jobs_that_fit(plan), len(keys))
    waiting = iter(keys)
    delegated: SimpleQueue[TaskKey | BaseException] = SimpleQueue()

    def delegate(pool: ProcessPoolExecutor) -> None:
        # One task at a time for each worker, so that none is left with a queue at the end.
        if key := next(waiting, None):
            future = pool.submit(_run_on_worker, key, threads)
            future.add_done_callback(lambda done: collect(pool, key, done))

    def collect(pool: ProcessPoolExecutor, key: TaskKey, done: Future[bytes]) -> None:
        try:
            store(key, done.result())
            delegate(pool)
            delegated.put(key)
        except BaseException as error:
            delegated.put(error)

    with _workers(plan, processes - 1, threads, delegate):
        for _ in keys:
            if delegated.empty() and (key := next(waiting, None)):
                store(key, run_task(plan, key, threads, _reporter(key, status)))
                yield key
            elif isinstance(outcome := delegated.get(), BaseException):
                raise outcome
            else:
                yield outcome


@contextmanager
def _workers(
    plan: Plan, count: int, threads: int, start: Callable[[ProcessPoolExecutor], None]
) -> Iterator[None]:
    if not count:
        yield
        return
    # The pool replaces a worker whose memory has grown, which loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
    pool = ProcessPoolExecutor(count, initializer=_start, initargs=(plan, os.getpid()), env=limits)
    try:
        with _ignoring_ctrl_c():
            for _ in range(count):
                start(pool)
        yield
    except PicklingError as error:
        raise InputError(
            "A model or its options cannot be sent to another process. Add --jobs 1."
        ) from error
    except BrokenExecutor as error:
        raise InputError(
            "A worker process died, most often for lack of memory. Finished tasks are kept: "
            "repeat the command, with a lower --jobs."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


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


def _reporter(key: TaskKey, status: Callable[[str], None]) -> Callable[[float], None]:
    """Says how far a fit is, once it has kept the user waiting."""
    said = time.monotonic()

    def report(share: float) -> None:
        nonlocal said
        if time.monotonic() - said > _SECONDS_OF_SILENCE:
            fit = "final fit" if key.repeat is None else f"repeat {key.repeat}"
            status(f"{key.control or key.model}, {fit}: {share:.0%} done")
            said = time.monotonic()

    return report


def _run_on_worker(key: TaskKey, threads: int) -> bytes:
    return run_task(_held["plan"], key, threads)


def _start(plan: Plan, parent: int) -> None:
    """Keep the plan for every task, and stop when the parent is gone, even if it was killed."""
    _held["plan"] = plan

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
