"""Running the contenders in turn and tabulating their times."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from graphpath.bench.workloads import CASES, Workloads, contenders
from graphpath.data import Dataset, PathwayNetwork
from graphpath.model import PaperOptions
from graphpath.plugin import Context

_SECONDS_PER_TURN = 0.3


def run_bench(
    network: PathwayNetwork,
    dataset: Dataset,
    *,
    rounds: int = 3,
    device: str = "cpu",
    context: Context | None = None,
) -> pd.DataFrame:
    """Median milliseconds of each case and contender, and each one's ratio to the first.

    Contenders take turns within each round, so that a busy spell slows them all alike.
    """
    context = context or Context()
    options = context.options("graphpath-paper", PaperOptions)
    works = {
        name: Workloads(name, network, dataset, options, device) for name in contenders(device)
    }
    times: dict[str, dict[str, list[float]]] = {
        case: {name: [] for name in works} for case in CASES
    }
    turns = [(case, name) for case in CASES for _ in range(rounds) for name in works]
    for case, name in context.progress(turns, "Timing"):
        work, taken = getattr(works[name], case), times[case][name]
        if not taken:
            work()  # to warm up
        until = time.perf_counter() + _SECONDS_PER_TURN
        taken.append(_seconds(work, device))
        while time.perf_counter() < until:
            taken.append(_seconds(work, device))
    medians = 1000 * pd.DataFrame(times).map(np.median).T
    first, *others = works
    ratios = medians[others].div(medians[first], axis=0).add_suffix(f" / {first}")
    return medians.add_suffix(" (ms)").join(ratios).rename_axis("case").reset_index()


def _seconds(work: Callable[[], object], device: str) -> float:
    finish = torch.get_device_module(device).synchronize
    finish(device)
    start = time.perf_counter()
    work()
    finish(device)
    return time.perf_counter() - start
