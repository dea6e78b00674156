"""Bringing a continuous layer to the scale that it had in training."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from graphpath.data import Kind, Layer
from graphpath.errors import InputError
from graphpath.features.encoding import LayerEncoding
from graphpath.harmonising.correlations import Correlations
from graphpath.harmonising.doubts import Change, Doubt, UnsuitableReference
from graphpath.harmonising.platforms import (
    FEWEST_IN_REFERENCE,
    Platform,
    Variation,
    Verdict,
    inspected,
    shift_off_axes,
    watched_genes,
)

_AMPLE_REFERENCE = 30
#: In training deviations. A sample that is still this far once mapped was on a third scale.
_FAR_ONCE_MAPPED = 2.5
#: A sample this many times as far from the middle of a reference as most is no part of it.
_STRAY = 6
#: In training deviations. A shift under this leaves the calls as they were.
_HARMLESS_SHIFT = 0.35
#: Between two laboratories, patients moved along the axes by up to half of the shift off them.
_ALONG_AXES = 0.5


class Scale(BaseModel):
    """A continuous layer in training: each gene's mean and deviation, and how samples vary.

    ``origin`` is the kind that the values were before any logarithm. ``loadings`` are every
    gene's on the axes of ``variation``, as float16.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    encoding: LayerEncoding
    variation: Variation = Variation()
    loadings: bytes = b""
    correlations: Correlations | None = None
    origin: Kind

    @classmethod
    def of(cls, layer: Layer) -> Self:
        """``layer`` is on the models' scale."""
        assert layer.kind
        scale = cls(encoding=LayerEncoding.fit(layer), origin=layer.origin or layer.kind)
        if genes := scale.encoding.genes:
            deviations = scale._deviations(_inspected(layer))
            spreads = pd.Series(scale.encoding.scale, genes)
            scale.variation = Variation.of(deviations[watched_genes(spreads)])
            if scale.variation.axes:
                scale.loadings = scale.variation.loadings(deviations).astype("<f2").tobytes()
                scale.correlations = Correlations.of(deviations, spreads)
        return scale

    def harmonise(
        self, name: str, layer: Layer, reference: Layer | None, min_agreement: float | None = None
    ) -> tuple[Layer, Change | None, list[Doubt]]:
        """Whether and how to map is decided by the ``reference``, or else by the layer itself.

        ``min_agreement`` replaces the bar that `Correlations` sets.
        """
        if not (layer.assayed.any() and layer.genes.isin(self.encoding.genes).any()):
            return layer, None, []
        verdict, rows = self._judge(layer), np.flatnonzero(layer.assayed)
        basis, judged = self._basis(reference or layer, None if reference else verdict)
        count = len(basis.samples)
        if count >= FEWEST_IN_REFERENCE and min_agreement != 0:
            self._require_agreement(name, basis, judged, min_agreement)
        if not judged.differs:
            if reference and verdict.unlike.mean() > 0.5:
                raise not_of_the_reference(name)
            doubts = [Doubt("unlike training", name, rows[verdict.unlike])]
            if count < FEWEST_IN_REFERENCE:
                doubts += self._of_origin(name, layer, verdict)
            return layer, None, doubts
        if count < FEWEST_IN_REFERENCE:
            raise _needs_reference(name, layer, self, judged, count)
        basis = self._without_strays(basis)
        is_slight = judged.is_slight and bool(self.loadings)
        mapped, levelled = self._shifted(layer, basis) if is_slight else (None, None)
        mapped = mapped or self._mapped(layer, basis)
        distance = self._judge(mapped).distance
        is_far, is_mixed = distance > _FAR_ONCE_MAPPED, count < (reference or layer).assayed.sum()
        # Such a sample is from the training platform, though the others are not.
        stays = ~verdict.unlike & (verdict.distance < distance) & (is_far | is_mixed)
        if reference and (is_far & ~stays).mean() > 0.5:
            raise not_of_the_reference(name)
        if stays.all():
            return layer, None, []
        moved = np.isin(np.arange(len(layer.samples)), rows[~stays])
        mapped = replace(mapped, values=np.where(moved[:, None], mapped.dense(), layer.dense()))
        doubts = [Doubt("unlike training", name, rows[is_far & ~stays])]
        if levelled and not reference:
            # A class can differ off the axes too, and then what was removed was partly biology.
            doubts.append(Doubt("uncertain origin", name, rows, levelled.take(rows)))
        elif not reference:
            doubts.append(Doubt("unknown mix", name, rows[~stays]))
        source = f"{count:,} samples of {'the reference' if reference else 'this cohort'}"
        if is_slight:
            detail = (
                f"{name}: harmonised {moved.sum():,} samples by removing a small shift that the "
                f"{source} share, and that no mix of patients explains."
            )
            return mapped, Change("shifted", moved, detail), doubts
        detail = (
            f"{name}: harmonised {moved.sum():,} samples from another platform or scale (typically "
            f"{np.median(judged.distance):.1f} deviations from the training mean). Each gene was "
            f"mapped onto the training scale from the {source}, without labels, "
            "which takes them to be a mix of patients like training's."
        ) + (" So few make a noisy reference." if count < _AMPLE_REFERENCE else "")
        return mapped, Change("mapped", moved, detail), doubts

    def agreement(self, layer: Layer) -> float:
        """How far the samples keep training's correlations; NaN where that cannot be told."""
        if not self.correlations:
            return np.nan
        layer = layer.with_genes(layer.genes.intersection(self.correlations.genes))
        return self.correlations.agreement(self._deviations(_inspected(layer)))

    def _require_agreement(
        self, name: str, layer: Layer, verdict: Verdict, bar: float | None
    ) -> None:
        is_usual = not verdict.differs and np.median(verdict.excess) < _HARMLESS_SHIFT
        if not self.correlations or is_usual:
            return
        is_elsewhere = verdict.differs and not verdict.is_slight
        bar = bar or self.correlations.bar(len(layer.samples), of_tissue=is_elsewhere)
        if (agreement := self.agreement(layer)) < bar:
            raise InputError(
                f"The {name} values are not training's kind of sample on another platform: their "
                f"gene-to-gene correlations agree with training's at {agreement:.2f}, where "
                f"{bar:.2f} is needed. Check that the gene names belong to the values, and that "
                "the tissue is training's. To score another tissue on purpose, lower the setting "
                "predict.min_agreement."
            )

    def _of_origin(self, name: str, layer: Layer, verdict: Verdict) -> list[Doubt]:
        """A lone sample that lies well off the axes may be shifted along them too, unseen."""
        is_doubtful = (verdict.excess > _HARMLESS_SHIFT) & ~verdict.unlike
        if not (self.loadings and is_doubtful.any()):
            return []
        loadings = self._loadings()
        steps = _ALONG_AXES * np.vstack([loadings, -loadings])
        rows = np.flatnonzero(layer.assayed)[is_doubtful].repeat(len(steps))
        moves = np.vstack([excess * steps for excess in verdict.excess[is_doubtful]])
        return [Doubt("uncertain origin", name, rows, self._moved(layer.take(rows), moves))]

    def _shifted(self, layer: Layer, reference: Layer) -> tuple[Layer, Layer]:
        """Without the reference's shift off the axes, and without only its overall level."""
        means = self._deviations(reference).mean().reindex(self.encoding.genes).to_numpy()
        shift, level = shift_off_axes(means, self._loadings())
        return self._moved(layer, -shift), self._moved(layer, np.full(len(shift), -level))

    def _moved(self, layer: Layer, deviations: np.ndarray) -> Layer:
        """With a number of training deviations added to each of training's genes."""
        known, values = self._known(layer)
        moves = (deviations * np.array(self.encoding.scale, np.float32))[..., known]
        return self._with_values(layer, known, values + moves)

    def _loadings(self) -> np.ndarray:
        loadings = np.frombuffer(self.loadings, "<f2").astype(np.float32)
        return loadings.reshape(-1, len(self.encoding.genes))

    def _basis(self, layer: Layer, verdict: Verdict | None) -> tuple[Layer, Verdict]:
        """The samples that stand for the new platform, and whether it is new."""
        layer = layer.take(np.flatnonzero(layer.assayed))
        verdict = verdict or self._judge(layer)
        if FEWEST_IN_REFERENCE <= verdict.unlike.sum() < len(layer.samples):
            strangers = layer.take(np.flatnonzero(verdict.unlike))
            theirs = self._judge(strangers)
            others = self._judge(layer.take(np.flatnonzero(~verdict.unlike)))
            if theirs.shares_a_shift and not others.differs:
                return strangers, theirs
        is_few = len(layer.samples) < FEWEST_IN_REFERENCE
        if is_few and (layer.origin == "counts") != (self.origin == "counts"):
            return layer, verdict._replace(differs=True)
        return layer, verdict

    def _without_strays(self, layer: Layer) -> Layer:
        """One sample that was never logged would set every gene's mean and deviation."""
        watched = layer.genes.intersection(self.variation.genes)
        deviations = self._deviations(layer.with_genes(watched) if len(watched) else layer)
        distances = (deviations - deviations.median()).abs().mean(axis=1)
        is_stray = distances > _STRAY * distances.median()
        return layer.take(np.flatnonzero(~is_stray)) if is_stray.any() else layer

    def _judge(self, layer: Layer) -> Verdict:
        return self.variation.judge(self._deviations(layer))

    def _deviations(self, layer: Layer) -> pd.DataFrame:
        """The assayed samples' values of the training genes, standardised as in training."""
        known, values = self._known(layer)
        deviations = values[layer.assayed] - np.array(self.encoding.centre, np.float32)[known]
        deviations /= np.array(self.encoding.scale, np.float32)[known]
        return pd.DataFrame(deviations, columns=pd.Index(self.encoding.genes)[known], copy=False)

    def _known(self, layer: Layer) -> tuple[np.ndarray, np.ndarray]:
        columns = layer.genes.get_indexer(self.encoding.genes)
        return columns >= 0, layer.dense().take(columns[columns >= 0], axis=1)

    def _mapped(self, layer: Layer, reference: Layer) -> Layer:
        known, values = self._known(layer)
        genes = pd.Index(self.encoding.genes)[known]
        centre, scale = np.array([self.encoding.centre, self.encoding.scale], np.float32)[:, known]
        others = reference.with_genes(genes).dense()
        others = np.where(genes.isin(reference.genes), others, np.float32("nan"))
        platform = Platform.of(others, scale, levels=layer.kind != "beta")
        return self._with_values(layer, known, centre + scale * platform.deviations(values))

    def _with_values(self, layer: Layer, known: np.ndarray, values: np.ndarray) -> Layer:
        whole, columns = layer.dense().copy(), layer.genes.get_indexer(self.encoding.genes)[known]
        whole[:, columns] = values.clip(0, 1) if layer.kind == "beta" else values
        return replace(layer, values=whole)


def _inspected(layer: Layer) -> Layer:
    rows = np.flatnonzero(layer.assayed)
    return layer.take(rows[inspected(len(rows))])


def _needs_reference(
    name: str, layer: Layer, scale: Scale, verdict: Verdict, count: int
) -> UnsuitableReference:
    origin = layer.origin or layer.kind
    evidence = (
        f"typically {np.median(verdict.distance):.1f} deviations from the training mean"
        if origin == scale.origin
        else f"they look like {origin} values, and training held {scale.origin} values"
    )
    return UnsuitableReference(
        f"The {name} values are from another platform or scale than training's ({evidence}), and "
        f"{count} samples are too few to harmonise them.",
        name,
    )


def not_of_the_reference(name: str) -> UnsuitableReference:
    return UnsuitableReference(f"The {name} values are not on the scale of their reference.", name)
