"""The comparison with the reference that a GPU must pass before its kernels are used."""

from functools import partial

import torch
from scipy import sparse

from graphpath.ops.batch import Samples
from graphpath.ops.dispatch import attend, read_out
from graphpath.ops.settings import Settings

_PATIENTS, _FEATURES, _NODES, _HEADS, _WIDTH = 37, 23, 11, 2, 13
_DENSE = 9


@torch.inference_mode(False)
@torch.enable_grad()
def compare_with_reference(device: torch.device) -> None:
    """Raise AssertionError unless both operators agree with it, gradients included."""
    generator = torch.Generator().manual_seed(0)
    normal = partial(torch.randn, generator=generator, dtype=torch.float32)
    indices = partial(torch.randint, generator=generator)
    rows = torch.randperm(_PATIENTS + 5, generator=generator)[:_PATIENTS]
    edges = indices(_NODES - 1, (2, 30))
    members = torch.stack([indices(_FEATURES, (120,)), indices(1, _NODES, (120,))])
    x, z = normal(_PATIENTS + 5, _FEATURES), normal(_PATIENTS, _NODES, _HEADS, _WIDTH)
    calls = sparse.csr_array(x[:, _DENSE:].relu().numpy())
    weight, vectors = normal(_FEATURES, _HEADS, _WIDTH) / 4, normal(3, _HEADS, _WIDTH) / 4
    plain, fused = Settings(0.2, 0.0, 1.0, 0.3, 0.0, 1), Settings(0.2, 0.5, 0.7, 0.3, 0.3, 1)

    def results(native: bool, where: torch.device) -> list[torch.Tensor]:
        batch = Samples(x[:, :_DENSE].numpy(), calls, where).batch(rows.to(where))
        parts = batch.dense, z, weight, vectors
        leaves = [part.to(where, copy=True).requires_grad_() for part in parts]
        dense, own_z, own_weight, (src, dst, readout) = leaves
        own_x = batch._replace(dense=dense)
        graph, pairs = edges.to(where), members.to(where)
        outputs = [
            attend(native, own_z, graph, (src, dst), plain),
            read_out(native, own_x, own_weight, (pairs, graph, _NODES), (src, dst, readout), fused),
        ]
        gradients = torch.autograd.grad([output.sin().sum() for output in outputs], leaves)
        return [tensor.detach().cpu() for tensor in (*outputs, *gradients)]

    # The reference runs on the CPU, where no matrix product is rounded to TF32.
    expected = results(False, torch.device("cpu"))
    torch.testing.assert_close(results(True, device), expected, rtol=1e-3, atol=1e-3)
