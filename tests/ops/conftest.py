from types import SimpleNamespace

import pytest
import torch

from graphpath.ops import binary
from graphpath.ops.launch import cpu_kernels

KERNELS = list(cpu_kernels()) if binary.extension else []
CUDA = ["cuda"] if torch.cuda.is_available() and binary.extension else []


@pytest.fixture(scope="module", params=["torch", *KERNELS, *CUDA])
def target(request):
    """Every back end that this machine has. `grid` is the CUDA threads, run on the host."""
    name = request.param
    backend, device = "torch" if name == "torch" else "native", "cuda" if name == "cuda" else "cpu"
    return SimpleNamespace(backend=backend, device=device, name=name)


@pytest.fixture(autouse=True)
def chosen_kernel(request, monkeypatch):
    """Set for each test, since a target outlives the tests that ask for it."""
    if "target" in request.fixturenames:
        name = request.getfixturevalue("target").name
        if name in KERNELS:
            monkeypatch.setenv("GRAPHPATH_KERNEL", name)


@pytest.fixture(scope="session")
def native():
    if not binary.extension:
        pytest.skip(f"no native kernel: {binary.missing_because}")


@pytest.fixture(scope="session")
def dense_attention():
    """The paper's equations, literally, on a dense adjacency matrix."""

    def attend(z, edge_index, att_src, att_dst, slope=0.2):
        mask = torch.eye(z.shape[1], dtype=torch.bool)
        mask[edge_index[1], edge_index[0]] = True
        receiving = torch.einsum("bihd,hd->bhi", z, att_dst)[..., :, None]
        sending = torch.einsum("bjhd,hd->bhj", z, att_src)[..., None, :]
        scores = torch.nn.functional.leaky_relu(receiving + sending, slope)
        weights = scores.masked_fill(~mask, -torch.inf).softmax(-1)
        return torch.einsum("bhij,bjhd->bihd", weights, z), weights

    return attend


@pytest.fixture(scope="session")
def agree():
    """Compare outputs and all gradients, in float32, with an oracle run in float64."""

    def outcome(function, tensors, dtype, device):
        leaves = [tensor.to(device, dtype).detach().requires_grad_() for tensor in tensors]
        out = function(*leaves)
        upstream = torch.arange(out.numel()).sin().view(out.shape).to(out)
        results = [out, *torch.autograd.grad(out, leaves, upstream)]
        return [result.detach().cpu().double() for result in results]

    def check(function, oracle, tensors, device="cpu"):
        found = outcome(function, tensors, torch.float32, device)
        for actual, wanted in zip(
            found, outcome(oracle, tensors, torch.float64, "cpu"), strict=True
        ):
            scale = max(1.0, wanted.abs().max().item()) if wanted.numel() else 1.0
            torch.testing.assert_close(actual, wanted, rtol=1e-4, atol=3e-5 * scale)

    return check
