"""One patient's panel, in a run's report and on the page of new patients."""

import re

import numpy as np
import pytest
from scipy.special import logit

from graphpath.evaluation.metrics import HEADLINE_METRIC
from graphpath.experiment import predict
from tests.report.reading import CLIPPED, column, number, on_a_phone, saved, search

pytestmark = pytest.mark.slow


def facts(page):
    terms, values = (
        page.locator(f"#patient-facts {tag}").all_text_contents() for tag in ("dt", "dd")
    )
    return dict(zip(terms, values, strict=True))


def check_panel(page, task, patient, terms, names):
    """Her call, her score, the sentence and both tables all tell of the one row ``patient``."""
    search(page.locator("#patients-table"), patient["sample"].lower())
    assert page.inner_text("#patient-name") == patient["sample"]
    shown, sentence = facts(page), page.inner_text("#patient-summary")
    terms, score = terms[terms["sample"] == patient["sample"]], patient["score"]
    call = names.get(patient["prediction"], patient["prediction"])
    if task == "regression":
        assert number(shown["Predicted"]) == pytest.approx(score, rel=1e-3)
        assert sentence.startswith(f"The prediction is {shown['Predicted']}")
    elif task == "survival":
        assert shown["Risk group"] == call
        assert number(shown["Risk score"]) == pytest.approx(score, abs=1e-3)
        assert sentence.startswith(f"The risk is {call}")
    else:
        probability = next(value for term, value in shown.items() if term.startswith("Probability"))
        assert number(probability) == pytest.approx(100 * score, abs=0.1)
        assert re.search(rf"(call is|leans to) {call} \(probability[^)]* {probability}", sentence)
    if task == "multiclass":
        terms, table = terms[terms["class"] == call], page.locator("#patient-classes")
        assert f"Logit of {call}" in page.inner_text("#patient-genes")
        for name, text in zip(column(table, "Class"), column(table, "Probability"), strict=True):
            assert number(text) == pytest.approx(100 * patient[f"score_{name.strip()}"], abs=0.1)
    total = {"binary": logit(score), "survival": score}.get(task, terms["logit"].iloc[0])
    assert terms["contribution"].sum() == pytest.approx(total, abs=1e-3)
    for table in ("#patient-genes", "#patient-terms"):
        start, *parts, last = map(number, column(page.locator(table), "Contribution"))
        assert start == pytest.approx(terms["contribution"].iloc[0], abs=2e-3)
        assert [start + sum(parts), last] == pytest.approx([total, total], abs=0.01)
    assert not re.search(r"\b(NaN|null|undefined)\b", page.inner_text("#patient"))


@pytest.mark.parametrize("task", HEADLINE_METRIC)
def test_a_held_out_patients_call_score_and_reasons_agree(task, runs, opened):
    run = runs(task)
    rows = run.predictions.query("model == 'graphpath'").sort_values("repeat", kind="stable")
    names = run.manifest["cohort"]["class_names"]
    with opened(run) as page:
        for _, patient in rows.drop_duplicates("sample").iloc[[3, 20, -1]].iterrows():
            check_panel(page, task, patient, run.table("patient_pathways.csv"), names)
        if task == "multiclass":
            scores = rows.loc[rows["sample"] == patient["sample"], f"score_{patient['prediction']}"]
            spread = facts(page)["In the 2 splits that held this patient out"].split(" to ")
            assert [*map(number, spread)] == pytest.approx(sorted(100 * scores), abs=0.1)
        if task == "survival":
            assert re.fullmatch(r"(event|censored) at [\d.]+ days", facts(page)["Observed"])
            assert run.table("verdicts.csv")["text"][0] in page.inner_text("#result")


