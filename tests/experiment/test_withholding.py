"""Where a call could be confidently wrong, it is withheld or the cohort is refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import graphpath
from graphpath import InputError
from graphpath.experiment.withholding import at_prevalence, class_shares
from graphpath.files.spreadsheet import read_csv
from graphpath.harmonising.profile import Profile, harmonise

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]
GENES = [f"G{number:03}" for number in range(200)]
_RNG = np.random.default_rng(0)
LEVELS, OFFSETS = _RNG.normal(8, 1.5, 200), _RNG.normal(size=200)
PROGRAMMES = _RNG.normal(0, 0.4, (6, 200))
NETWORK = graphpath.load_network(pd.DataFrame({"source": [*"ABCDEFGHIJ"] * 20, "target": GENES}))


def patients(count, seed, programmes=PROGRAMMES):
    """Six programmes move the genes, and the first decides the outcome, with some help from age."""
    rng = np.random.default_rng(seed)
    active, age = rng.normal(size=(count, 6)), rng.integers(40, 80, count)
    ids = [f"S{seed}-{number:03}" for number in range(count)]
    values = LEVELS + active @ programmes + rng.normal(0, 0.8, (count, 200))
    labels = {
        "state": np.where(active[:, 0] > 0, "sick", "well"),
        "grade": np.array([*"abc"])[np.digitize(active[:, 0], [-0.5, 0.5])],
        "months": rng.exponential(30 * np.exp(-active[:, 0] - (age - 60) / 12)),
        "died": 1,
        "age": age,
    }
    return pd.DataFrame(values, ids, GENES), pd.DataFrame(labels, ids)


def elsewhere(values):
    return 1.5 * values + 3 * OFFSETS


def dataset(values, labels, **outcome):
    return graphpath.load_dataset(NETWORK, omics={"rna": values}, labels=labels, **outcome)


SICK = {"target": "state", "positive": "sick"}
SURVIVAL = {"time": "months", "event": "died", "covariates": ["age"]}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Validations of ridge, made as they are asked for."""
    made, outcomes = {}, {"binary": SICK, "grade": {"target": "grade"}, "survival": SURVIVAL}

    def run(name):
        if name not in made:
            sides = (dataset(*patients(n, n), **outcomes[name]) for n in (150, 40))
            out = tmp_path_factory.mktemp(name)
            made[name] = graphpath.validate(*sides, NETWORK, out, models="ridge", jobs=1).folder
        return made[name]

    return run


def scored(run, values, **options):
    return graphpath.predict(run, omics={"rna": values}, **options).table.set_index("sample")


def test_a_batch_of_unknown_mix_is_only_ranked(runs, invoke, tmp_path):
    values, labels = patients(120, 1)
    elsewhere(values).to_csv(tmp_path / "all.csv")
    elsewhere(values[labels["state"] == "well"]).to_csv(tmp_path / "well.csv")

    def predict(name, *options, status=0):
        given = [f"--omics=rna={tmp_path / name}.csv", "--out", tmp_path / "scores.csv", *options]
        return invoke("predict", runs("binary"), *given, status=status), read_csv(given[2])

    printed, table = predict("all")
    assert table[["prediction", "score"]].isna().all(axis=None)
    assert set(table["withheld"]) == {"unknown mix"}
    assert roc_auc_score(labels["state"] == "sick", -table["rank"]) > 0.95
    assert "--reference rna=FILE" in printed
    assert "--prevalence" in printed
    for remedy in (f"--reference=rna={tmp_path / 'all.csv'}", "--prevalence=0.02"):
        table = predict("well", remedy)[1]
        assert (table["prediction"] == "well").mean() > 0.85
        assert table["score"].mean() < 0.25
    table = predict("all", "--prevalence=well=0.5")[1]
    assert (table["prediction"] == labels["state"].to_numpy()).mean() > 0.85
    for wrong in ("30", "30%", "ill=0.3"):
        assert "--prevalence" in predict("all", f"--prevalence={wrong}", status=2)[0]


def test_several_classes_and_survival_are_ranked_too(runs):
    values, labels = patients(90, 1)
    table = scored(runs("grade"), elsewhere(values))
    assert table.filter(regex="^(score|prediction)").isna().all(axis=None)
    assert roc_auc_score(labels["grade"] == "c", -table["rank_c"].astype(int)) > 0.9
    low = labels["grade"] != "c"
    table = scored(runs("grade"), elsewhere(values[low]), prevalence={"a": 0.45, "b": 0.55})
    assert (table["prediction"] == labels["grade"][low]).mean() > 0.75

    found = graphpath.predict(
        runs("survival"), omics={"rna": elsewhere(values)}, labels=labels, at=9
    )
    assert found.table[["prediction", "survival_9"]].isna().all(axis=None)
    assert found.metrics["c_index"].item() > 0.7
    with pytest.raises(InputError, match="for a model of classes"):
        scored(runs("survival"), values, labels=labels, prevalence=0.3)


