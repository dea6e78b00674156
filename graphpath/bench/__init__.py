"""Timing the native kernel beside the fallback and PyTorch Geometric, on the same work."""

from graphpath.bench.timing import run_bench
from graphpath.bench.workloads import CASES, Workloads, contenders

__all__ = ["CASES", "Workloads", "contenders", "run_bench"]
