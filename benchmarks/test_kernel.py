"""The operator, an epoch and prediction, for each contender on each input."""

import pytest

from graphpath.bench import CASES, Workloads, contenders
from graphpath.model import PaperOptions


@pytest.fixture(scope="session", params=contenders())
def workloads(request, problem):
    return Workloads(request.param, *problem[1:], PaperOptions())


@pytest.mark.parametrize("case", CASES)
def test_case(benchmark, problem, workloads, case):
    benchmark.group = f"{problem[0]}: {case}"
    benchmark(getattr(workloads, case))
    assert all(weight.isfinite().all() for weight in workloads.model.module.parameters())