def test_in_a_mixed_file_the_training_platform_keeps_its_calls(runs):
    values = patients(60, 1)[0]
    table = scored(runs("binary"), pd.concat([values[:40], elsewhere(values[40:])]))
    assert table["prediction"].notna().tolist() == [True] * 40 + [False] * 20
    assert sorted(table["rank"].dropna()) == list(range(1, 21))


def test_probabilities_follow_the_prevalence_by_one_factor_on_the_odds():
    scores = np.random.default_rng(0).random(200)
    moved, calls = at_prevalence(scores, class_shares(0.2, ("no", "yes")))
    assert moved.mean() == pytest.approx(0.2)
    assert np.ptp(np.log(moved / (1 - moved) * (1 - scores) / scores)) < 1e-6
    assert calls.tolist() == (scores >= np.sort(scores)[160]).tolist()


@pytest.mark.parametrize("direction", [OFFSETS, 1], ids=["random", "constant"])
def test_a_small_shift_does_not_make_a_skewed_batch_a_usual_one(runs, direction):
    values, labels = patients(160, 1)
    well = values[labels["state"] == "well"]
    before = scored(runs("binary"), well)
    after = scored(runs("binary"), well + 0.55 * direction * values.std())
    assert set(after["harmonised"]) == {"rna"}
    assert (after["prediction"] == "well").mean() > 0.8
    assert after["score"].mean() == pytest.approx(before["score"].mean(), abs=0.05)


def test_a_small_shift_is_removed_from_the_values():
    profile, (values, labels) = (
        Profile.of(dataset(*patients(150, 150), **SICK).cohort),
        patients(160, 1),
    )
    moved = dataset(values + 0.55 * OFFSETS * values.std(), labels, **SICK).cohort
    well = np.flatnonzero(labels["state"] == "well")
    seen = harmonise(moved.take(well), profile, {}, lambda text, warning: None).cohort
    errors = (seen.to_frame().to_numpy() - values.iloc[well]) / values.std()
    assert np.sqrt(np.mean(errors**2)) < 0.3


def test_nonsense_is_refused(runs):
    values, rng = elsewhere(patients(60, 1)[0]), np.random.default_rng(0)
    shuffled = values.set_axis(rng.permutation(GENES), axis=1)
    other_tissue = elsewhere(patients(60, 1, rng.normal(0, 0.4, (6, 200)))[0])
    for nonsense in (shuffled, 0 * values + rng.normal(8, 2, values.shape), other_tissue):
        for reference in ({}, {"rna": nonsense}):
            with pytest.raises(InputError, match="gene-to-gene correlations"):
                scored(runs("binary"), nonsense, reference=reference)
    assert len(scored(runs("binary"), other_tissue, settings={"predict.min_agreement": 0})) == 60


def test_a_lone_patients_call_is_withheld_where_her_origin_could_change_it(runs):
    native = patients(200, 1)[0]
    margin = (scored(runs("binary"), native)["score"] - 0.5).abs().sort_values()
    chosen = native.loc[[*margin.index[:3], *margin.index[-3:]]]
    # The shift moves no score itself, so the first three stay close to the threshold.
    axes = np.linalg.qr(PROGRAMMES.T)[0]
    shifted = chosen + 0.62 * (OFFSETS - axes @ (axes.T @ OFFSETS))

    def reasons(values):
        return [scored(runs("binary"), values.loc[[n]])["withheld"].item() for n in values.index]

    assert reasons(chosen) == [""] * 6
    assert reasons(shifted) == ["uncertain origin"] * 3 + [""] * 3


def test_a_broken_sample_gets_no_call(runs):
    values = patients(30, 1)[0]
    values.iloc[3] = elsewhere(values.iloc[3])
    values.iloc[5, 20:] = np.nan
    clean = scored(runs("binary"), values)["score"]
    values.iloc[7, 0] = -999
    table = scored(runs("binary"), values)
    assert table["score"]["S1-007"] == pytest.approx(clean["S1-007"], abs=0.05)
    withheld = table["withheld"][table["prediction"].isna()]
    assert withheld.to_dict() == {"S1-003": "unlike training", "S1-005": "too little measured"}


