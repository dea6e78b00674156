from functools import partial

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

from graphpath.nn import GraphPath, PathwayGAT
from graphpath.ops import Draw, Samples, bags, native_pathway, pathway_gat, pathway_logits
from graphpath.ops.structure import reach_of

NODES, DENSE, CALLS = 45, 3, 150


def problem(patients=37, heads=3, width=20, groups=1, outputs=1, fed=30):
    """Only ``fed`` nodes have members. The first two features are in all of those."""
    torch.manual_seed(0)
    x = torch.randn(patients, DENSE + CALLS)
    x[:, DENSE:] *= torch.rand(patients, CALLS) < 0.4
    member = torch.rand(DENSE + CALLS, NODES) < torch.rand(NODES) ** 4
    member[[0, DENSE]] = True
    member[:, torch.randperm(NODES)[fed:]] = False
    parameters = [torch.randn(DENSE + CALLS, heads, width) / 5, *torch.randn(3, heads, width) / 3]
    tail = [torch.tensor(0.3), torch.randn(groups, NODES, outputs)]
    return x, (member.nonzero().T, torch.randint(NODES, (2, 50))), parameters + tail


def bound(target, x, indices, **options):
    samples = Samples(x[:, :DENSE].numpy(), sparse.csr_array(x[:, DENSE:].numpy()), target.device)
    batch = samples.batch(torch.arange(len(x), device=target.device))
    indices = [index.to(target.device) for index in indices]

    def run(dense, weight, *rest):
        given = batch._replace(dense=dense), weight, *indices, NODES, *rest
        return pathway_logits(*given, backend=target.backend, **options)

    return run


def by_the_reference(x, indices, **options):
    def run(dense, weight, att_src, att_dst, readout, bias, output_weight):
        given = torch.cat([dense, x[:, DENSE:]], 1), weight, *indices, NODES
        out = pathway_gat(*given, att_src, att_dst, readout, backend="torch", **options)
        merged = out if len(output_weight) > 1 else out.sum(2, keepdim=True)
        return torch.einsum("bnh,hno->bo", torch.tanh(merged + bias), output_weight)

    return run


@given(
    patients=st.integers(1, 50),
    heads=st.integers(1, 4),
    width=st.integers(1, 24),
    separate=st.booleans(),
    outputs=st.sampled_from([1, 1, 3]),
    fed=st.sampled_from([0, 2, 20, NODES]),
    rate=st.sampled_from([0.0, 0.4]),
    residual=st.sampled_from([0.0, 1.5]),
)
@example(patients=70, heads=3, width=20, separate=False, outputs=1, fed=30, rate=0.4, residual=0.0)
def test_matches_the_steps_taken_apart(
    target, agree, patients, heads, width, separate, outputs, fed, rate, residual
):
    x, indices, parameters = problem(patients, heads, width, heads if separate else 1, outputs, fed)
    options = {"edge_dropout": rate, "unit_dropout": rate, "seed": 5, "residual": residual}
    run, oracle = bound(target, x, indices, **options), by_the_reference(x, indices, **options)
    agree(run, oracle, [x[:, :DENSE], *parameters], target.device)


def in_runs(x, dense=DENSE, device="cpu"):
    """Samples whose calls mostly repeat the previous feature's, as copy number does."""
    x[:, dense:] = (2 * x[:, dense:]).round() / 2
    for feature in range(DENSE + 1, DENSE + CALLS):
        x[:, feature] = x[:, feature - 1].where(torch.rand(len(x)) < 0.9, x[:, feature])
    return Samples(x[:, :dense].numpy(), sparse.csr_array(x[:, dense:].numpy()), device)


@pytest.mark.parametrize(
    ("heads", "width", "outputs", "dense"), [(3, 20, 1, DENSE), (5, 27, 2, 0), (1, 3, 1, 0)]
)
def test_a_draw_stands_for_its_rows(target, agree, heads, width, outputs, dense):
    x, indices, parameters = problem(heads=heads, width=width, outputs=outputs)
    samples, rows = in_runs(x, dense, target.device), torch.tensor([36, 5, 5, *range(18)])
    given = [index.to(target.device) for index in indices]

    def run(weight, *rest):
        return pathway_logits(
            Draw(samples, rows), weight, *given, NODES, *rest, backend=target.backend
        )

    oracle = partial(by_the_reference(x[rows], indices), x[rows, :DENSE].double())
    agree(run, oracle, parameters, target.device)
    if target.name in ("avx512", "avx2", "baseline"):
        assert bags._arranged[samples].bags


@pytest.mark.parametrize(("value", "members"), [(0.1, 2), (257, 2), (1, 2**16 + 1)])
def test_a_draw_whose_terms_are_too_long_for_bags(value, members):
    _, (_, edges), (_, *rest) = problem(patients=3, heads=1, width=2)
    x, weight = torch.zeros(3, members), torch.randn(members, 1, 2) / value
    x[1, -1] = value
    pairs = torch.stack([torch.arange(members), torch.zeros(members, dtype=torch.long)])
    draw = Draw(Samples(x[:, :0].numpy(), sparse.csr_array(x.numpy())), torch.arange(3))
    drawn, plain = (
        pathway_logits(given, weight, pairs, edges, NODES, *rest) for given in (draw, x)
    )
    torch.testing.assert_close(drawn, plain)


