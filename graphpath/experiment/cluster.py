"""Running tasks on a Dask cluster, whose workers need not share our file system."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from uuid import uuid4

from distributed import Client, KilledWorker, Worker, WorkerPlugin, as_completed, get_worker

from graphpath.errors import InputError
from graphpath.experiment.local import Store
from graphpath.experiment.plan import Plan, TaskKey
from graphpath.experiment.resources import share_cores
from graphpath.experiment.tasks import run_task
from graphpath.plugin import Context
from graphpath.version import __version__

# Random generators and thread limits belong to a process, so its tasks must take turns.
_ONE_AT_A_TIME = threading.Lock()


class _PlanHolder(WorkerPlugin):
    """The scheduler hands a plugin once to each worker, including any that join later."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.version = __version__


def run_on_cluster(
    plan: Plan, keys: Sequence[TaskKey], address: str, store: Store, context: Context
) -> Generator[TaskKey, None, None]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check --scheduler."
        ) from error
    name = f"graphpath-{uuid4().hex}"
    with client:
        if not client.nthreads():
            context.tell(f"The scheduler at {address} has no workers yet: waiting for one.")
        try:
            client.register_plugin(_PlanHolder(plan), name=name)
            futures = [
                client.submit(_run_on_worker, name, key, key=f"{name}-{key.name}", priority=-place)
                for place, key in enumerate(keys)
            ]
            for future in as_completed(futures, loop=client.loop):
                key, packed = future.result()
                store(key, packed)
                future.release()
                yield key
        except (KilledWorker, CancelledError, ImportError) as error:
            raise InputError(
                f"The cluster at {address} could not finish a task: {error!r}. Check that it is "
                "up, with GraphPath and enough memory. Repeat the command to carry on."
            ) from error
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(name)


def _run_on_worker(name: str, key: TaskKey) -> tuple[TaskKey, bytes]:
    worker: Worker = get_worker()
    holder = worker.plugins[name]
    assert isinstance(holder, _PlanHolder)
    if holder.version != __version__:
        raise InputError(
            f"The worker {worker.address} has GraphPath {__version__}. Install {holder.version}."
        )
    _, cores = share_cores(jobs=1, tasks=1)
    with _ONE_AT_A_TIME:
        return key, run_task(holder.plan, key, min(cores, worker.state.nthreads))
