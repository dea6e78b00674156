"""The subtypes themselves, as a model that assigns any patient and can be saved."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from graphpath.data import Cohort
from graphpath.files import read_arrays, write_arrays
from graphpath.subtyping.blocks import COPY_NUMBER, Block, Reader, fit_readers, read_blocks
from graphpath.subtyping.space import Axes, Space
from graphpath.training import Saved

#: The model's name in a folder.
SUBTYPES = "subtypes"
RESAMPLES, RESAMPLED_SHARE = 50, 0.8
#: The share of a subtype's own patients who resemble it too little to be assigned, were they new.
LEAST_TYPICAL = 0.02
_MOST_FITTED = 5000
_STARTS, _RESAMPLE_STARTS = 30, 3
_MOST_STEPS = 100


def k_means(
    places: np.ndarray, k: int, starts: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The centroids, and the sum of squares that they leave."""
    from sklearn.cluster import KMeans

    model = KMeans(k, n_init=starts, max_iter=_MOST_STEPS, random_state=rng.integers(2**31))
    return model.fit(places).cluster_centers_, model.inertia_


def nearest(places: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    return (places @ centroids.T - (centroids**2).sum(axis=1) / 2).argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Atlas:
    """Where any patient lies among those of one cohort."""

    readers: dict[str, Reader]
    space: Space

    @classmethod
    def fit(cls, cohort: Cohort, rng: np.random.Generator) -> tuple[Self, list[Block]]:
        """It comes with the blocks of the patients from whom it was learned."""
        if len(cohort) > _MOST_FITTED:
            cohort = cohort.take(np.sort(rng.permutation(len(cohort))[:_MOST_FITTED]))
        readers = fit_readers(cohort)
        blocks = read_blocks(readers, cohort)
        return cls(readers, Space.fit(blocks)), blocks

    def place(self, cohort: Cohort) -> np.ndarray:
        parts = np.array_split(np.arange(len(cohort)), 1 + len(cohort) // _MOST_FITTED)
        cohorts = map(cohort.take, parts) if len(parts) > 1 else [cohort]
        return np.vstack([self.space.place(read_blocks(self.readers, each)) for each in cohorts])


@dataclass(frozen=True, eq=False)
class Centroids:
    """A patient's score for a subtype is the share of resampled clusterings that put her in it.

    Attributes
    ----------
    resampled : (resamples, subtypes, axes)
        The centroids, with the largest subtype first.
    least : (subtypes,)
        The cosine with a subtype's mean centroid below which a patient does not fit it.
    """

    atlas: Atlas
    resampled: np.ndarray
    least: np.ndarray

    @classmethod
    def fit(cls, atlas: Atlas, places: np.ndarray, k: int, rng: np.random.Generator) -> Self:
        if k == 1:
            return cls(atlas, places.mean(axis=0)[None, None], np.array([-np.inf]))
        places = places[rng.permutation(len(places))[:_MOST_FITTED]]
        best = k_means(places, k, _STARTS, rng)[0]
        resampled = np.array([_resampled(places, best, rng) for _ in range(RESAMPLES)])
        sizes = np.bincount(_votes(places, resampled).argmax(axis=1), minlength=k)
        if not sizes.all():  # a subtype that the resamples seldom find must still have its own
            resampled = np.concatenate([resampled, [best] * (RESAMPLES + 1)])
            sizes = np.bincount(nearest(places, best), minlength=k)
        resampled = resampled[:, np.argsort(-sizes, kind="stable")]
        subtypes, cosines = _likeness(places, resampled)
        least = pd.Series(cosines).groupby(subtypes).quantile(LEAST_TYPICAL).reindex(range(k))
        return cls(atlas, resampled, least.to_numpy())

    def votes(self, places: np.ndarray) -> np.ndarray:
        return _votes(places, self.resampled)

    def predict(self, cohort: Cohort) -> np.ndarray:
        return self.votes(self.atlas.place(cohort))

    def fits_none(self, cohort: Cohort) -> np.ndarray:
        subtypes, cosines = _likeness(self.atlas.place(cohort), self.resampled)
        return cosines < self.least[subtypes]

    def reliance(self) -> pd.DataFrame:
        """Each layer by how far apart it holds the subtypes, and each gene by its part in that."""
        apart, tables, start = self.resampled.mean(axis=0), [], 0
        for (name, reader), axes in zip(self.atlas.readers.items(), self.atlas.space.axes):  # noqa: B905
            own = apart[:, start : (start := start + len(axes.centre))]
            weights = np.abs(axes.loadings @ own.T).sum(axis=1) + 1e-30
            weights = weights.reshape(1 + (reader.sort == COPY_NUMBER), -1).sum(axis=0)
            weights *= (np.sum(own**2) + 1e-12) / weights.sum()
            tables.append(pd.DataFrame({"layer": name, "gene": reader.genes, "weight": weights}))
        table = pd.concat(tables, ignore_index=True)
        return table.assign(weight=table["weight"] / table["weight"].sum())

    def save(self, folder: Path) -> None:
        space, words = self.atlas.space, {}
        arrays = {"resampled": self.resampled, "least": self.least}
        arrays |= {name: getattr(space, name) for name in ("mean", "scales", "covariance")}
        for at, (name, reader) in enumerate(self.atlas.readers.items()):
            words[name] = reader.sort, [*reader.genes], reader.altered.to_dict()
            own = vars(space.axes[at]) | {"quantiles": reader.quantiles, "spread": reader.spread}
            arrays |= {f"{at}:{key}": array for key, array in own.items()}
        (folder / "layers.json").write_text(json.dumps(words), encoding="utf-8")
        write_arrays(folder / "centroids.safetensors", arrays)

    @classmethod
    def load(cls, saved: Saved) -> Self:
        arrays = read_arrays(saved.folder / "centroids.safetensors")
        words, readers, axes = json.loads((saved.folder / "layers.json").read_bytes()), {}, []
        for at, (name, (sort, genes, altered)) in enumerate(words.items()):
            scale = arrays[f"{at}:quantiles"], arrays[f"{at}:spread"]
            readers[name] = Reader(sort, pd.Index(genes), *scale, pd.Series(altered, dtype=int))
            axes.append(Axes(*(arrays[f"{at}:{key}"] for key in Axes.__annotations__)))
        space = Space(axes, arrays["mean"], arrays["scales"], arrays["covariance"])
        return cls(Atlas(readers, space), arrays["resampled"], arrays["least"])


def _resampled(places: np.ndarray, best: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Centroids found afresh in some of the patients, in the order that best matches ``best``."""
    from scipy.optimize import linear_sum_assignment

    k = len(best)
    rows = rng.permutation(len(places))[: max(round(RESAMPLED_SHARE * len(places)), k)]
    found = k_means(places[rows], k, _RESAMPLE_STARTS, rng)[0]
    shared = np.bincount(k * nearest(places, best) + nearest(places, found), minlength=k * k)
    return found[linear_sum_assignment(shared.reshape(k, k), maximize=True)[1]]


def _votes(places: np.ndarray, resampled: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    one_hot = np.eye(len(resampled[0]))
    return np.sum([one_hot[nearest(places, each)] for each in resampled], axis=0) / len(resampled)


def _likeness(places: np.ndarray, resampled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's subtype, and her cosine with its mean centroid."""
    subtypes = _votes(places, resampled).argmax(axis=1)
    centroids = resampled.mean(axis=0)[subtypes]
    lengths = np.linalg.norm(centroids, axis=1) + 1e-9
    return subtypes, (places * centroids).sum(axis=1) / lengths
