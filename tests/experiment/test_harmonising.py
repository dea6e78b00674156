"""A change of platform is undone; a change of case mix is not."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from graphpath import GraphPathClassifier, InputError, load_dataset, load_network
from graphpath.data import Cohort, Layer
from graphpath.experiment import RunConfig, predict
from graphpath.harmonising.profile import Profile, harmonise
from graphpath.inputs import CohortRequest
from graphpath.studies import validate

pytestmark = pytest.mark.usefixtures("no_report")
GENES = [f"G{number:03}" for number in range(120)]
_RNG = np.random.default_rng(0)
LEVELS, OFFSETS, GAINS = _RNG.normal(8, 1.5, 120), _RNG.normal(-5, 2, 120), _RNG.uniform(1, 2, 120)


def patients(prefix, count, seed):
    """Log expression, in which every other patient is sick and has 30 genes much raised."""
    sick = np.arange(count) % 2 == 0
    values = LEVELS + np.random.default_rng(seed).normal(size=(count, 120))
    values[:, :30] += 2 * sick[:, None]
    ids = pd.Index([f"{prefix}{number:03}" for number in range(count)], name="id")
    return pd.DataFrame(values, ids, GENES), pd.Series(
        np.where(sick, "sick", "well"), ids, name="y"
    )


def elsewhere(values):
    return OFFSETS + GAINS * values


def cohort(frame, kind=None):
    layer = Layer.of(frame.to_numpy(), frame.index, frame.columns, kind)
    return Cohort({"x": layer}, pd.DataFrame(index=frame.index))


def harmonised(frame, profile, reference=None, kind=None):
    """The values that a model would see, the change, and what was said or doubted."""
    said, references = [], {} if reference is None else cohort(reference, kind).layers
    result, changes, doubts = harmonise(
        cohort(frame, kind), profile, references, lambda text, **_: said.append(text)
    )
    said += [f"{each.reason}: {', '.join(frame.index[each.rows].unique())}" for each in doubts]
    return result.layers["x"].dense(), changes.get("x"), " ".join(said)


@pytest.fixture(scope="module")
def profile():
    stored = Profile.of(cohort(patients("S", 80, 1)[0])).model_dump_json()
    return Profile.model_validate_json(stored)


@pytest.mark.parametrize(
    "rows", [slice(None), slice(0, None, 2), slice(1, None, 2), [0], [2, 4, 6]]
)
def test_the_training_platform_is_left_alone_whatever_the_mix(profile, rows):
    new = patients("X", 60, 2)[0].iloc[rows]
    values, change, said = harmonised(new, profile)
    np.testing.assert_array_equal(values, new.to_numpy(np.float32))
    assert change is None
    assert said == "" or (len(new) < 10 and said.startswith("uncertain origin"))


@pytest.mark.parametrize(
    "move", [elsewhere, lambda x: x + OFFSETS / 2 + 2.5, lambda x: x + 2, lambda x: x * np.log(2)]
)
def test_another_platform_is_mapped_back(profile, move):
    new = patients("X", 60, 2)[0]
    values, change, said = harmonised(move(new), profile)
    assert np.sqrt(np.mean((values - new.to_numpy()) ** 2)) < 0.3
    assert change.samples.all()
    assert "harmonised 60 samples" in said


def test_an_unlogged_sample_does_not_spoil_the_mapping(profile):
    new = patients("X", 60, 2)[0]
    given = new + OFFSETS
    given.iloc[0] = 2 ** new.iloc[0]
    values, _, said = harmonised(given, profile, kind="continuous")
    assert np.sqrt(np.mean((values - new.to_numpy())[1:] ** 2)) < 0.3
    assert "unlike training: X000 " in said


def test_in_a_mixed_file_only_the_other_platform_is_mapped(profile):
    new = patients("X", 80, 2)[0]
    values, change, _ = harmonised(pd.concat([new[:50], elsewhere(new[50:])]), profile)
    assert change.samples.tolist() == [False] * 50 + [True] * 30
    np.testing.assert_array_equal(values[:50], new[:50].to_numpy(np.float32))
    assert np.sqrt(np.mean((values[50:] - new[50:].to_numpy()) ** 2)) < 0.4


def test_one_broken_sample_is_named_and_spoils_no_other(profile):
    new = patients("X", 30, 2)[0]
    new.iloc[3] = elsewhere(new.iloc[3])
    _, change, said = harmonised(new, profile)
    assert change is None
    assert said == "unlike training: X003"


def test_a_reference_that_cannot_serve_is_refused(profile):
    new = patients("X", 40, 2)[0]
    for reference, reason in [
        (None, "1 samples are too few"),
        (elsewhere(new[:5]), "5 samples are too few"),
        (new, "not on the scale of their reference"),
        ((2**new).round(), "not on the scale of their reference"),
        (new - 20, "not on the scale of their reference"),
        (elsewhere(new).iloc[:, :20], "lacks most of its genes"),
    ]:
        with pytest.raises(InputError, match=reason):
            harmonised(elsewhere(new[:1]), profile, reference)


def test_a_samples_own_level_and_spread_are_removed_among_many_genes():
    rng = np.random.default_rng(0)
    values = rng.normal(8, 2, 1500) + rng.normal(0, 0.5, (80, 1500))
    frame = pd.DataFrame(values, [f"S{n}" for n in range(80)]).add_prefix("G")
    scanned = frame[40:] * rng.uniform(0.8, 1.2, (40, 1)) + rng.normal(3, 1, (40, 1))
    scanned.iloc[0, 0] = np.nan
    mapped, _, _ = harmonised(scanned + rng.normal(size=1500), Profile.of(cohort(frame[:40])))
    assert np.sqrt(np.nanmean((mapped - values[40:]) ** 2)) < 0.2
    assert np.argwhere(np.isnan(mapped)).tolist() == [[0, 0]]


def test_calls_lose_the_grades_that_training_lacked_and_are_never_centred():
    rng = np.random.default_rng(0)
    calls = pd.DataFrame(rng.choice([-2, -1, 0, 0, 0, 1, 2], (30, 120)), columns=GENES).add_prefix(
        "S", axis=0
    )
    deep = calls.where(calls.abs() == 2, 0)
    for trained, expected in [(deep, deep), (np.sign(calls), np.sign(calls)), (calls, calls)]:
        for rows in (slice(None), slice(1)):
            values, _, _ = harmonised(calls[rows], Profile.of(cohort(trained)), kind="calls")
            np.testing.assert_array_equal(values, expected[rows])
    with pytest.raises(InputError, match="recode them"):
        harmonised(np.sign(calls), Profile.of(cohort(deep)))
    with pytest.raises(InputError, match="held calls values in training"):
        harmonised(patients("X", 20, 2)[0], Profile.of(cohort(calls)))


@dataclass
class Files:
    folder: Path

    def __call__(self, name, table):
        table.to_csv(self.folder / f"{name}.csv")
        return str(self.folder / f"{name}.csv")


@pytest.fixture
def save(tmp_path):
    return Files(tmp_path)


@pytest.fixture
def config(save, tmp_path):
    sets = (f"p{p}\tna\t" + "\t".join(GENES[10 * p : 10 * p + 10]) + "\n" for p in range(12))
    (tmp_path / "sets.gmt").write_text("".join(sets))
    values, labels = patients("S", 80, 1)
    return RunConfig(
        plugin="gmt",
        pathways=tmp_path / "sets.gmt",
        omics={"rna": save("training", values)},
        labels=save("labels", labels),
        positive="sick",
        epochs=2,
        jobs=1,
    )


@pytest.mark.slow
@pytest.mark.parametrize("move", [elsewhere, lambda x: (2**x).round()], ids=["array", "counts"])
def test_predict_validate_and_the_estimator_agree(config, save, invoke, tmp_path, move):
    values, labels = patients("X", 40, 2)
    new, batch = move(values), save("batch", move(values))
    labels.iloc[:4] = ""  # and they still count in the reference
    external = CohortRequest(omics={"rna": batch}, labels=save("external", labels))
    summary = validate(config, external, tmp_path / "out")
    assert summary["balanced_accuracy"].item() == 1
    validated = pd.read_csv(tmp_path / "out" / "predictions.csv", index_col="sample")["score"]
    usual = {"omics": {"rna": batch}, "reference": {"rna": batch}}
    whole = predict(tmp_path / "out", **usual).table.set_index("sample")
    np.testing.assert_allclose(whole["score"][validated.index], validated, rtol=1e-6)
    assert set(whole["harmonised"]) == {"rna"}

    alone = ["predict", tmp_path / "out", f"--omics=rna={save('one', new[7:8])}"]
    alone += ["--out", tmp_path / "scores.csv"]
    assert "--reference rna=FILE" in invoke(*alone, status=2)
    assert "harmonised 1 samples" in invoke(*alone, f"--reference=rna={batch}")
    score = pd.read_csv(tmp_path / "scores.csv")["score"].item()
    assert score == pytest.approx(whole["score"]["X007"], rel=1e-5)

    network = load_network("gmt", config.pathways)
    training = load_dataset(network, omics=config.omics, labels=config.labels)
    fitted = GraphPathClassifier(network, epochs=2)
    fitted.fit(training.cohort.to_frame(), training.clinical["y"]).save(tmp_path / "estimator")
    saved = predict(tmp_path / "estimator", **usual).table["score"]
    fitted.set_params(settings={"predict.usual_mix": True})
    with pytest.warns(UserWarning, match="harmonised 40 samples"):
        np.testing.assert_allclose(fitted.predict_proba(new.add_prefix("rna:"))[:, 1], saved, 1e-4)
    with pytest.raises(InputError, match="too few to harmonise"):
        fitted.predict(new[7:8].add_prefix("rna:"))


def real(real_data, folder):
    place = real_data / "benchmark" / folder
    values = pd.read_csv(place / "expression.csv.gz", index_col=0, engine="pyarrow")
    return values, pd.read_csv(place / "labels.csv", index_col=0).iloc[:, 0][values.index]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("training", "external", "one_class"),
    [
        ("breast_gse3143", "breast_gse1992", "negative"),
        ("bladder_gse1827", "bladder_stransky", "invasive"),
        ("melanoma_liu_rna", "melanoma_gide_rna", "responder"),
    ],
)
def test_real_platforms_are_told_from_real_classes(real_data, training, external, one_class):
    values, labels = real(real_data, training)
    profile, held = Profile.of(cohort(values[::2])), values[1::2]
    for rows in (labels[1::2] == one_class, labels[1::2] != one_class):
        assert rows.sum() >= 10
        assert harmonised(held[rows], profile)[1] is None
    assert harmonised(real(real_data, external)[0], profile)[1].samples.all()


@pytest.mark.slow
def test_real_calls_of_one_class_are_left_alone(real_data):
    for table, column, chosen in [
        ("cohorts/p1000/cna.csv.gz", "response", 1),
        ("benchmark/tcga_impact341_types/cna.csv.gz", "cancer_type", None),
    ]:
        values = pd.read_csv(real_data / table, index_col=0, engine="pyarrow")
        classes = pd.read_csv((real_data / table).with_name("labels.csv"), index_col=0)[column]
        held = values[1::2]
        held = held[classes[held.index] == (chosen or classes.iloc[0])]
        assert len(held) > 50
        seen, change, _ = harmonised(held, Profile.of(cohort(values[::2])))
        np.testing.assert_array_equal(seen, held)
        assert change is None