def test_a_draw_whose_stored_values_are_all_zero():
    x, indices, (weight, *rest) = problem(patients=3)
    calls = sparse.csr_array(x[:, DENSE:].numpy()) * 0.0
    x[:, DENSE:] = 0
    drawn, plain = (
        pathway_logits(given, weight, *indices, NODES, *rest)
        for given in (Draw(Samples(x[:, :DENSE].numpy(), calls), torch.arange(3)), x)
    )
    torch.testing.assert_close(drawn, plain)


def test_bags_share_runs_follow_the_network_and_have_a_limit(native, monkeypatch):
    x, (pairs, edges), (weight, *rest) = problem()
    samples, rows = in_runs(x), torch.arange(9)

    def terms(pairs):
        drawn, plain = (
            pathway_logits(given, weight, pairs, edges, NODES, *rest)
            for given in (Draw(samples, rows), x[rows])
        )
        torch.testing.assert_close(drawn, plain, rtol=1e-4, atol=1e-4)
        bagged = bags.bagged(Draw(samples, rows), reach_of(pairs, edges, len(weight), NODES)[1])[1]
        return bagged and len(bagged.bags.items)

    assert terms(pairs[:, ::2]) < terms(pairs) < 0.6 * x[:, pairs[0]].count_nonzero()
    with pytest.raises(IndexError):
        pathway_logits(Draw(samples, torch.tensor([37])), weight, pairs, edges, NODES, *rest)
    with pytest.raises(ValueError, match="153 features"):
        pathway_logits(Draw(samples, rows), weight.repeat(2, 1, 1), pairs, edges, NODES, *rest)
    monkeypatch.setattr(bags, "_MOST_TERMS", 100)
    assert terms(pairs[:, ::3]) is None


def test_patients_take_turns_in_a_large_problem(native, target, agree, monkeypatch):
    monkeypatch.setattr(native_pathway, "_LARGEST_PROJECTION_BYTES", 1)
    x, indices, parameters = problem(patients=70)
    options = {"edge_dropout": 0.4, "unit_dropout": 0.4, "seed": 2**32 - 1}
    run, oracle = bound(target, x, indices, **options), by_the_reference(x, indices, **options)
    agree(run, oracle, [x[:, :DENSE], *parameters], target.device)


def test_scoring_gives_what_training_does_and_a_retained_graph_repeats(target):
    x, indices, parameters = problem()
    leaves = [tensor.to(target.device).requires_grad_() for tensor in (x[:, :DENSE], *parameters)]
    run = bound(target, x, indices)
    logits = run(*leaves)
    with torch.no_grad():
        torch.testing.assert_close(run(*leaves), logits)
    first = torch.autograd.grad(logits.sin().sum(), leaves, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(logits.sin().sum(), leaves), first)


def test_no_patient(target):
    x, indices, parameters = problem(patients=0)
    leaves = [tensor.to(target.device).requires_grad_() for tensor in (x[:, :DENSE], *parameters)]
    logits = bound(target, x, indices)(*leaves)
    assert logits.shape == (0, 1)
    assert not any(gradient.any() for gradient in torch.autograd.grad(logits.sum(), leaves))


def test_the_kernel_visits_only_what_an_input_reaches():
    chain = torch.stack([torch.arange(29_999), torch.arange(1, 30_000)])
    graph, members, row = reach_of(torch.tensor([[0], [7]]), chain, 1, 30_000)
    assert graph.node_id.tolist() == [7, 8, 0]  # the last stands for all the rest
    assert (len(graph.in_source), members.sizes) == (2, [1])
    assert row.bincount().tolist() == [1, 1, 29_998]


@pytest.mark.parametrize("separate", [False, True])
def test_the_module_s_logits_follow_from_its_embedding(separate):
    x, indices, _ = problem()
    module = GraphPath(PathwayGAT(*indices, x.shape[1], NODES), separate_heads=separate).eval()
    torch.nn.init.constant_(module.readout_bias, 0.2)
    wanted = module.embed(x).flatten(1) @ module.output_weight.flatten(0, 1)
    torch.testing.assert_close(module(x), wanted)


@pytest.mark.parametrize(
    ("bias", "output_weight", "message"),
    [
        (torch.zeros(()), torch.zeros(2, NODES, 1), "1 or heads"),
        (torch.zeros(()), torch.zeros(1, NODES - 1, 1), "1 or heads"),
        (torch.zeros(0), torch.zeros(1, NODES, 1), "scalar"),
        (torch.zeros(()).half(), torch.zeros(1, NODES, 1), "float32"),
    ],
)
def test_a_bad_output_layer_raises(bias, output_weight, message):
    x, indices, (weight, *vectors, _, _) = problem()
    with pytest.raises(ValueError, match=message):
        pathway_logits(x, weight, *indices, NODES, *vectors, bias, output_weight)