@pytest.mark.parametrize("task", HEADLINE_METRIC)
def test_so_do_a_new_patients_who_has_her_own_values(task, runs, inputs, opened, tmp_path):
    run, trained, new = runs(task), inputs[1](task).cohort, inputs[1](task, seed=1).cohort
    # A batch of the most mutated, whose own median is not training's.
    counts = new.layers["mutation"].dense().sum(axis=1)
    rows = np.argsort(-counts)[:8]
    at = [365] if task == "survival" else []
    scored = predict(run, tmp_path / "new.csv", samples=new.take(rows), explain=True, at=at)
    patient, typical = (
        scored.table.iloc[0],
        np.median(trained.layers["mutation"].dense().sum(axis=1)),
    )
    burden = scored.pathways.query("pathway == '(burden: mutation)'").iloc[0]
    wanted = ["many mutations", counts[rows[0]], round(typical)]
    assert burden[["value", "measurement", "typical"]].tolist() == wanted
    counted = {"gained": [1, 2], "lost": [-1], "amplified": [2]}
    for row in scored.pathways.query(
        "pathway == '(burden: cna)' and contribution != 0"
    ).itertuples():
        calls = counted[row.value.split()[-1]]
        hers, theirs = (
            np.isin(each.layers["cna"].dense(), calls).sum(axis=1) for each in (new, trained)
        )
        assert row.measurement == hers[new.samples.get_loc(row.sample)]
        assert row.typical == pytest.approx(np.median(theirs), abs=0.5)
    with opened(tmp_path / "new.html") as page:
        check_panel(page, task, patient, scored.pathways, run.manifest["cohort"]["class_names"])
        reasons = page.text_content("#patient-genes")
        assert re.search(r"TP53 (not )?mutated", reasons)
        words = f"Many mutations: {wanted[1]:.0f}, against a typical {wanted[2]}"
        assert (words in reasons) == (burden["contribution"] != 0)
        if task == "survival":
            age, centre = new.covariates.iloc[rows[0]]
            assert reasons.count(f"age: {age:g}") == reasons.count(f"centre: {centre}") == 1
            assert facts(page)["No event by 365 days"] == f"{100 * patient['survival_365']:.1f}%"
        assert on_a_phone(page).evaluate(CLIPPED) == []


def test_the_sentence_names_the_reasons_on_the_side_of_the_call(runs, inputs, opened):
    values = inputs[1]("binary").cohort.to_frame()
    both = values["mutation:TP53"] + values["cna:ERBB2"]
    with opened(runs("binary")) as page:
        for dose, wanted in (
            (
                3,
                [
                    "is metastatic",
                    "a mutation in TP53",
                    "many genes amplified (1, against a typical 0)",
                ],
            ),
            (0, ["is primary", "no mutation in TP53"]),
        ):
            search(page.locator("#patients-table"), values.index[both == dose][0])
            assert page.is_visible("#patient-counts")
            reasons = page.inner_text("#patient-summary").split("despite")[0]
            assert all(words in reasons for words in wanted)
        search(page.locator("#patients-table"), "nobody")
        assert not page.is_visible("#patient-panel")
        assert "No sample here" in page.inner_text("#patients-table")


def test_her_page_printout_and_file_hold_no_other_patient(runs, opened, printed):
    def ids(text):
        return set(re.findall(r"S0-\d+", text))

    with opened(runs("binary")) as page:
        whole = printed(page)
        assert len(ids(whole)) > 1 and "By gene" not in whole
        page.get_by_role("button", name="S0-002").press("Enter")
        assert ids(paper := printed(page)) == {"S0-002"}
        assert "By gene" in paper and "For research use only" in paper
        file = saved(page, page.locator("#patient-save")).read_text("utf-8")
        assert ids(file) == {"S0-002"} and "<script" not in file
        link = page.get_by_role("link", name="Open as a page").evaluate("(link) => link.href")
        page.goto("about:blank")
        page.goto(link)
        assert ids(page.inner_text("body")) == ids(printed(page)) == {"S0-002"}
        page.get_by_role("link", name="All patients").press("Enter")
        page.focus("#network-search")
        assert "Pathway network" in printed(page)


def test_the_open_patient_is_marked_and_stays_and_the_uncertain_are_listed(runs, opened):
    run = runs("binary")
    rows = run.predictions.query("model == 'graphpath'").merge(
        run.metrics[["model", "repeat", "threshold"]]
    )
    near = rows[(logit(rows["score"]) - logit(rows["threshold"])).abs() < np.log(2)]
    with opened(run) as page:
        table = on_a_phone(page).locator("#patients-table")
        table.get_by_role("button", name="S0-004").press("Enter")
        assert 0 <= page.locator("#patient-summary").bounding_box()["y"] < 700
        assert table.locator("[aria-current] button").all_text_contents() == ["S0-004"]
        table.get_by_role("button", name="Probability").press("Enter")
        assert page.inner_text("#patient-name") == "S0-004"
        table.get_by_role("checkbox").press("Space")
        listed = saved(page, table.get_by_role("button", name="Save CSV")).read_text("utf-8")
        assert set(re.findall(r"S0-\d+", listed)) == set(near["sample"])
