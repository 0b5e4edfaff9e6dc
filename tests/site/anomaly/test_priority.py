"""A study of the default method ranks by priority."""

import re
from collections import Counter
from hashlib import blake2b

import numpy as np
import pytest

from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import computing, picks, similar, thresholds
from mining.datasets.services import datasets
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import store_log
from mining.engines.anomaly import flagging
from mining.engines.anomaly.context import scoring as context
from mining.engines.anomaly.context.statements import TEMPLATES, OrderStatement
from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.reasons import key_of
from mining.engines.time_units import MINUTE
from mining.labels.services import rounds
from mining.models.anomaly import Reason
from mining.studies.services import studies
from tests.engines.anomaly.priority import wards
from tests.site import labelling
from tests.site.api.client import Api
from tests.site.emergency import CASES, DUPLICATED, LATE, NO_CONSENT, NO_SCAN, emergency_log
from tests.site.leaks import all_text
from tests.site.read_back import exported
from tests.site.ward import PRIVATE, client_of

FAULTY = {*LATE, *NO_CONSENT, *NO_SCAN}


@pytest.fixture
def run(ward):
    return ward.study("anomaly", ward.add_log(emergency_log()), cases=len(FAULTY), compare="never")


def rows_of(run):
    return list(run.scores.order_by("rank").values_list("trace__case__identifier", "priority", "category"))


def test_by_default_the_headline_counts_the_strong_deviations(ward, monkeypatch):
    log, client = ward.add_log(emergency_log()), client_of(ward.physician)
    run = ward.study("anomaly", log, share=None, compare="never")
    assert {row["case"] for row in exported(ward, run)} == FAULTY
    assert run.headline == f"24 of {CASES} (4%) cases have a strong deviation in care."
    assert studies.revised_parameters(run, {}).flags_strong
    thresholds.flag_count(actor=ward.researcher, run=run, count=5)
    assert run.headline.endswith("are flagged for review.")
    assert studies.revised_parameters(run, {"cases": None}).flags_strong

    monkeypatch.setattr(flagging, "MAX_STRONG_FLAGGED", 10)
    run = ward.study("anomaly", log, share=None, compare="never")
    assert run.headline.endswith("have a strong deviation in care. The 10 of highest priority are flagged.")
    assert (
        run.headline.startswith("24 of") and "The flags stop there" in client.get(run.get_absolute_url()).text
    )


def test_every_page_says_that_nothing_is_flagged(ward):
    run = ward.study("anomaly", ward.add_log(wards.ward(60)), share=None)
    assert (run.headline, run.threshold.flagged) == ("No strong deviation in care was found in 60 cases.", 0)
    client = client_of(ward.physician)
    for route in "anomaly:results", "anomaly:reasons", "anomaly:outcomes", "review:overview":
        assert "No case is flagged" in client.get(ward.url(route, run.pk)).text
    assert "this run flags none" in client.get(ward.url("anomaly:methods", run.pk)).text
    assert "Nothing to review" in client.get(ward.url("home")).text
    round = rounds.create_round(
        actor=ward.admin, run=run, name="R", flagged=5, unflagged=5, raters=[ward.admin]
    )
    assert rounds.drawn_counts(round) == [0, 5]
    labelling.annotate(ward, run, {1, 2})
    page = client.get(ward.url("labels:accuracy", run.pk))
    assert page.context["labelled"].counts["false_negatives"] == 2


