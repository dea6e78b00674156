"""Every finding that passes, of whatever kind, as rows of one table."""

import numpy as np
import pandas as pd

from graphpath.findings.changes import leanings
from graphpath.findings.evidence import FDR, Evidence
from graphpath.findings.pathways import differing, standing_out

_COLUMNS = [
    *("kind", "class", "id", "name", "layer", "change", "direction", "genes", "p_value", "fdr"),
    *("group", "scale", "reversed", "output", "sign", "members"),
]
_GENES_LISTED = 5


def passing(evidence: Evidence, pathways: pd.DataFrame, loci: pd.DataFrame) -> pd.DataFrame:
    """The pathways, activities, loci and genes, each kind in order of evidence.

    ``sign`` is that of the effect on the ``output``, or 0 for a pathway whose genes go both ways.
    ``members`` is a pathway's position in the network, or else its genes' in the catalogue.
    """
    named = pathways[["name", "group"]].assign(
        id=pathways["pathway"], genes=pathways["leading_genes"], members=pathways.index
    )
    activities = named.join(differing(evidence)).sort_values("p_value", kind="stable")
    # The activity of calls follows one driver, which is a finding about that gene.
    layers = evidence.catalogue.layers
    continuous = [name for name, (sort, _) in layers.items() if sort == "continuous"]
    loci = loci[loci["fdr"] <= FDR]
    parts = {
        "pathway": named.join(standing_out(evidence)),
        "activity": activities[activities["layer"].isin(continuous)],
        "locus": loci.assign(
            id=loci["locus"],
            name=loci["locus"],
            genes=[", ".join(each.split(", ")[:_GENES_LISTED]) for each in loci["genes"]],
            sign=np.sign(loci["z"]),
        ),
        "gene": _genes(evidence, with_copy_number=loci.empty),
    }
    rows = [
        row | {"kind": kind}
        for kind, part in parts.items()
        for row in part[part["fdr"] <= FDR].to_dict("records")
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"output": int})
    outcome, output = evidence.catalogue.dataset.outcome, table["output"].to_numpy()
    return table.assign(
        direction=leanings(table["sign"].to_numpy(), outcome, output),
        genes=table["genes"].astype(object).where(table["genes"].notna(), ""),
        reversed=table["reversed"].eq(True),
        **{"class": np.array(outcome.classes)[output] if outcome.task == "multiclass" else ""},
    )


def passing_edges(crosstalk: pd.DataFrame) -> pd.DataFrame:
    """The rows of a `crosstalk_table` that pass, named as findings."""
    edges = crosstalk[crosstalk["fdr"] <= FDR]
    return edges.assign(
        kind="crosstalk",
        id=edges["source"].astype(str).str.cat(edges["target"].astype(str), "|"),
        name=edges["source_name"].astype(str).str.cat(edges["target_name"].astype(str), " with "),
        change="interaction",
        reversed=False,
    )


def _genes(evidence: Evidence, with_copy_number: bool) -> pd.DataFrame:
    """Each gene's strongest change. Gains and losses are left to loci, where there are any."""
    catalogue = evidence.catalogue
    changes = catalogue.changes.to_frame(index=False)
    z = np.moveaxis(np.nan_to_num(evidence.z), 1, 0)
    if not with_copy_number:
        z[:, changes["layer"].isin(catalogue.copy_number)] = 0
    change, output = np.unravel_index(np.abs(z).reshape(len(z), -1).argmax(axis=1), z.shape[1:])
    genes = np.arange(len(z))
    strongest = z[genes, change, output]
    table = evidence.gene_tests((change, genes, output), strongest).assign(
        id=catalogue.names,
        name=catalogue.names,
        layer=changes["layer"].to_numpy()[change],
        change=changes["change"].to_numpy()[change],
        output=output,
        sign=np.sign(strongest),
        members=list(genes[:, None]),
    )
    return table.iloc[np.argsort(-np.abs(strongest), kind="stable")]
