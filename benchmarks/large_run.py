"""A whole run of one split and the final model on a large input; prints its peak memory in GB.

python benchmarks/large_run.py wide_patients | many_gene_sets | sparse_patients  (Linux only)
"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cohorts

from graphpath.experiment import RunConfig, run_experiment

if __name__ == "__main__":
    network, dataset = cohorts.LARGE[sys.argv[1]]()
    with TemporaryDirectory() as scratch:
        run_experiment(dataset, network, RunConfig(repeats=1, jobs=1), Path(scratch, "run"))
    # Unlike getrusage's, this peak is not inherited from the parent process.
    print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9)
