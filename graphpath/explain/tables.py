"""The files of explanations that a run and ``predict --explain`` write."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, PathwayNetwork
from graphpath.explain import rankings
from graphpath.explain.embedding import tsne_table
from graphpath.explain.patients import MeanOverRepeats, gene_table, logit_terms, pathway_table
from graphpath.explain.summary import Summary
from graphpath.files.spreadsheet import write_csv

_PATHWAYS_PER_HELD_OUT_PATIENT = 25
_SAMPLES_AT_ONCE = 512


def explanation_tables(
    dataset: Dataset, network: PathwayNetwork, summaries: Sequence[Summary]
) -> dict[str, pd.DataFrame]:
    """A run's rankings, attention, patients' tables and t-SNE. ``summaries`` may be empty."""
    tables = {"tsne": tsne_table(dataset, summaries[0] if summaries else None)}
    if summaries:
        slopes = rankings.gene_slopes(summaries)
        pathways = rankings.rank_pathways(summaries, network, dataset, slopes)
        genes = [each["patient_genes"].assign(repeat=r) for r, each in enumerate(summaries)]
        tables |= {
            "pathways": pathways,
            "genes": rankings.rank_genes(summaries, network, dataset.outcome, slopes, pathways),
            "auxiliary": rankings.rank_auxiliary(summaries),
            "attention": rankings.mean_attention(summaries, network),
            "edges": network.edges,
            "patient_pathways": _held_out_patients(summaries, dataset.outcome.classes, pathways),
            "patient_genes": pd.concat(genes),
        }
    return {name: _with_symbols(table, dataset.cohort) for name, table in tables.items()}


def write_patient_explanations(
    models: Sequence[Any],
    cohort: Cohort,
    network: PathwayNetwork,
    classes: Sequence[str],
    out: Path,
    top_genes: int = 100,
) -> list[Path]:
    """Explain new patients by the mean of ``models``, in two files named after ``out``."""
    tables = [
        _explain_new(models, cohort.take(rows), network, classes, top_genes)
        for rows in _chunks(len(cohort))
    ]
    paths = [out.with_name(f"{out.stem}.{kind}.csv") for kind in ("pathways", "genes")]
    for path, parts in zip(paths, zip(*tables, strict=True), strict=True):
        write_csv(_with_symbols(pd.concat(parts), cohort), path)
    return paths


def _with_symbols(table: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Readers know a gene by their own files' symbol, not by the id that the network uses."""
    symbols = {k: v for layer in cohort.layers.values() for k, v in layer.symbols.items()}
    if "gene" not in table or not symbols:
        return table
    return table.assign(gene=[symbols.get(gene, gene) for gene in table["gene"]])


def _held_out_patients(
    summaries: Sequence[Summary], classes: Sequence[str], pathways: pd.DataFrame
) -> pd.DataFrame:
    tests = [each["samples"]["sample"] for each in summaries]
    samples = pd.Index(pd.concat(tests)).unique().sort_values()
    unmeasured = pd.Index(pathways.loc[pathways["no_measured_gene"], "pathway"])
    tables = []
    for rows in _chunks(len(samples)):
        terms = MeanOverRepeats(samples[rows])
        for test, each in zip(tests, summaries, strict=True):
            values = each["term_values"].to_numpy().reshape(len(test), len(each["terms"]), -1, 2)
            if (wanted := test.isin(terms.samples).to_numpy()).any():
                terms.add(test[wanted], each["terms"].drop(columns="importance"), values[wanted])
        tables.append(pathway_table(terms, classes, unmeasured, _PATHWAYS_PER_HELD_OUT_PATIENT))
    return pd.concat(tables)


def _chunks(samples: int) -> list[np.ndarray]:
    return np.array_split(np.arange(samples), -(-samples // _SAMPLES_AT_ONCE))


def _explain_new(
    models: Sequence[Any],
    cohort: Cohort,
    network: PathwayNetwork,
    classes: Sequence[str],
    top_genes: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    terms, genes = MeanOverRepeats(cohort.samples), MeanOverRepeats(cohort.samples)
    for model in models:
        explanation = model.explain(cohort)
        terms.add(explanation.samples, *logit_terms(explanation))
        genes.add(explanation.samples, explanation.features, explanation.attributions)
    measured = [gene for layer in cohort.layers.values() for gene in layer.genes.tolist()]
    unmeasured = network.ids[network.incidence(measured).sum(axis=0) == 0]
    return (
        pathway_table(terms, classes, unmeasured),
        gene_table(cohort.samples, genes.columns, genes.mean(), classes, top_genes),
    )
