"""A signature's final fit beside the default model's, on small and large cohorts.

Compare their means within a group, with ``--benchmark-timer=time.process_time`` on a busy machine.
"""

import pytest

from benchmarks import cohorts
from graphpath.evaluation.splits import make_splits
from graphpath.plugin import Context, Training
from graphpath.training import seeded

COHORTS = ["bladder_invasive_expr", "melanoma_pd1_expr", "melanoma_icb_mut", "drug_mek_expr"]
COHORTS += ["p1000", "cancer_type_panel", "sparse_patients"]


@pytest.mark.parametrize("model", ["graphpath", "signature"])
@pytest.mark.parametrize("name", COHORTS)
def test_final_fit(benchmark, real_data, name, model):
    dataset = cohorts.LARGE[name]()[1] if name in cohorts.LARGE else cohorts.cohort(name)
    train, validation, test = map(dataset.take, make_splits(dataset, 1, 0)[0])
    spec, benchmark.group = Context().registry.model(model), name
    training = Training(train, validation, cohorts.kegg(), spec.options(), final=True)
    rounds = 7 if len(dataset) < 1000 else 1
    with seeded(0, threads=1):
        fitted = benchmark.pedantic(spec.fit, (training,), rounds=rounds, warmup_rounds=1)
    assert len(fitted.predict(test.cohort)) == len(test)
