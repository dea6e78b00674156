import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from graphpath.errors import InputError
from graphpath.ops import backends, binary, launch, resolve_backend

CPU = torch.device("cpu")


def test_native_is_the_default(native):
    assert resolve_backend() == "native"


def test_a_missing_kernel_is_never_silent(monkeypatch):
    monkeypatch.setattr(binary, "missing_because", "it was not built")
    with pytest.warns(RuntimeWarning, match="it was not built"):
        assert resolve_backend("auto") == "torch"
    with pytest.raises(InputError, match="it was not built"):
        resolve_backend("native")


def test_a_build_without_cuda_says_why(monkeypatch):
    built = SimpleNamespace(has_cuda=False, no_cuda_because="nvcc was away")
    monkeypatch.setattr(binary, "extension", built)
    monkeypatch.setattr(binary, "missing_because", None)
    monkeypatch.setattr(backends, "_usable", torch.device)
    with pytest.warns(RuntimeWarning, match="without CUDA, since nvcc was away"):
        assert resolve_backend("auto", "cuda") == "torch"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="torch lends its threads on Linux")
def test_without_openmp_the_kernel_has_threads_of_its_own(native):
    """Loaded before torch, it finds no OpenMP. The calling thread must not do all the work."""
    assert binary.extension.shares_openmp
    script = """
import _graphpath_native, time, torch
from graphpath.ops import masked_gat
assert not _graphpath_native.shares_openmp
z, edges = torch.randn(2048, 100, 2, 8), torch.randint(100, (2, 8000))
outs = []
for threads in (1, 4):
    torch.set_num_threads(threads)
    own, total = time.thread_time(), time.process_time()
    outs += [masked_gat(z, edges, *z[0, :2], backend="native") for _ in range(5)]
assert time.thread_time() - own < 0.9 * (time.process_time() - total)
assert all(torch.equal(out, outs[0]) for out in outs)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_an_unusable_device_is_named(device):
    with pytest.raises(InputError, match=device):
        resolve_backend("auto", device)


def test_the_gpu_self_check_passes_good_threads_and_catches_bad_ones(native, monkeypatch):
    monkeypatch.setenv("GRAPHPATH_KERNEL", "grid")
    monkeypatch.setattr(backends, "_disagreements", {})
    assert backends.disagreement(CPU) is None
    monkeypatch.setattr(backends, "_disagreements", {})
    monkeypatch.setattr(launch, "dropout_cut", lambda rate: 0)
    assert "failed its comparison" in backends.disagreement(CPU)
