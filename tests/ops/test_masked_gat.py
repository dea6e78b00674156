import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch_geometric.nn import GATConv

from graphpath.nn import MaskedGAT
from graphpath.ops import masked_gat
from graphpath.ops.structure import adjacency_of


def problem(patients=5, nodes=9, heads=2, width=7, edges=20, seed=0):
    """The last node is isolated; edges are directed, and may repeat or be loops."""
    torch.manual_seed(seed)
    edge_index = torch.randint(max(1, nodes - 1), (2, edges))
    z = torch.randn(patients, nodes, heads, width)
    return edge_index, [z, torch.randn(heads, width) / 2, torch.randn(heads, width) / 2]


def bound(target, edge_index, **options):
    edges = edge_index.to(target.device)
    return lambda z, *vectors: masked_gat(z, edges, *vectors, backend=target.backend, **options)


@pytest.mark.slow
@given(
    patients=st.integers(1, 70),
    nodes=st.integers(1, 12),
    heads=st.integers(1, 4),
    width=st.integers(1, 41),
    edges=st.integers(0, 60),
)
@example(patients=1, nodes=1, heads=1, width=1, edges=0)
@example(patients=33, nodes=300, heads=3, width=20, edges=900)
def test_matches_the_dense_equations(
    target, agree, dense_attention, patients, nodes, heads, width, edges
):
    edge_index, tensors = problem(patients, nodes, heads, width, edges)

    def oracle(z, *vectors):
        return dense_attention(z, edge_index, *vectors)[0]

    agree(bound(target, edge_index), oracle, tensors, target.device)


def test_matches_gatconv(target, agree):
    edge_index, tensors = problem()
    edge_index = edge_index.unique(dim=1)
    conv = GATConv(14, 7, heads=2, bias=False)
    conv.lin = torch.nn.Identity()

    def oracle(z, att_src, att_dst):
        given = {"att_src": att_src[None], "att_dst": att_dst[None]}
        each = [torch.func.functional_call(conv, given, (x.flatten(1), edge_index)) for x in z]
        return torch.stack(each).view(z.shape)

    agree(bound(target, edge_index), oracle, tensors, target.device)


def test_returns_the_attention_weights(target, dense_attention):
    edge_index, tensors = problem(patients=19)
    run = bound(target, edge_index, return_attention=True, dropout=0.5)
    _, (edges, weights) = run(*(tensor.to(target.device) for tensor in tensors))
    dense = dense_attention(tensors[0], edge_index, *tensors[1:])[1]
    source, receiver = edges.cpu()
    assert len(source) == dense[0, 0].count_nonzero()
    torch.testing.assert_close(weights.cpu(), dense[:, :, receiver, source].transpose(1, 2))


@pytest.mark.parametrize("size", [1e7, 1e12])
def test_huge_scores_pick_the_top_neighbour(target, dense_attention, size):
    edge_index, (z, att_src, att_dst) = problem()
    tensors = [t.to(target.device).requires_grad_() for t in (z, att_src * size, att_dst * size)]
    out = bound(target, edge_index)(*tensors)
    wanted = dense_attention(
        z.double(), edge_index, att_src.double() * size, att_dst.double() * size
    )
    torch.testing.assert_close(out.cpu(), wanted[0].float())
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(out.sum(), tensors))


def test_a_nan_stays_with_its_patient(target):
    edge_index, tensors = problem()
    tensors[0][2, 0] = torch.nan
    out = bound(target, edge_index)(*(tensor.to(target.device) for tensor in tensors))
    assert out.isnan().flatten(1).any(1).tolist() == [False, False, True, False, False]


def test_non_contiguous_tensors(target, agree, dense_attention):
    edge_index, tensors = problem(patients=14, nodes=9, heads=2, width=14)
    edge_index = edge_index.T.contiguous().T

    def strided(function):
        def run(z, att_src, att_dst):
            out = function(z.transpose(0, 3)[..., ::2], att_src[:, ::2], att_dst[:, 1::2])
            return out.sum(0)  # makes the incoming gradient a broadcast

        return run

    oracle = strided(lambda z, *vectors: dense_attention(z, edge_index, *vectors)[0])
    agree(strided(bound(target, edge_index)), oracle, tensors, target.device)


def test_no_patient(target):
    edge_index, tensors = problem(patients=0)
    tensors = [tensor.to(target.device).requires_grad_() for tensor in tensors]
    out = bound(target, edge_index)(*tensors)
    assert out.shape == (0, 9, 2, 7)
    assert not torch.autograd.grad(out.sum(), tensors[1])[0].any()


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "torch"])
@pytest.mark.parametrize("dropout", [0.0, 0.4])
def test_gradcheck(native, backend, dropout):
    edge_index, tensors = problem(patients=2, nodes=5, width=3, edges=9)

    def run(z, *vectors):
        return masked_gat(z, edge_index, *vectors, dropout=dropout, seed=3, backend=backend)

    assert torch.autograd.gradcheck(run, [tensor.double().requires_grad_() for tensor in tensors])


