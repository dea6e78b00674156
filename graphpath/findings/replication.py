"""Whether what one cohort supports holds in another."""

import pandas as pd

from graphpath.data import Dataset, PathwayNetwork
from graphpath.findings.changes import readable
from graphpath.findings.crosstalk import crosstalk_table, retest
from graphpath.findings.evidence import Catalogue, Evidence
from graphpath.findings.loci import locus_table
from graphpath.findings.passing import passing, passing_edges
from graphpath.findings.pathways import pathway_table
from graphpath.findings.retesting import Measures, holds

_NAMING = ["kind", "class", "id", "name", "layer", "change", "direction"]


def replication_table(
    training: Dataset, external: Dataset, network: PathwayNetwork
) -> pd.DataFrame:
    """The rows of replication.csv: every finding of ``training``, tested in ``external``.

    The two have the same classes. Each is tested on its own scale, so neither is harmonised.
    An effect is the partial correlation with the outcome. ``effect``, ``p_value`` and ``held``
    are the external cohort's, and are missing where it cannot test the finding.
    """
    parts = _main_effects(training, external, network), _edges(training, external, network)
    return pd.concat([each for each in parts if len(each)] or parts[:1], ignore_index=True)


def _main_effects(training: Dataset, external: Dataset, network: PathwayNetwork) -> pd.DataFrame:
    catalogue = Catalogue(training, network)
    evidence = Evidence.of(catalogue)
    findings = passing(evidence, pathway_table(evidence), locus_table(evidence))
    before = Measures(evidence, findings, training, catalogue.layers).test(training)
    after = Measures(evidence, findings, external, readable(external.cohort)).test(external)
    return _side_by_side(findings, before, after)


def _edges(training: Dataset, external: Dataset, network: PathwayNetwork) -> pd.DataFrame:
    edges = passing_edges(crosstalk_table(training, network))
    before, after = (retest(edges, each, network) for each in (training, external))
    held = holds(edges["z"], after["z"], after["p_value"])
    return _side_by_side(edges, before, after.assign(held=held))


def _side_by_side(
    findings: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame
) -> pd.DataFrame:
    return findings.reindex(columns=_NAMING).assign(
        training_effect=before["correlation"].astype("float32"),
        training_fdr=findings["fdr"],
        effect=after["correlation"].astype("float32"),
        p_value=after["p_value"],
        held=after["held"].astype("boolean").mask(after["p_value"].isna()),
    )