def test_blanking_labels_moves_no_score_in_python(runs, tmp_path):
    values, labels = patients(80, 1)
    fewer = labels.drop(labels.index[labels["state"] == "sick"][4:])
    training, scores = dataset(*patients(150, 150), **SICK), []
    for name, table in (("all", labels), ("fewer", fewer)):
        external = dataset(elsewhere(values), table, **SICK)
        done = graphpath.validate(training, external, NETWORK, tmp_path / name, models="ridge")
        scores.append(done.predictions.set_index("sample")["score"][fewer.index])
    np.testing.assert_allclose(*scores, atol=1e-6)
    again = graphpath.predict(done, external, settings={"predict.usual_mix": True})
    np.testing.assert_allclose(again.table["score"], scores[0], atol=1e-6)


def test_covariates_in_another_unit_are_refused(runs):
    values, labels = patients(30, 1)
    for factor in (365.25, 12, 0.1):
        for rows in (slice(None), slice(1)):
            aged = labels.assign(age=labels["age"] * factor)[rows]
            with pytest.raises(InputError, match="'age' has values such as"):
                scored(runs("survival"), values[rows], labels=aged)
    labels.loc[["S1-002", "S1-003"], "age"] = [999, 95]
    table = scored(runs("survival"), values, labels=labels)
    assert table["withheld"][table["prediction"].isna()].to_dict() == {
        "S1-002": "implausible covariate"
    }


def test_a_blank_covariate_is_not_measured(runs):
    values, labels = patients(30, 1)
    assert (scored(runs("survival"), values, labels=labels)["measured"] == 1).all()
    with pytest.warns(graphpath.GraphPathWarning, match="No sample has a value of 'age'"):
        blank = scored(
            runs("survival"),
            values,
            labels=labels.assign(age=""),
            settings={"predict.min_measured": 0},
        )
    # Age and the first programme move the hazard equally.
    assert blank["measured"].between(0.3, 0.8).all()


def test_a_validation_outlasts_a_covariate_that_most_patients_lack(tmp_path):
    values, labels = patients(40, 1)
    labels["age"] = labels["age"].where(np.arange(40) < 15)
    sides = (
        dataset(*each, **SICK, covariates=["age"]) for each in (patients(60, 0), (values, labels))
    )
    done = graphpath.validate(*sides, NETWORK, tmp_path / "out", models="ridge", jobs=1)
    assert done.estimates["model"].tolist() == ["ridge", "covariates"]


def test_a_validation_names_impossible_training_rows_and_takes_two_platforms(tmp_path):
    (ours, our_labels), (theirs, labels) = patients(80, 0), patients(80, 1)
    ours.iloc[3] = -999
    theirs.iloc[:20] -= 20
    sides = dataset(ours, our_labels, **SICK), dataset(theirs, labels, **SICK)
    done = graphpath.validate(*sides, NETWORK, tmp_path / "out", models="ridge", jobs=1)
    assert done.manifest["training_samples"] == 79
    assert any("S0-003" in note["text"] for note in done.manifest["notes"])
    assert done.estimates["balanced_accuracy"].item() > 0.85


def test_times_in_another_unit_are_refused(tmp_path):
    training, (values, labels) = dataset(*patients(60, 0), **SURVIVAL), patients(40, 1)
    for column, factor in (("months", 30.4), ("weeks", 4.35)):
        timed = labels.assign(**{column: labels["months"] * factor})
        external = dataset(values, timed, **SURVIVAL | {"time": column})
        with pytest.raises(InputError, match="Give them in one unit"):
            graphpath.validate(training, external, NETWORK, tmp_path / "out")


def test_the_real_pairs(real_data, tmp_path):
    def read(folder):
        place = real_data / "benchmark" / folder
        values = pd.read_csv(place / "expression.csv.gz", index_col=0, engine="pyarrow")
        return values, pd.read_csv(place / "labels.csv", index_col=0).reindex(values.index)

    network = graphpath.load_network("table", real_data / "pathways" / "kegg511")
    values, labels = read("breast_gse3143")
    fitted = graphpath.GraphPathClassifier(network, model="ridge").fit(values, labels["er"])
    fitted.save(tmp_path / "er")
    values, labels = read("breast_gse1992")
    negative = values[labels["er"] == "negative"]
    assert scored(tmp_path / "er", negative)["prediction"].isna().all()
    with_reference = scored(tmp_path / "er", negative, reference={"rna": values})
    assert (with_reference["prediction"] == "negative").mean() > 0.8
    with pytest.raises(InputError, match="gene-to-gene correlations"):
        scored(tmp_path / "er", read("crc_gse24549")[0])
