"""Whether a saved model suits a new cohort: what it measures, and how its values differ."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Cohort, Encoding, Layer
from graphpath.data.kinds import kind_of
from graphpath.errors import InputError
from graphpath.experiment.saved import Provenance

_BURDEN_FOLD = 3
_FAR_IN_DEVIATIONS = 3


def measured_shares(reliance: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """For each sample and layer, the ``weight`` of the ``layer, gene`` pairs that have a value."""
    shares = {
        name: _measured_weight(cohort.layers[name], rows) if name in cohort.layers else 0.0
        for name, rows in reliance.groupby("layer")
    }
    return pd.DataFrame(shares, index=cohort.samples)


def _measured_weight(layer: Layer, reliance: pd.DataFrame) -> np.ndarray:
    weights = reliance.set_index("gene")["weight"].reindex(layer.genes, fill_value=0.0).to_numpy()
    values = layer.values
    if isinstance(values, np.ndarray):
        gaps = sparse.csr_array(np.isnan(values))
    else:
        gaps = sparse.csr_array(
            (np.isnan(values.data), values.indices, values.indptr), values.shape
        )
    return (weights.sum() - gaps @ weights) * layer.assayed


def burden_warnings(cohort: Cohort, provenances: Sequence[Provenance]) -> list[str]:
    """One for each layer whose median burden is outside training's usual range, and 3-fold off."""
    found = []
    for name, layer in cohort.layers.items():
        centiles = [each.burden[name] for each in provenances if name in each.burden]
        if not centiles or not layer.assayed.any():
            continue
        low, middle, high = np.mean(centiles, axis=0)
        here = np.median(layer.burden()[layer.assayed])
        fold = (max(here, middle) + 1) / (min(here, middle) + 1)
        if fold > _BURDEN_FOLD and not low <= here <= high:
            found.append(
                f"The {name} burden is far from training: a median of {here:.0f} altered genes, "
                f"against {middle:.0f} (5th to 95th centile: {low:.0f} to {high:.0f}). The assay "
                "or the filtering of calls probably differs, and the scores will reflect that."
            )
    return found


def scale_warnings(cohort: Cohort, encoding: Encoding) -> list[str]:
    """One for each shifted continuous layer. Counts for logs, or the reverse, are refused."""
    found = []
    for name, trained in encoding.layers.items():
        layer = cohort.layers.get(name)
        if layer is None or trained.kind == "calls":
            continue
        if (kind_of(layer) == "counts") != (trained.kind == "counts"):
            raise InputError(
                f"The layer {name!r} held {trained.kind} values in training, and here they look "
                f"like {kind_of(layer)} values. Supply them on the scale used in training."
            )
        deviations = np.abs(trained.transform(layer, len(cohort)))
        if (
            deviations.any()
            and (typical := np.median(deviations[deviations > 0])) > _FAR_IN_DEVIATIONS
        ):
            found.append(
                f"The {name} values are far from training: typically {typical:.1f} standard "
                "deviations from its mean. Normalise them as the training data were."
            )
    return found
