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