@pytest.mark.slow
@pytest.mark.parametrize("with_weights", [False, True])
def test_opcheck(native, with_weights):
    edge_index, tensors = problem()
    z, att_src, att_dst = (tensor.requires_grad_() for tensor in tensors)
    edges = adjacency_of(edge_index, 9).edge_index
    arguments = z, edges, att_src, att_dst, [0.2, 0.0, 1.0, 0.3, 0.0], 7, with_weights
    results = torch.library.opcheck(torch.ops.graphpath.masked_gat.default, arguments)
    assert set(results.values()) == {"SUCCESS"}


def test_dropout_has_its_rate_and_one_mask_in_both_passes(target):
    # With no edge, each output is its own input times a single dropped or rescaled weight.
    z = torch.ones(200, 100, 3, 1, device=target.device, requires_grad=True)
    vector, no_edges = z.new_zeros(3, 1), torch.zeros(2, 0, dtype=torch.long)
    out = bound(target, no_edges, dropout=0.4, seed=1)(z, vector, vector)
    assert out.unique().tolist() == pytest.approx([0, 1 / 0.6])
    assert (out == 0).float().mean().item() == pytest.approx(0.4, abs=0.01)
    torch.testing.assert_close(torch.autograd.grad(out.sum(), z)[0], out)
    other_seed = bound(target, no_edges, dropout=0.4, seed=2)(z, vector, vector)
    for other in (other_seed, *(out.roll(1, axis) for axis in range(3))):
        assert ((out == 0) & (other == 0)).float().mean().item() == pytest.approx(0.16, abs=0.01)


def test_dropout_follows_torchs_seed(target):
    edge_index, tensors = problem()
    run, tensors = bound(target, edge_index, dropout=0.4), [t.to(target.device) for t in tensors]
    torch.manual_seed(5)
    first, second = run(*tensors), run(*tensors)
    torch.manual_seed(5)
    assert torch.equal(run(*tensors), first)
    assert not torch.equal(first, second)


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edge_index": torch.tensor([[0], [9]])}, "index 9 is outside 0 to 8"),
        ({"edge_index": torch.tensor([[-1], [0]])}, "index -1"),
        ({"edge_index": torch.tensor([[2**32], [0]])}, "outside"),
        ({"edge_index": torch.zeros(3, 4, dtype=torch.long)}, r"shape \(2, n\)"),
        ({"edge_index": torch.zeros(2, 4)}, "integers"),
        ({"z": torch.zeros(5, 9, 14)}, "patients, nodes, heads, width"),
        ({"z": torch.zeros(5, 0, 2, 7)}, "at least one node"),
        ({"z": torch.zeros(5, 9, 2, 7, dtype=torch.long)}, "floating-point"),
        ({"att_src": torch.zeros(2, 6)}, r"\(2, 7\)"),
        ({"att_dst": torch.zeros(2, 7).double()}, "floating-point"),
        ({"att_dst": torch.zeros(2, 7, device="meta")}, "one device"),
        ({"dropout": 1.0}, "dropout rate"),
        ({"backend": "nativ"}, "Did you mean 'native'"),
    ],
)
def test_bad_arguments_raise(backend, change, message):
    edge_index, (z, att_src, att_dst) = problem()
    good = {"z": z, "edge_index": edge_index, "att_src": att_src, "att_dst": att_dst}
    with pytest.raises(ValueError, match=message):
        masked_gat(**good | {"backend": backend} | change)


def test_an_index_changed_in_place_is_checked_again(native):
    edge_index, (z, *vectors) = problem()
    edges = adjacency_of(edge_index, 9).edge_index.clone()
    arguments = z, edges, *vectors, [0.2, 0.0, 1.0, 0.0, 0.0], 0, False
    torch.ops.graphpath.masked_gat(*arguments)
    edges.numpy()[0, 0] = 10**6
    with pytest.raises(ValueError, match="outside"):
        torch.ops.graphpath.masked_gat(*arguments)


def test_large_outputs_do_not_share_memory_while_a_view_lives(native):
    edge_index, (z, *vectors) = problem(patients=64, nodes=100, width=16)
    kept = masked_gat(z, edge_index, *vectors)[3]
    wanted = kept.clone()
    for _ in range(10):
        masked_gat(-z, edge_index, *vectors)
    assert torch.equal(kept, wanted)


def test_the_module_drops_out_only_in_training():
    edge_index, _ = problem()
    layer, h = MaskedGAT(edge_index, 6, heads=2, width=3, dropout=0.5), torch.randn(4, 9, 6)
    assert not torch.equal(layer(h), layer(h))
    assert torch.equal(layer.eval()(h), layer(h))
    assert layer(h).shape == (4, 9, 6)


@pytest.mark.slow
def test_under_torch_compile(agree):
    edge_index, tensors = problem()

    def run(z, *vectors):
        return masked_gat(z.sin(), edge_index, *vectors).square()

    agree(torch.compile(run, backend="aot_eager"), run, tensors)
