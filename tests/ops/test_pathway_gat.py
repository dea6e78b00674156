import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

from graphpath.ops import Batch, Draw, Samples, binary, pathway_gat, pathway_logits

NODES = 7


def problem(patients=19, dense=4, calls=30, heads=2, width=5):
    """Node 0 has no member, the last node no edge, and some features are in no node."""
    torch.manual_seed(0)
    features = dense + calls
    x = torch.randn(patients, features)
    x[:, dense:] *= torch.rand(patients, calls) < torch.rand(calls) ** 2
    pairs = 2 * features
    membership = torch.stack([torch.randint(features, (pairs,)), torch.randint(1, NODES, (pairs,))])
    parameters = [torch.randn(features, heads, width) / 3, *(torch.randn(3, heads, width) / 3)]
    return x, membership, torch.randint(NODES - 1, (2, 12)), parameters


def bound(target, membership, edge_index, **options):
    indices = membership.to(target.device), edge_index.to(target.device)

    def run(x, weight, *vectors):
        return pathway_gat(x, weight, *indices, NODES, *vectors, backend=target.backend, **options)

    return run


@pytest.mark.slow
@given(
    patients=st.integers(1, 50),
    dense=st.integers(0, 40),
    calls=st.integers(1, 40),
    heads=st.integers(1, 5),
    width=st.integers(1, 33),
    residual=st.sampled_from([0.0, 1.5]),
    gain=st.sampled_from([1.0, 0.0]),
)
@example(patients=1, dense=0, calls=1, heads=1, width=1, residual=0.0, gain=1.0)
@example(patients=33, dense=300, calls=1100, heads=3, width=20, residual=0.0, gain=1.0)
def test_matches_the_dense_equations(
    target, agree, dense_attention, patients, dense, calls, heads, width, residual, gain
):
    x, membership, edge_index, parameters = problem(patients, dense, calls, heads, width)
    parameters[0] /= 1 + (dense + calls) / 100
    samples = Samples(x[:, :dense].numpy(), sparse.csr_array(x[:, dense:].numpy()), target.device)
    batch = samples.batch(torch.arange(patients))
    run = bound(target, membership, edge_index, residual=residual, neighbour_gain=gain)

    def oracle(block, weight, att_src, att_dst, readout):
        member = torch.zeros(NODES, dense + calls)
        member[membership[1], membership[0]] = 1
        pafe = torch.cat([block, x[:, dense:]], 1)[:, None] * member
        z = torch.einsum("bnf,fhd->bnhd", pafe, weight)
        weights = dense_attention(z, edge_index, att_src, att_dst)[1]
        weights = weights * (gain + (1 - gain) * torch.eye(NODES))
        mixed = torch.einsum("bhij,bjhd->bihd", weights, z) + residual * z
        return (torch.nn.functional.elu(mixed) * readout).sum(3)

    def fused(block, *rest):
        return run(batch._replace(dense=block), *rest)

    agree(fused, oracle, [x[:, :dense], *parameters], target.device)


def test_every_kernel_drops_the_units_and_edges_that_the_reference_does(target, agree):
    if target.backend == "torch":
        pytest.skip("this back end is the reference")
    x, membership, edge_index, parameters = problem(width=23)
    options = {"edge_dropout": 0.4, "unit_dropout": 0.4, "seed": 2**32 - 1}
    reference = type(target)(backend="torch", device="cpu")
    run, oracle = (bound(each, membership, edge_index, **options) for each in (target, reference))
    agree(run, oracle, [x, *parameters], target.device)


def test_units_drop_independently_at_the_rate(target):
    # Readout weights that are powers of two spell each unit's fate in the bits of the output.
    units = torch.arange(20)
    membership = torch.stack([torch.zeros(NODES, dtype=torch.long), torch.arange(NODES)])
    run = bound(target, membership, torch.zeros(2, 0, dtype=torch.long), unit_dropout=0.25, seed=4)
    tensors = torch.ones(3000, 1), torch.ones(1, 1, 20), *torch.zeros(2, 1, 20), 2.0 ** units[None]
    out = run(*(tensor.to(target.device) for tensor in tensors)).cpu()
    kept = (((out * 0.75).round().long().reshape(-1, 1) >> units) & 1).float()
    assert (kept.mean(0) - 0.75).abs().max() < 0.015
    assert (kept.T.corrcoef() - torch.eye(20)).abs().max() < 0.035


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "torch"])
def test_gradcheck(native, backend):
    x, membership, edge_index, parameters = problem(patients=2, dense=3, calls=2, width=3)
    options = {"edge_dropout": 0.3, "unit_dropout": 0.3, "seed": 1, "residual": 0.5}

    def run(x, weight, *vectors):
        indices = membership, edge_index, NODES
        return pathway_gat(x, weight, *indices, *vectors, backend=backend, **options)

    assert torch.autograd.gradcheck(run, [t.double().requires_grad_() for t in (x, *parameters)])


