"""A pytest plugin that has another program, built from remote_kernels.cpp, run the CPU kernels.

REMOTE_KERNELS is its command. .ci/neon uses this to test a build for another processor.
"""

import os
import shlex
import subprocess
from collections import Counter

import numpy as np
import pytest
import torch

from graphpath.ops import binary

LINE = 64
calls = Counter()


@pytest.fixture(scope="session", autouse=True)
def remote_kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("remote") / "memory"
    memory = np.memmap(path, np.uint8, "w+", shape=2**30)
    command = [*shlex.split(os.environ["REMOTE_KERNELS"]), path]
    storages, data_ptr = {}, torch.Tensor.data_ptr

    def noting_storage(tensor):
        if data_ptr(tensor):
            storages[data_ptr(tensor)] = tensor.untyped_storage()
        return data_ptr(tensor)

    def call(kernel, threads, given):
        """Copies each storage that is pointed into, there and back."""
        words, copies, end = [kernel, threads], {}, LINE
        given.pop("sizes", None)  # a list that only Python reads
        for name, number in given.items():
            if (storage := storages.get(number)) is not None:
                if storage.data_ptr() not in copies:
                    here = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
                    memory[end : end + len(here)] = here
                    copies[storage.data_ptr()] = here, end
                    end += len(here) // LINE * LINE + LINE
                number += copies[storage.data_ptr()][1] - storage.data_ptr()
            words += [name, number]
        print(*words, file=server.stdin, flush=True)
        assert server.stdout.readline() == "done\n"
        for here, start in copies.values():
            here[:] = memory[start : start + len(here)]
        calls[kernel] += 1

    def diverted(kernel):
        local = getattr(binary.extension, kernel)
        return lambda given, lanes, is_double, threads, *device: (
            call(kernel, threads, given)
            if lanes == 4
            else local(given, lanes, is_double, threads, *device)
        )

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server, pytest.MonkeyPatch.context() as patch:
        torch.set_num_threads(3)
        patch.setenv("GRAPHPATH_KERNEL", "baseline")
        patch.setattr(torch.Tensor, "data_ptr", noting_storage)
        for kernel in ("attention", "projection"):
            patch.setattr(binary.extension, kernel, diverted(kernel))
        patch.setattr(binary.extension, "gather_columns", lambda *given: call("columns", *given))
        yield
    assert len(calls) == 3, "some kernel was never called"


def pytest_terminal_summary(terminalreporter):
    terminalreporter.line(f"Calls to the remote kernels: {dict(calls)}")
