"""Pathways and genes, ranked by their contribution to held-out patients over all fits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphpath.data import PathwayNetwork, picker
from graphpath.explain.summary import Summary, by_output
from graphpath.findings.changes import directions
from graphpath.findings.evidence import FDR, Catalogue, Evidence, tests
from graphpath.findings.groups import lead_genes, strongest_first
from graphpath.findings.loci import COLUMNS, twins
from graphpath.findings.pathways import named_pathways, pathway_table

_PAPER_TOP_PATHWAYS = 20


class Credit:
    """What the fits attribute to each gene of the catalogue, shared among twins in copy number.

    ``by_fit`` is (fits, genes), ``by_layer`` has (genes, outputs) arrays, and ``effects`` is
    (changes, genes, outputs), with signs.
    """

    def __init__(self, catalogue: Catalogue, summaries: Sequence[Summary]) -> None:
        genes, fits = catalogue.genes, len(summaries)
        self.by_fit = np.zeros((fits, len(genes)))
        self.by_layer: dict[str, np.ndarray] = {}
        self.effects = np.zeros((len(catalogue.changes), len(genes), catalogue.outputs), np.float32)
        self.used, self.shared_with = np.zeros(len(genes), bool), np.zeros(len(genes), int)
        for each in summaries:
            changes = pd.MultiIndex.from_frame(each["effects"][["layer", "change"]])
            changes = catalogue.changes.get_indexer(changes)
            rows, known = genes.get_indexer(each["effects"]["gene"]), changes >= 0
            self.effects[changes[known], rows[known]] += by_output(each["effects"])[known] / fits
        for layer in catalogue.layers:
            by_fit, by_class = np.zeros_like(self.by_fit), np.zeros(self.effects.shape[1:])
            for fit, each in enumerate(summaries):
                features = each["features"][each["features"]["layer"] == layer]
                rows = genes.get_indexer(features["gene"])
                by_fit[fit, rows] = by_output(features).mean(axis=1)
                by_class[rows] += by_output(features) / fits
                self.used[rows] = True
            if layer in catalogue.copy_number:
                leaders = twins(catalogue, layer, by_fit.sum(axis=0))
                blocks = picker(leaders, len(genes))
                sizes = np.bincount(leaders)[leaders, None]
                by_fit = ((blocks @ by_fit.T)[leaders] / sizes).T
                by_class = (blocks @ by_class)[leaders] / sizes
                for change in np.flatnonzero(catalogue.changes.isin([layer], level="layer")):
                    self.effects[change] = (blocks @ self.effects[change])[leaders] / sizes
                self.shared_with = np.maximum(self.shared_with, sizes.ravel() - 1)
            self.by_fit += by_fit
            self.by_layer[layer] = by_class
        self.importance = self.by_fit.mean(axis=0)
        self.used |= self.importance > 0


def rank_pathways(evidence: Evidence, credit: Credit, summaries: Sequence[Summary]) -> pd.DataFrame:
    """The rows of pathways.csv, in order of evidence, indexed by position in the network."""
    catalogue, network = evidence.catalogue, evidence.catalogue.network

    def by_fit(column: str) -> np.ndarray:
        return np.array([each["nodes"][column][: len(network.ids)] for each in summaries], float)

    own, neighbours = by_fit("own").mean(axis=0), by_fit("neighbours").mean(axis=0)
    neighbour_share = pd.Series(neighbours / np.where(neighbours > 0, own + neighbours, 1))
    sizes = by_fit("size").max(axis=0).astype(int)
    weights = pd.Series(by_fit("weight").mean(axis=0))
    importance = _node_importance(summaries, network).mean(axis=2)
    # Squared, since independent genes add their variances to a pathway's.
    table = pathway_table(evidence, credit.importance**2)
    leading = _change_of(table["lead_gene"].sort_index(), catalogue, credit)
    used = _stability(importance, leading).assign(
        own_share=1 - neighbour_share,
        neighbour_share=neighbour_share,
        paper_weight=weights,
        paper_rank=_ranks(weights),
    )
    return table.join(used).assign(size=pd.Series(sizes), no_measured_gene=pd.Series(sizes == 0))


def rank_loci(loci: pd.DataFrame, catalogue: Catalogue, credit: Credit) -> pd.DataFrame:
    """The rows of loci.csv: those of a `locus_table` that pass or that the model uses."""
    changes = [
        catalogue.changes.get_loc(each)
        for each in loci[["layer", "change"]].itertuples(False, None)
    ]
    rows = zip(changes, loci["members"], loci["output"], strict=True)
    effects = np.array([credit.effects[where].sum() for where in rows], np.float32)
    table = loci[COLUMNS].assign(importance=np.abs(effects), effect=effects)
    table = table[(effects != 0) | (table["fdr"] <= FDR)]
    return table.sort_values("importance", ascending=False, kind="stable")


def rank_genes(evidence: Evidence, credit: Credit, pathways: pd.DataFrame) -> pd.DataFrame:
    """The rows of genes.csv, indexed by position in the catalogue."""
    catalogue, used = evidence.catalogue, np.flatnonzero(credit.used)
    members = catalogue.members[used]
    leading = pathways["paper_weight"].where(pathways["paper_rank"] <= _PAPER_TOP_PATHWAYS, 0)
    changes = _gene_changes(evidence, credit).iloc[used].reset_index(drop=True)
    table = _stability(credit.by_fit[:, used], changes)
    table.insert(0, "gene", catalogue.names[used])
    table["pathways"] = members.sum(axis=1).astype(int)
    for layer, importance in credit.by_layer.items():
        table[f"importance_{layer}"] = importance[used].mean(axis=1).astype("float32")
    table["paper_score"] = (members @ leading.sort_index().to_numpy()).astype("float32")
    table["paper_rank"] = _ranks(table["paper_score"])
    shared_with = credit.shared_with[used] * table["change"].isin(["gain", "loss"])
    table = table.assign(locus=catalogue.bands[used], shared_with=shared_with)
    return table.join(changes[["p_value", "fdr", "reversed"]]).set_axis(used).sort_values("rank")


def pathway_genes(
    catalogue: Catalogue, credit: Credit, pathways: pd.DataFrame, genes: pd.DataFrame
) -> pd.DataFrame:
    """Each pathway's measured genes, both in the order of their rankings."""
    pairs = strongest_first(catalogue.members[:, pathways.index], credit.importance)
    described = genes[["importance", "layer", "change", "direction"]]
    described = described.reindex(range(len(catalogue.genes))).fillna({"importance": 0}).fillna("")
    described.insert(0, "gene", catalogue.names)
    table = described.iloc[pairs["gene"]].reset_index(drop=True)
    table.insert(0, "pathway", pathways["pathway"].to_numpy()[pairs["pathway"]])
    return table


