import pandas as pd
import pytest


@pytest.mark.slow
@pytest.mark.parametrize("carriers", [1, 6])
def test_boosting_is_constant_when_no_gene_has_enough_carriers(
    invoke, write, tmp_path, no_report, carriers
):
    samples = pd.Index([f"s{number}" for number in range(150)], name="sample")
    calls = pd.DataFrame(0, samples, ["AR", "MYC"])
    calls.iloc[:carriers, 0] = calls.iloc[-carriers:, 1] = 1
    labels = pd.DataFrame({"time": range(1, 151), "event": [0, 1, 1] * 50}, samples)
    invoke(
        *("run", "--plugin", "gmt", "--pathways", write("p.gmt", "a\t\tAR\tMYC\nb\t\tMYC\n")),
        *("--omics", f"mutation={write('m.csv', calls)}", "--labels", write("y.csv", labels)),
        *("--task", "survival", "--model", "boosting", "--repeats", 1, "--out", tmp_path / "run"),
    )
    assert pd.read_csv(tmp_path / "run/predictions.csv")["score"].nunique() == 1
