"""Running tasks on this machine. The calling process is one of the workers, to save memory."""

import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from queue import SimpleQueue

from graphpath.experiment.plan import Plan, TaskKey
from graphpath.experiment.resources import jobs_that_fit, share_cores
from graphpath.experiment.tasks import run_task
from graphpath.experiment.workers import Workers

Store = Callable[[TaskKey, bytes], None]
_SECONDS_OF_SILENCE = 10


def run_locally(
    plan: Plan,
    keys: Sequence[TaskKey],
    store: Store,
    status: Callable[[str], None],
    workers: Workers,
) -> Generator[TaskKey, None, None]:
    """Store each task's result as soon as it exists, and yield its key."""
    processes, threads = share_cores(plan.config.jobs or jobs_that_fit(plan), len(keys))
    waiting = iter(keys)
    delegated: SimpleQueue[TaskKey | BaseException] = SimpleQueue()

    def feed(on_worker: Callable[..., bytes]) -> None:
        # One task at a time for each worker, so that none is left with a queue at the end.
        try:
            for key in waiting:
                store(key, on_worker(partial(_run_on_worker, key, threads)))
                delegated.put(key)
        except BaseException as error:
            delegated.put(error)

    workers.resize(processes - 1, threads)
    workers.on_each(plan, feed)
    for _ in keys:
        if delegated.empty() and (key := next(waiting, None)):
            store(key, run_task(plan, key, threads, _reporter(key, status)))
            yield key
        elif isinstance(outcome := delegated.get(), BaseException):
            raise outcome
        else:
            yield outcome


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


def _run_on_worker(key: TaskKey, threads: int, plan: Plan) -> bytes:
    return run_task(plan, key, threads)
