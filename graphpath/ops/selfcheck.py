"""The comparison with the reference that a GPU must pass before its kernels are used."""

from functools import partial

import torch

from graphpath.ops.batch import Batch
from graphpath.ops.operators import run_masked, run_pathway
from graphpath.ops.settings import Settings

_PATIENTS, _FEATURES, _NODES, _HEADS, _WIDTH = 37, 23, 11, 2, 13


@torch.inference_mode(False)
@torch.enable_grad()
def compare_with_reference(device: torch.device) -> None:
    """Raise AssertionError unless both operators agree with it, gradients included."""
    generator = torch.Generator().manual_seed(0)
    normal = partial(torch.randn, generator=generator, dtype=torch.float32)
    indices = partial(torch.randint, generator=generator)
    edges = indices(_NODES - 1, (2, 30))
    members = torch.stack([indices(_FEATURES, (60,)), indices(1, _NODES, (60,))])
    x, z = normal(_PATIENTS, _FEATURES), normal(_PATIENTS, _NODES, _HEADS, _WIDTH)
    weight, vectors = normal(_FEATURES, _HEADS, _WIDTH) / 4, normal(3, _HEADS, _WIDTH) / 4
    settings = Settings(0.2, 0.5, 0.7, 0.3, 0.3, 1)

    def results(native: bool, where: torch.device) -> list[torch.Tensor]:
        leaves = [part.to(where, copy=True).requires_grad_() for part in (x, z, weight, vectors)]
        own_x, own_z, own_weight, own_vectors = leaves
        graph, pairs = edges.to(where), members.to(where)
        outputs = [
            run_masked(native, own_z, graph, own_vectors[0], own_vectors[1], settings, False)[0],
            run_pathway(
                native,
                Batch.of(own_x),
                own_weight,
                own_vectors,
                pairs,
                graph,
                _NODES,
                settings,
                False,
            )[0],
        ]
        gradients = torch.autograd.grad(torch.stack([o.sin().sum() for o in outputs]).sum(), leaves)
        return [tensor.detach().cpu() for tensor in (*outputs, *gradients)]

    # The reference runs on the CPU, where no matrix product is rounded to TF32.
    expected = results(False, torch.device("cpu"))
    torch.testing.assert_close(results(True, device), expected, rtol=1e-3, atol=1e-3)