def test_the_list_says_when_too_many_or_too_few_are_flagged(ward, run):
    client, url = client_of(ward.physician), ward.url("anomaly:results", run.pk)
    assert "no clear deviation" not in client.get(url).text
    thresholds.flag_count(actor=ward.researcher, run=run, count=CASES // 2)
    run.refresh_from_db()
    ordinary = sum(priority < 3 for _, priority, _ in rows_of(run)[: run.threshold.flagged])
    assert f"<p>{ordinary} of them show no clear deviation in care" in client.get(url).text
    assert "a clear deviation too" not in client.get(url).text
    thresholds.flag_count(actor=ward.researcher, run=run, count=1)
    assert "a clear deviation too" in client.get(url).text


def test_faults_of_care_are_flagged_with_figures_that_are_true_of_the_events(ward, run):
    rows, log = exported(ward, run), emergency_log()
    assert {row["case"] for row in rows} == FAULTY
    assert {row["category"] for row in rows} == {"care"}
    assert [float(row["priority"]) for row in rows] == sorted(
        (float(it["priority"]) for it in rows), reverse=True
    )
    assert {name for name, _, category in rows_of(run) if category == "recording"} == set(DUPLICATED)
    errors, names = AnomalyResults(run).recording_errors()
    assert (len(errors.case), names) == (len(DUPLICATED), ["Consent"])

    times = {
        name: {it.activity: it.start for it in log.events(case)} for case, name in enumerate(log.case_ids)
    }
    had = Counter(step for steps in times.values() for step in steps)
    for row in rows:
        own = times[row["case"]]
        if row["case"] in LATE:
            hours, minutes, step = re.match(
                r"Antibiotics (\d+) h(?: (\d+) min)? after (\w+)", row["reason"]
            ).groups()
            assert (60 * int(hours) + int(minutes or 0)) * MINUTE == own["Antibiotics"] - own[step]
        else:
            (step,) = had.keys() - own.keys()
            assert row["reason"].startswith(f"No {step}.")
    page = client_of(ward.physician).get(run.get_absolute_url())
    assert f"24 of {CASES} (4%) cases are flagged for review." in page.text
    groups = {it.title: it.cases for it in page.context["commonest"]}
    assert groups == {
        "Antibiotics late": 8,
        "No Consent": CASES - had["Consent"],
        "No Scan": CASES - had["Scan"],
    }
    assert sum(run.summary["priority_distribution"]) == CASES


def test_the_threshold_moves_along_the_priority(ward, run):
    before = rows_of(run)
    picks.apply_threshold(actor=ward.researcher, run=run, count=40, label_set="annotations")
    moved, flagged = rows_of(run), run.threshold.flagged
    assert len(FAULTY) < flagged <= 40 and moved[flagged - 1][1] > moved[flagged][1]
    assert moved == rows_of(ward.study("anomaly", run.study.dataset, cases=40, compare="never"))
    assert picks.picked_by(run) == {"annotations"}
    thresholds.flag_count(actor=ward.researcher, run=run, count=len(FAULTY))
    assert (rows_of(run), picks.picked_by(run)) == (before, set())


def test_a_researcher_reads_who_is_similar_only_while_the_attribute_is_shared(ward, run):
    score = run.scores.get(trace__case__identifier=LATE[-1])

    def told(member):
        found = Api(member)("get", "scores", run.pk, pseudonym=score.trace.case.pseudonym)
        return found["results"][0]["reasons"][0]["similar"]

    assert f"severity: {PRIVATE} severe" in told(ward.physician)
    datasets.change_dataset(actor=ward.admin, dataset=run.study.dataset, shared_attributes=["severity"])
    assert told(ward.researcher) == told(ward.physician)
    datasets.change_dataset(actor=ward.admin, dataset=run.study.dataset, shared_attributes=[])
    assert told(ward.researcher) == similar.WITHHELD

    routes = ["anomaly:results", "anomaly:export", "anomaly:reasons", "anomaly:methods", "review:overview"]
    urls = [
        *(ward.url(it, run.pk) for it in routes),
        ward.url("anomaly:case", run.pk, score.trace.case.pseudonym),
    ]
    texts = [all_text(client_of(ward.researcher).get(url)) for url in urls]
    texts += [str(run.summary), str(run.threshold.groups)]
    assert not [text for text in texts if PRIVATE in text or "severity" in text]

    at_night = Reason(similar=[["step", "Scan", "had Scan"], ["calendar", "", "first event on Sunday"]])
    assert similar.in_words(ward.researcher, run.study.dataset, at_night) == similar.WITHHELD
    assert "Sunday" in similar.in_words(ward.physician, run.study.dataset, at_night)


def test_erasure_keeps_the_others_and_refits_the_priority_with_the_key_steps(ward):
    dataset = ward.add_log(emergency_log())
    imaging = {"name": "Imaging", "activities": ["Scan"], "repeats": "instant"}
    settings = {"groups": [imaging], "key_steps": ["Imaging"]}
    store_log(dataset, emergency_log(), {"activities": settings})
    run = ward.study("anomaly", dataset, compare="never")
    before, gone = rows_of(run), DUPLICATED[0]
    ward.erase(gone)
    run = studies.runs_of(ward.researcher).get(pk=run.pk)
    results, log = AnomalyResults(run), computing.load_for(run)
    assert rows_of(run) == [row for row in before if row[0] != gone]
    assert results.evidence().priority.tolist() == [row[1] for row in rows_of(run)]
    untidy = traces_at(run.version, results.recording_errors()[0].case.tolist())
    assert {it.case.identifier for it in untidy} == set(DUPLICATED[1:])
    model = results.priority_model()
    assert model.stakes.key_steps == {"Imaging", "Scan"} and "Scan" in model.activities.names
    expected = scoring.fit(log, context.fit(log).score, model.stakes).model
    np.testing.assert_equal(model.as_arrays(), expected.as_arrays())


def test_a_chosen_score_is_kept_for_the_next_run(ward):
    run = ward.study("anomaly", rank_by="score", compare="never")
    scores = list(run.scores.order_by("rank").values_list("score", flat=True))
    assert scores == sorted(scores, reverse=True) and "stand out as unusual" in run.headline
    assert studies.revised_parameters(run, {}).rank_by == "score"


def test_a_key_goes_by_what_a_reason_means_and_is_the_one_that_was_released(run):
    def key(basis, activity="A", other="B"):
        return OrderStatement(basis, 1, 9, activity, (0,), other).as_reason(0, False, False, False).key

    assert key("absent", other="") == key("absent_despite") == key_of("missing", "A", "")
    assert key("first_before") == key("last_after", "B", "A") == key_of("order", "A", "B")
    assert len({key(basis) for basis in TEMPLATES}) == len(TEMPLATES) - 3
    assert key("not_with") == blake2b(b"missing No A with B", digest_size=16).hexdigest()
    kinds = {it.title: key_of(*it) for it in AnomalyResults(run).evidence().kinds}
    flagged = Reason.objects.filter(score__run=run, score__rank__lte=len(FAULTY))
    assert set(flagged.values_list("title", "key")) <= kinds.items()
