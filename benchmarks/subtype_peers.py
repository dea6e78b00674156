"""SNF and MOFA on one cohort's files, for subtypes.py. It prints the clusters and the time as JSON.

It imports nothing of GraphPath, since snfpy needs an environment with scikit-learn below 1.6.
"""

import contextlib
import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans, spectral_clustering

#: MOFA's authors advise giving it each layer's most variable features.
MOFA_FEATURES = 2000


def snf_clusters(layers, k):
    """As in snfpy's guide, which standardises each feature."""
    import snf

    affinities = snf.make_affinity([each.to_numpy() for each in layers.values()], K=20, mu=0.5)
    return spectral_clustering(snf.snf(affinities, K=20), n_clusters=k, random_state=0)


def mofa_clusters(layers, k):
    from mofapy2.run.entry_point import entry_point

    views = [each[each.var().nlargest(MOFA_FEATURES).index] for each in layers.values()]
    mofa = entry_point()
    mofa.set_data_options(scale_views=True)
    mofa.set_data_matrix([[each.to_numpy()] for each in views], ["gaussian"] * len(views))
    mofa.set_model_options(factors=15)
    mofa.set_train_options(iter=100, convergence_mode="fast", seed=0, quiet=True)
    mofa.build()
    mofa.run()
    factors = mofa.model.nodes["Z"].getExpectation()
    return KMeans(k, n_init=10, random_state=0).fit_predict(factors)


if __name__ == "__main__":
    peer, folder, k = sys.argv[1:]
    files = sorted(Path(folder).glob("*.csv.gz"))
    layers = {file.name: pd.read_csv(file, index_col=0).astype(float) for file in files}
    samples = pd.Index(np.unique(np.concatenate([each.index for each in layers.values()])))
    layers = {n: each.reindex(samples).fillna(each.mean()) for n, each in layers.items()}
    layers = {name: each.loc[:, each.std() > 0] for name, each in layers.items()}
    with contextlib.redirect_stdout(sys.stderr):
        start = time.process_time()
        clusters = {"snf": snf_clusters, "mofa": mofa_clusters}[peer](layers, int(k))
        seconds = time.process_time() - start
    print(json.dumps({"clusters": dict(zip(samples, clusters.tolist())), "seconds": seconds}))  # noqa: B905
