"""What a fitted GraphPath model says about some samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

#: A sample has at most this many attributions.
_MOST_ATTRIBUTIONS = 50_000


@dataclass(frozen=True, eq=False)
class Explanation:
    """An exact split of the model's logits.

    ``constant + contributions.sum(1) + covariate_contributions.sum(1) == logits``, and every
    contribution has mean zero over the training samples. The last axis is the output: one for
    each class of a multiclass outcome, otherwise just one.

    Attributes
    ----------
    nodes : ``pathway, name, size, degree, auxiliary``
        The network's pathways in order, then any auxiliary node of the model (such as burden).
        ``size`` counts the pathway's genes that were measured in training.
    contributions, own : (samples, nodes, outputs)
        ``own`` is what remains with the neighbours' messages silenced; the rest is theirs.
    features : ``layer, gene``
        Those that the model uses.
    attributions : (samples, features, outputs)
        Integrated gradients from the training mean.
    embedding : (samples, nodes), or wider where each head has its own
        The paper's ``p``. For the default model, the contributions.
    output_weights : (nodes, outputs)
        The paper's ``w_y``, or 0 for a node that is in no attention network.
    attention : ``source, target, head, weight``
        The mean over the samples; a target's weights sum to 1 in each head. A model that is
        additive has no rows.
    burdens
        For a layer with a node of burden: that node's (samples, levels, outputs) contributions by
        level of call, and each level's median count in training.
    """

    samples: pd.Index
    nodes: pd.DataFrame
    logits: np.ndarray
    constant: np.ndarray
    contributions: np.ndarray
    own: np.ndarray
    covariates: tuple[str, ...]
    covariate_contributions: np.ndarray
    features: pd.DataFrame
    attributions: np.ndarray
    embedding: np.ndarray
    output_weights: np.ndarray
    attention: pd.DataFrame
    burdens: Mapping[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


def attributed_genes(reliance: np.ndarray, outputs: int) -> np.ndarray:
    """The positions of the features that get attributions: those most relied on, ascending."""
    count = min(np.count_nonzero(reliance), _MOST_ATTRIBUTIONS // outputs)
    return np.sort(np.argsort(-reliance, kind="stable")[:count])
