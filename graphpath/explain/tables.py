"""The tables of explanations that a run, an estimator and ``predict --explain`` give."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from graphpath.data import Cohort, Dataset, PathwayNetwork
from graphpath.explain import rankings
from graphpath.explain.embedding import tsne_table
from graphpath.explain.patients import chunks, patient_tables
from graphpath.explain.summary import Summary, summarise
from graphpath.explain.values import Burden, with_values
from graphpath.features.encoding import LayerEncoding
from graphpath.findings.evidence import Catalogue, Evidence
from graphpath.findings.leading import tables_of
from graphpath.findings.loci import locus_table
from graphpath.findings.pathways import pathway_table
from graphpath.findings.portrait import portrait_tables
from graphpath.plugin.settings import ExplainOptions
from graphpath.training import Capabilities, Explainer, Fitted

_Crosstalk = Callable[[], pd.DataFrame | None]
_OF_PATIENTS = ("patient_pathways", "patient_genes")


def explanation_tables(
    dataset: Dataset,
    network: PathwayNetwork,
    summaries: Sequence[Summary],
    crosstalk: _Crosstalk = lambda: None,
    tsne: Callable[[], pd.DataFrame] | None = None,
) -> dict[str, pd.DataFrame]:
    """All of a run's tables of findings, by name. ``summaries`` may be empty.

    ``crosstalk`` and ``tsne`` wait for those tables, which may be in the making elsewhere.
    """
    catalogue = Catalogue(dataset, network)
    tables = _ranking_tables(catalogue, summaries, crosstalk)
    tables |= portrait_tables(dataset, network, tables["pathways"])
    if summaries:
        tables["attention"] = rankings.mean_attention(summaries, network)
        tables["edges"] = network.edges
        scales = {
            name: LayerEncoding.fit(layer)
            for name, (sort, layer) in catalogue.layers.items()
            if sort == "continuous"
        }
        unmeasured = tables["pathways"].query("no_measured_gene")["pathway"]
        held_out = {name: _first_held_out(summaries, name) for name in _OF_PATIENTS}
        tables |= with_values(held_out, dataset.cohort, network, scales, unmeasured, {})
    tables["tsne"] = tsne() if tsne else tsne_table(dataset, summaries[0] if summaries else None)
    return tables


def model_tables(
    fitted: Fitted, dataset: Dataset, network: PathwayNetwork
) -> dict[str, pd.DataFrame]:
    """One model's rankings on ``dataset``, and the tests, as a run's files of those names."""
    explain = Capabilities.of(fitted).explain
    summaries = [summarise(explain, dataset, patients=False)] if explain else []
    return _ranking_tables(Catalogue(dataset, network), summaries)


def explain_patients(
    explainers: Sequence[Explainer],
    cohort: Cohort,
    network: PathwayNetwork,
    classes: Sequence[str],
    scales: Mapping[str, LayerEncoding],
    options: ExplainOptions,
    burdens: Mapping[str, Burden] | None = None,
    offset: float = 0,
) -> dict[str, pd.DataFrame]:
    """``patient_pathways`` and ``patient_genes`` for new patients, by the mean of some fits.

    ``scales`` are those of the continuous layers in training, and ``burdens`` of its calls.
    """
    parts = []
    for rows in chunks(cohort, classes, len(explainers)):
        explanations = [explain(cohort.take(rows)) for explain in explainers]
        parts.append(patient_tables(explanations, classes, options, offset))
    tables = {name: pd.concat(part[name] for part in parts) for name in _OF_PATIENTS}
    features = pd.DataFrame(
        [(name, gene) for name, layer in cohort.layers.items() for gene in layer.genes],
        columns=["layer", "gene"],
    )
    sizes = cohort.membership(network, features).sum(axis=0)
    trained = explanations[0].nodes["size"].to_numpy()[: len(sizes)]
    unmeasured = network.ids[(sizes == 0) | (trained == 0)]
    return with_values(tables, cohort, network, scales, unmeasured, burdens or {})


def _ranking_tables(
    catalogue: Catalogue, summaries: Sequence[Summary], crosstalk: _Crosstalk = lambda: None
) -> dict[str, pd.DataFrame]:
    evidence = Evidence.of(catalogue)
    loci = locus_table(evidence)
    if not summaries:
        return tables_of(evidence, pathway_table(evidence), loci, crosstalk())
    credit = rankings.Credit(catalogue, summaries)
    pathways = rankings.rank_pathways(evidence, credit, summaries)
    genes = rankings.rank_genes(evidence, credit, pathways)
    tables = tables_of(evidence, pathways, loci, crosstalk()) | {
        "genes": genes,
        "pathway_genes": rankings.pathway_genes(catalogue, credit, pathways, genes),
        "auxiliary": rankings.rank_auxiliary(summaries),
    }
    if catalogue.copy_number:
        tables["loci"] = rankings.rank_loci(loci, catalogue, credit)
    if catalogue.outputs > 1:
        tables["pathways_by_class"] = rankings.pathways_by_class(
            evidence, credit, summaries, pathways
        )
        tables["genes_by_class"] = rankings.genes_by_class(evidence, credit)
    tables["findings"] = _with_importance(tables)
    return {name: table.reset_index(drop=True) for name, table in tables.items()}


def _with_importance(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The findings, each with its importance in the model, if it has one."""
    findings, importance = tables["findings"], []
    for kinds, name, keys in (
        (["pathway", "activity"], "pathways", ["pathway"]),
        (["gene"], "genes", ["gene"]),
        (["locus"], "loci", ["locus", "class", "layer", "change"]),
    ):
        if name in tables:
            rows = findings[findings["kind"].isin(kinds)].rename(columns={"id": keys[0]})
            known = tables[name].groupby(keys)["importance"].max()
            importance.append(
                rows[keys].astype(object).join(known, on=keys)["importance"].fillna(0)
            )
    return findings.assign(importance=pd.concat(importance).astype("float32"))


def _first_held_out(summaries: Sequence[Summary], name: str) -> pd.DataFrame:
    """Each sample's rows from the first fit that held it out."""
    tables, seen = [], pd.Index([])
    for repeat, each in enumerate(summaries):
        table = each[name][~each[name]["sample"].isin(seen)]
        tables.append(table.assign(repeat=repeat))
        seen = seen.union(table["sample"].unique(), sort=False)
    return pd.concat(tables)