def pathways_by_class(
    evidence: Evidence, credit: Credit, summaries: Sequence[Summary], pathways: pd.DataFrame
) -> pd.DataFrame:
    catalogue = evidence.catalogue
    importance = _node_importance(summaries, catalogue.network).mean(axis=0)
    of_genes = np.sum([*credit.by_layer.values()], axis=0)
    tested = tests(evidence.sets, over=(0, 3))
    smallest = np.nan_to_num(evidence.sets, nan=1).min(axis=(0, 3))
    tables = []
    for output, name in enumerate(catalogue.dataset.outcome.classes):
        leads = lead_genes(catalogue.members, of_genes[:, output] ** 2, catalogue.names)
        parts = [
            _change_of(leads["lead_gene"], catalogue, credit, output),
            tested.iloc[output :: catalogue.outputs].reset_index(drop=True),
            leads["lead_gene"],
            pathways["group"],
        ]
        table = _for_class(name, named_pathways(catalogue.network), importance[:, output], parts)
        tables.append(table.iloc[np.lexsort((smallest[table.index, output], table["p_value"]))])
    return pd.concat(tables)


def genes_by_class(evidence: Evidence, credit: Credit) -> pd.DataFrame:
    catalogue, importance = evidence.catalogue, np.sum([*credit.by_layer.values()], axis=0)
    names, tables = pd.DataFrame({"gene": catalogue.names}), []
    for output, name in enumerate(catalogue.dataset.outcome.classes):
        changes = _gene_changes(evidence, credit, output).assign(locus=catalogue.bands)
        table = _for_class(name, names, importance[:, output], [changes])
        tables.append(table[table["importance"] > 0])
    return pd.concat(tables)


