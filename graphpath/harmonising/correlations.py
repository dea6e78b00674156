"""Whether new samples are the same kind of thing as training's, by how their genes co-vary.

Mapping gives any table training's means and deviations, even noise. It cannot give it training's
gene-to-gene correlations, which another platform keeps and another tissue keeps only in part.
"""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

#: The most variable genes are the ones that are particular to a tissue.
_GENES, _FEWEST_GENES = 300, 20
#: Shuffled names and noise agree at about 0. benchmarks/other_cohorts.py has the real figures.
OF_REAL_SAMPLES, _OF_ONE_TISSUE = 0.1, 0.35
#: With this many samples the bar for a tissue is halved, as few show their correlations poorly.
_HALVING_SAMPLES = 10
#: Fewer axes may be the classes themselves, which a batch of one class would not show.
_FEWEST_AXES = 3
#: Genes picked from a short list, or from z-scores, told no tissue from another.
_TRANSCRIPTOME, _STANDS_OUT = 3000, 1.25
_STEPS = 127


class Correlations(BaseModel):
    """Rank correlations among some ``genes`` in ``samples`` training samples, a byte for each.

    With ``tells_tissue``, those genes vary much more than the rest of a transcriptome.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    genes: list[str]
    matrix: bytes
    samples: int
    tells_tissue: bool

    @classmethod
    def of(cls, values: pd.DataFrame, scale: pd.Series) -> Self | None:
        """None where the genes have too little in common to be checked by it."""
        varied = scale.nlargest(_GENES)
        if len(varied) < _FEWEST_GENES:
            return None
        matrix = _correlations(values[varied.index])
        # Marchenko and Pastur's bound on the eigenvalues of noise.
        noise = (1 + np.sqrt(len(varied) / len(values))) ** 2
        if np.sum(np.linalg.eigvalsh(matrix) > 1.1 * noise) < _FEWEST_AXES:
            return None
        return cls(
            genes=varied.index.tolist(),
            matrix=(matrix * _STEPS).round().astype(np.int8).tobytes(),
            samples=len(values),
            tells_tissue=len(scale) >= _TRANSCRIPTOME
            and varied.median() > _STANDS_OUT * scale.median(),
        )

    def agreement(self, values: pd.DataFrame) -> float:
        """The cosine of the two sets of correlations, less sampling noise; NaN for few genes."""
        values = values.filter(self.genes).dropna(axis=1, thresh=len(values) // 2)
        values = values.loc[:, values.max() > values.min()]
        if values.shape[1] < _FEWEST_GENES:
            return np.nan
        columns = pd.Index(self.genes).get_indexer(values.columns)
        pairs = np.triu_indices(len(columns), 1)
        trained = np.frombuffer(self.matrix, np.int8).reshape(len(self.genes), -1) / _STEPS
        ours, theirs = trained[np.ix_(columns, columns)][pairs], _correlations(values)[pairs]
        strength = np.mean(ours**2) - 1 / (self.samples - 1)
        # Noise has no strength at all, and must not be divided by that.
        their_strength = max(np.mean(theirs**2) - 1 / (len(values) - 1), strength / 4)
        return np.mean(ours * theirs) / np.sqrt(strength * their_strength)

    def bar(self, samples: int, *, of_tissue: bool) -> float:
        """The least agreement of real samples, or of those from training's own tissue."""
        if not (of_tissue and self.tells_tissue):
            return OF_REAL_SAMPLES
        return _OF_ONE_TISSUE * samples / (samples + _HALVING_SAMPLES)


def _correlations(values: pd.DataFrame) -> np.ndarray:
    """Without each sample's overall level, which would correlate any genes."""
    ranks = values.rank(pct=True)
    ranks = (ranks - ranks.mean()).fillna(0).to_numpy()
    ranks = ranks - ranks.mean(axis=1, keepdims=True)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)
    return ranks.T @ ranks
