"""What the page says of each patient: the largest reasons for her score, and any doubt of it."""

import numpy as np
import pandas as pd
from scipy.special import logit

from graphpath.model.nodes import OTHER_GENES

_LISTED, _NAMED = 10, 3
#: A call is near its threshold within this factor of the odds, or of the hazard.
_NEAR = {"binary": 2, "survival": 1.1}


def with_doubts(scores: pd.DataFrame, task: str) -> pd.DataFrame:
    """With ``doubt`` in words, and ``prediction_set`` only where it holds more than the call."""
    known = scores.reindex(columns=["score", "threshold", "splits", "agreeing"]).astype(float)
    doubt = pd.Series("", scores.index, object)
    if "prediction_set" in scores:  # which is a better measure than the distance from a threshold
        sets = scores["prediction_set"].astype(object).mask(lambda s: s == scores["prediction"])
        scores = scores.assign(prediction_set=sets.fillna("").str.replace("|", " or "))
    elif task == "multiclass":
        doubt[known["score"] < 0.5] = "under 50%"
    elif task in _NEAR:
        gap = (
            logit(known["score"]) - logit(known["threshold"])
            if task == "binary"
            else known["score"]
        )
        doubt[gap.abs() < np.log(_NEAR[task])] = "near the threshold"
    doubt[known["agreeing"] < known["splits"]] = "splits disagree"
    return scores.assign(doubt=doubt)


def reasons(
    scores: pd.DataFrame, terms: pd.DataFrame, genes: pd.DataFrame, task: str
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The scores with the ``logit`` to explain, and the terms and genes by ``patient``, her row.

    Those beyond her largest are summed, so that nothing is left out.
    """
    keys = ["sample", "class"] if "class" in terms else ["sample"]
    cases = terms.drop_duplicates(keys)[[*keys, "logit"]].sort_values("logit", ascending=False)
    if "class" in terms:  # the class that is called, or else the one with the largest logit
        called = cases["sample"].map(scores.set_index("sample")["prediction"]) == cases["class"]
        cases = cases.iloc[np.argsort(~called, kind="stable")]
    scores = scores.merge(cases.drop_duplicates("sample"), how="left")
    # A known prevalence moves a probability, and older runs did not centre the terms of a risk.
    if task in ("binary", "survival"):
        own = logit(scores["score"]) if task == "binary" else scores["score"]
        scores["logit"] = scores["logit"].mask(np.isfinite(own) & scores["logit"].notna(), own)
    positions = scores[keys].assign(patient=np.arange(len(scores)))
    return scores, _terms(terms.merge(positions)), _genes(genes.merge(positions))


def _terms(terms: pd.DataFrame) -> pd.DataFrame:
    terms = terms[(terms["kind"] != "constant") & (terms["contribution"] != 0)]
    is_pathway = terms["kind"] == "pathway"
    is_late = is_pathway & (is_pathway.groupby(terms["patient"]).cumsum() > _LISTED)
    is_rest = is_late | (terms["kind"] == "other")
    rest = terms[is_rest]
    sums = rest.groupby("patient")["contribution"].transform("sum")
    # The sum names the genes of its largest part that goes its way.
    push = rest["contribution"] * np.sign(sums)
    rest = rest.assign(kind="other", pathway="", name="", contribution=sums)
    rest = rest.loc[push.groupby(rest["patient"]).idxmax()]
    columns = ["patient", "kind", "pathway", "name", "value", "measurement", "typical"]
    return pd.concat([terms[~is_rest], rest]).filter([*columns, "contribution"])


def _genes(genes: pd.DataFrame) -> pd.DataFrame:
    if "repeat" in genes:
        genes = genes[genes["repeat"] == genes.groupby("patient")["repeat"].transform("min")]
    genes = genes[genes["attribution"] != 0].sort_values("attribution", key=abs, ascending=False)
    largest = genes[genes["gene"] != OTHER_GENES].groupby("patient").head(_LISTED)
    rest, keys = genes.drop(largest.index), ["patient", "layer"]
    sums = rest.groupby(keys)["attribution"]
    # The sum names its largest genes that go its way.
    leads = rest[(rest["gene"] != OTHER_GENES) & (rest["attribution"] * sums.transform("sum") > 0)]
    leads = leads.groupby(keys).head(_NAMED)
    names = (leads["gene"] + " " + leads.get("value", "") + ", ").astype(object)
    names = names.groupby([leads[key] for key in keys]).sum().astype(str).str[:-2]
    rest = sums.sum().to_frame().assign(gene=OTHER_GENES, value=names).reset_index()
    columns = ["patient", "layer", "gene", "value", "measurement", "attribution"]
    return pd.concat([largest, rest]).filter(columns)