def mean_attention(summaries: Sequence[Summary], network: PathwayNetwork) -> pd.DataFrame:
    """The rows of attention.csv, with the names of both ends."""
    rows = pd.concat([each["attention"] for each in summaries])
    table = rows.groupby(["source", "target", "head"], as_index=False)["weight"].mean()
    names = network.pathways.set_index("id")["name"]
    named = {
        f"{end}_name": table[end].map(names).fillna(table[end]) for end in ("source", "target")
    }
    return table.assign(**named).sort_values(["target", "head", "source"])


def rank_auxiliary(summaries: Sequence[Summary]) -> pd.DataFrame:
    """Auxiliary nodes and covariates, with their importance on the pathways' scale."""
    terms = [
        (kind, name, float(values.mean()))
        for each in summaries
        for kind, frame in (
            ("auxiliary", each["nodes"][each["nodes"]["auxiliary"]]),
            ("covariate", each["covariates"]),
        )
        for name, values in zip(frame["name"], by_output(frame), strict=True)
    ]
    table = pd.DataFrame(terms, columns=["kind", "name", "importance"])
    importance = table.groupby(["kind", "name"])["importance"].sum() / len(summaries)
    return importance.astype("float32").sort_values(ascending=False).reset_index()


def _node_importance(summaries: Sequence[Summary], network: PathwayNetwork) -> np.ndarray:
    """(fits, pathways, outputs)."""
    return np.array([by_output(each["nodes"])[: len(network.ids)] for each in summaries], float)


def _change_of(
    leads: pd.Series, catalogue: Catalogue, credit: Credit, output: int | None = None
) -> pd.DataFrame:
    """Each pathway's change is that of its lead gene, which stands beside it."""
    positions = {name: position for position, name in enumerate(catalogue.names)}
    genes = leads.map(positions).fillna(-1).to_numpy(int)
    return _leading_change(credit.effects[:, genes] * (genes >= 0)[:, None], catalogue, output)[0]


def _for_class(
    name: str, labels: pd.DataFrame, importance: np.ndarray, parts: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    table = labels.assign(importance=importance.astype("float32"))
    table.insert(0, "class", name)
    table["rank"] = _ranks(table["importance"])
    return pd.concat([table, *parts], axis=1).sort_values("rank")


def _gene_changes(evidence: Evidence, credit: Credit, output: int | None = None) -> pd.DataFrame:
    """Each gene's leading change, with the test of just that change, class and direction."""
    table, where = _leading_change(credit.effects, evidence.catalogue, output)
    return table.join(evidence.gene_tests(where, table["effect"].to_numpy()))


def _leading_change(
    effects: np.ndarray, catalogue: Catalogue, output: int | None = None
) -> tuple[pd.DataFrame, tuple[np.ndarray | int, ...]]:
    """``layer, change, direction, effect`` of each item's weightiest change, and its position.

    With several classes and no ``output``, the direction is the class that it favours most.
    """
    items = np.arange(effects.shape[1])
    size = np.abs(effects).sum(axis=2) if output is None else np.abs(effects[..., output])
    change = size.argmax(axis=0)
    outputs = effects[change, items].argmax(axis=1) if output is None else output
    effect = effects[change, items, outputs]
    table = catalogue.changes.to_frame(index=False).iloc[change].reset_index(drop=True)
    table[effect == 0] = ""
    direction = directions(effect, catalogue.dataset.outcome, outputs)
    return table.assign(direction=direction, effect=effect), (change, items, outputs)


def _stability(importance: np.ndarray, leading: pd.DataFrame) -> pd.DataFrame:
    """Mean importance, its rank, and how the rank varies among the (fits, items) values."""
    # Ties take the worst rank, so that items with no contribution are never in the top ten.
    ranks = pd.DataFrame(importance.T).rank(ascending=False, method="max").to_numpy(int)
    table = pd.DataFrame({"importance": importance.mean(axis=0).astype("float32")})
    return table.join(leading[["layer", "change", "direction"]]).assign(
        rank=_ranks(table["importance"]),
        rank_low=np.quantile(ranks, 0.05, axis=1, method="lower"),
        rank_high=np.quantile(ranks, 0.95, axis=1, method="higher"),
        top_ten_frequency=(ranks <= 10).mean(axis=1),
    )


def _ranks(values: pd.Series) -> pd.Series:
    return values.rank(ascending=False, method="first").astype(int)