def test_a_retained_graph_gives_the_same_gradient_twice(target):
    x, membership, edge_index, parameters = problem()
    x, *parameters = (tensor.to(target.device).requires_grad_() for tensor in (x, *parameters))
    total = bound(target, membership, edge_index)(x, *parameters).square().sum()
    first = torch.autograd.grad(total, [x, *parameters], retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(total, [x, *parameters]), first)


@pytest.mark.filterwarnings("ignore:Sparse CS")
def test_torchs_sparse_layouts(target):
    x, membership, edge_index, parameters = problem()
    x, *parameters = (tensor.to(target.device) for tensor in (x, *parameters))
    run = bound(target, membership, edge_index)
    for layout in (x.to_sparse(), x.to_sparse_csr()):
        torch.testing.assert_close(run(layout, *parameters), run(x, *parameters))


@pytest.mark.parametrize("width", [20, 50])
def test_results_do_not_depend_on_threads(native, width):
    x, membership, edge_index, parameters = problem(patients=70, dense=20, calls=2500, width=width)
    samples = Samples(x[:, :20].numpy(), sparse.csr_array(x[:, 20:].numpy()))
    weight, *vectors = (parameter.requires_grad_() for parameter in parameters)
    tail = torch.tensor(0.1), torch.randn(1, NODES, 1)
    before, results = torch.get_num_threads(), []
    for threads in (1, 2, 5):
        torch.set_num_threads(threads)
        given = samples.batch(torch.arange(70)), weight / 30, membership, edge_index, NODES
        outs = [pathway_gat(*given, *vectors), pathway_logits(*given, *vectors, *tail)]
        outs.append(pathway_logits(Draw(samples, torch.arange(70)), *given[1:], *vectors, *tail))
        results.append([*outs, *torch.autograd.grad(sum(out.sum() for out in outs), weight)])
    torch.set_num_threads(before)
    for other in results[1:]:
        torch.testing.assert_close(other, results[0], rtol=0, atol=0)


def test_a_patient_s_readouts_do_not_depend_on_the_batch(native):
    x, membership, edge_index, (weight, *vectors) = problem(patients=70, calls=900, width=20)
    samples = Samples(x[:, :4].numpy(), sparse.csr_array(x[:, 4:].numpy()))
    together, alone = (
        pathway_gat(samples.batch(rows), weight, membership, edge_index, NODES, *vectors)
        for rows in (torch.arange(70), torch.tensor([41]))
    )
    assert torch.equal(together[41], alone[0])


@pytest.mark.parametrize("compiled", [True, False])
def test_a_batch_holds_the_chosen_rows(monkeypatch, compiled):
    if not compiled:
        monkeypatch.setattr(binary, "extension", None)
    x = problem(patients=40, dense=3, calls=2100)[0]
    samples = Samples(x[:, :3].numpy(), sparse.csr_array(x[:, 3:].numpy()))
    rows = torch.tensor([39, 0, 7, 7, 21])
    assert torch.equal(samples.batch(rows).to_dense(), x[rows])
    assert samples.batch(rows[:0]).to_dense().shape == (0, 2103)
    with pytest.raises(IndexError):
        samples.batch(torch.tensor([40]))


def test_a_corrupt_sparse_matrix_is_refused():
    calls = sparse.csr_array(np.eye(3))
    calls.indices[0] = 99
    with pytest.raises(ValueError, match="ind"):
        Samples(np.zeros((3, 0)), calls)


def columns(start, patient):
    parts = (torch.tensor(part, dtype=torch.int32) for part in (start, patient))
    return Batch(torch.zeros(19, 33), *parts, torch.ones(len(patient)))


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": torch.zeros(19, 33)}, "33 features"),
        ({"x": torch.zeros(34)}, "patients, features"),
        ({"x": torch.zeros(19, 34).double()}, "float64"),
        ({"x": columns([0, 1], [19])}, "outside 0 to 18"),
        ({"x": columns([0, 1], [-1])}, "outside 0 to 18"),
        ({"x": columns([0, 2], [3, 3])}, "must ascend"),
        ({"x": columns([0, 5], [1])}, "column_start"),
        ({"membership": torch.tensor([[34], [0]])}, "feature index 34"),
        ({"membership": torch.tensor([[0], [7]])}, "node index 7"),
        ({"nodes": 3}, "outside"),
        ({"readout": torch.zeros(10)}, r"\(2, 5\)"),
        ({"unit_dropout": -0.1}, "dropout rate"),
    ],
)
def test_bad_arguments_raise(backend, change, message):
    x, membership, edge_index, parameters = problem()
    good = dict(zip(("weight", "att_src", "att_dst", "readout"), parameters, strict=True))
    good |= {"x": x, "membership": membership, "edge_index": edge_index, "nodes": NODES}
    with pytest.raises(ValueError, match=message):
        pathway_gat(**good | change, backend=backend)


@pytest.mark.slow
def test_under_torch_compile(agree):
    x, membership, edge_index, parameters = problem()

    def run(x, weight, *vectors):
        return pathway_gat(x.sin(), weight, membership, edge_index, NODES, *vectors).square()

    agree(torch.compile(run, backend="aot_eager"), run, [x, *parameters])
