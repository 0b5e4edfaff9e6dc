"""What raises a case's priority, and what must not."""

import io
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from benchmarks.units.labelled import variants
from benchmarks.units.simulation import FIRST_MONDAY
from careweb.errors import Refusal
from mining.engines.anomaly.flagging import STRONG
from mining.engines.anomaly.priority import model, scoring
from mining.engines.anomaly.priority.model import NO_STAKES, Model, Stakes
from mining.engines.logs.event_log import Event, Precision, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE
from tests.engines.anomaly.priority.wards import (
    delayed,
    edited,
    judge,
    log_of,
    priorities,
    tangled,
    titles,
    traces_of,
    ward,
    with_traces,
    without,
)

WARD = ward()
SEVERE, MILD = 0, 1


def everything(judged):
    """Return each case's priority and reasons, by its identifier."""
    priority = judged.evidence.priorities()
    return {name: (priority[case], judged.reasons(case)) for case, name in enumerate(judged.log.case_ids)}


def with_attribute(log, name, values):
    return replace(log, case_attributes={**log.case_attributes, name: TextColumn.of(list(map(str, values)))})


def test_a_wait_that_is_ordinary_for_a_mild_case_is_not_for_a_severe_one():
    judged = judge(edited(WARD, {SEVERE: delayed("Antibiotics", 210 * MINUTE)}))
    assert judged.evidence.priorities().argmax() == SEVERE
    [reason] = judged.reasons(SEVERE)
    assert reason.title == "Antibiotics late"
    assert [it.name for it in reason.similar] == ["severity"]


def test_a_step_is_missing_only_where_similar_patients_have_it():
    judged = judge(edited(WARD, {SEVERE: without("Fluids")}))
    assert [case for case in range(WARD.case_count) if "No Fluids" in titles(judged, case)] == [SEVERE]


def test_a_longer_delay_ranks_higher():
    delays = {0: HOUR, 2: 4 * HOUR, 4: 20 * HOUR}
    priority = priorities(edited(WARD, {case: delayed("Antibiotics", it) for case, it in delays.items()}))
    assert priority[0] < priority[2] < priority[4] == priority.max()


@pytest.mark.parametrize("edit", [without("Antibiotics"), delayed("Antibiotics", 30 * HOUR)])
def test_belonging_to_a_group_with_worse_care_is_no_excuse(edit):
    neglected = range(1, 1000, 40)
    log = edited(ward(1000), dict.fromkeys(neglected, edit))
    log = with_attribute(log, "insured", ["no" if case in neglected else "yes" for case in range(1000)])
    assert set(np.argsort(-priorities(log))[:50].tolist()) >= set(neglected)


@pytest.mark.parametrize("edit", [without("Fluids"), delayed("Antibiotics", 210 * MINUTE)])
def test_a_second_attribute_does_not_excuse_what_the_first_calls_for(edit):
    neglected = range(0, 1000, 40)
    log = edited(ward(1000), dict.fromkeys(neglected, edit))
    log = with_attribute(log, "insured", ["no" if case in neglected else "yes" for case in range(1000)])
    assert set(np.argsort(-priorities(log))[:50].tolist()) >= set(neglected)


def test_attributes_that_restate_the_trace_or_name_the_patient_are_not_used():
    log = tangled(0)
    traces = traces_of(log)
    log = replace(log, case_attributes={**log.case_attributes, "path": variants(log)})
    log = with_attribute(log, "stay", [(it[-1].start - it[0].start) // HOUR for it in traces])
    log = with_attribute(log, "name", [f"patient {case}" for case in range(log.case_count)])
    assert set(judge(log).model.features.attributes) == {"age", "wing"}


def test_a_key_step_ranks_higher_and_nothing_else_moves():
    log = edited(WARD, {0: without("Review"), 2: without("Antibiotics")})
    plain, keyed = priorities(log), priorities(log, Stakes(key_steps=frozenset({"Review"})))
    assert keyed[0] > plain[0] > 0
    assert keyed[2] == plain[2] > 0


def test_an_outcome_is_never_care_that_was_owed():
    log = edited(WARD, {0: without("Review")})
    assert "No Review" in titles(judge(log), 0)
    assert "No Review" not in titles(judge(log, Stakes(outcomes=frozenset({"Review"}))), 0)


def test_nothing_is_missing_after_a_death():
    def dies(trace):
        return [*trace[:2], Event("Death", trace[1].start + 10 * MINUTE)]

    judged = judge(edited(WARD, dict.fromkeys(range(6), dies)))
    assert [it for case in range(6) for it in judged.reasons(case) if it.kind == "missing"] == []


def test_nothing_is_missing_that_was_not_yet_due_when_the_log_ended():
    end = max(trace[-1].start for trace in traces_of(WARD)) + DAY
    log = edited(WARD, {0: lambda _: [Event("Arrival", end), Event("Triage", end + 8 * MINUTE)]})
    assert judge(log).reasons(0) == []


@pytest.mark.parametrize("seed", range(2))
def test_proper_care_is_seldom_called_a_deviation(seed):
    judged = judge(ward(1000, seed))
    assert judged.categories(np.zeros(1000, bool)).count("care") <= 5


@pytest.mark.parametrize("sample", [150, 6000])
def test_the_order_of_cases_and_rows_changes_nothing(monkeypatch, sample):
    monkeypatch.setattr(scoring, "MAX_SAMPLE_CASES", sample)
    log, random = tangled(0), Random(0)
    shuffled = with_traces(log, [random.sample(trace, len(trace)) for trace in traces_of(log)])
    shuffled = shuffled.take(random.sample(range(log.case_count), log.case_count))
    assert everything(judge(shuffled)) == everything(judge(log))


def test_batches_change_nothing(monkeypatch):
    whole = everything(judge(log := tangled(1)))
    monkeypatch.setattr(scoring, "BATCH_EVENTS", 300)
    assert everything(judge(log)) == whole


def test_a_stored_model_judges_its_own_log_as_the_fit_did():
    fitted = judge(log := tangled(2), Stakes(frozenset({"Dose"}), frozenset({"Leave"})))
    np.savez(file := io.BytesIO(), **fitted.model.as_arrays())
    stored = Model.from_arrays(np.load(io.BytesIO(file.getvalue())))
    assert everything(scoring.apply(stored, log, fitted.unusual)) == everything(fitted)


def test_a_model_in_another_format_is_refused(monkeypatch):
    arrays = judge(WARD).model.as_arrays()
    monkeypatch.setattr(model, "FORMAT", model.FORMAT + 1)
    with pytest.raises(Refusal, match="another version"):
        Model.from_arrays(arrays)


def test_new_cases_are_judged_by_the_reference_log():
    new = edited(ward(4, seed=1), {SEVERE: delayed("Antibiotics", 210 * MINUTE)})
    judged = scoring.apply(judge(WARD).model, new, np.zeros(4))
    assert judged.evidence.priorities(varied=False).argmax() == SEVERE
    assert judged.reasons(SEVERE)[0].total == 150


def test_a_new_case_without_the_attribute_is_not_taken_for_either_kind():
    judged = scoring.apply(judge(WARD).model, replace(ward(20, seed=1), case_attributes={}), np.zeros(20))
    assert "care" not in judged.categories(np.zeros(20, bool))


def test_cases_with_no_deviation_keep_the_order_of_their_scores_however_low():
    log = log_of([[Event("Arrival", 0), Event("Discharge", HOUR)]] * 20)
    priority = scoring.fit(log, np.linspace(-2, 8, 20)).evidence.priorities()
    assert (np.diff(priority) > 0).all()


def test_a_patient_whose_attribute_was_left_blank_is_not_taken_for_either_kind():
    blank = range(12)
    log = with_attribute(
        WARD, "severity", ["" if it in blank else ("severe", "mild")[it % 2] for it in range(300)]
    )
    assert "care" not in judge(log).categories(np.zeros(300, bool))[: len(blank)]


def test_a_rare_event_stands_out_though_several_cases_have_it():
    def falls(trace):
        return [*trace, Event("Fall", trace[-2].start + MINUTE)]

    judged = judge(edited(ward(1000), dict.fromkeys(range(7), falls)))
    assert set(np.argsort(-judged.evidence.priorities())[:12].tolist()) >= set(range(7))
    assert judged.reasons(0)[0].text == "Fall was recorded. Only 7 of 1,000 patients had it."


@pytest.mark.parametrize("count", [1, 3, 7])
def test_a_rare_event_is_strong_unless_it_is_an_outcome_or_one_of_the_ways_out(count):
    def strong(place, stakes=NO_STAKES):
        edits = dict.fromkeys(range(count), lambda it: [*it, Event("Fall", it[place].start + MINUTE)])
        return np.flatnonzero(priorities(edited(ward(700), edits), stakes) >= STRONG).tolist()

    assert strong(-2) == list(range(count))
    assert strong(-1) == (list(range(count)) if count < 5 else [])
    assert strong(-2, Stakes(outcomes=frozenset({"Fall"}))) == []


def test_a_step_is_not_late_for_a_weekend_on_which_it_is_never_done():
    random, traces = Random(0), []
    for case in range(400):
        day = case // 4 * 7 + case % 4
        seen = FIRST_MONDAY + (day + 1) * DAY + random.randint(9 * 60, 15 * 60) * MINUTE
        traces.append([Event("Referral", FIRST_MONDAY + day * DAY + 12 * HOUR), Event("Clinic", seen)])
    # Both wait three days: one from a Friday, and one from a Monday.
    for day in 4, 7:
        referred = FIRST_MONDAY + day * DAY + 12 * HOUR
        traces.append([Event("Referral", referred), Event("Clinic", referred + 3 * DAY)])
    judged = judge(log_of(traces))
    assert (titles(judged, 400), titles(judged, 401)) == ([], ["Clinic late"])


def test_a_test_that_always_follows_an_optional_treatment_is_missed():
    def with_recheck(trace):
        fluids = next(it.start for it in trace if it.activity == "Fluids")
        return [*trace, Event("Urea", fluids + 50 * MINUTE, result="61")]

    log = edited(WARD, dict.fromkeys(range(2, 300, 6), without("Fluids")))
    log = edited(log, {case: with_recheck for case in range(4, 300, 2) if case % 6 != 2})
    assert "No Urea" in titles(judge(log), SEVERE)


def test_an_attribute_that_restates_an_outcome_makes_no_patients_similar():
    def dies(trace):
        return [*trace[:-1], trace[-1]._replace(activity="Death")]

    log = edited(WARD, dict.fromkeys(range(60), dies))
    log = with_attribute(log, "flag", [case < 60 for case in range(WARD.case_count)])
    assert list(judge(log, Stakes(outcomes=frozenset({"Death"}))).model.features.attributes) == ["severity"]


def test_an_unusual_way_in_is_no_deviation_but_a_missing_first_step_is():
    def referred(trace):
        return [Event("Referral", trace[0].start - HOUR), *trace]

    judged = judge(edited(WARD, dict.fromkeys([MILD, *range(2, WARD.case_count, 2)], referred)))
    assert "Referral not expected" not in titles(judged, MILD)
    assert "No Referral" in titles(judged, SEVERE)


def test_hours_count_between_times_of_day_in_a_log_of_mostly_dates():
    def with_orders(trace):
        day, date = trace[0].start // DAY * DAY, Precision.DATE_START.value
        return [*trace, *(Event(f"Order {it}", day + (2 + it) * DAY, precision=date) for it in range(12))]

    log = edited(WARD, {SEVERE: delayed("Antibiotics", 4 * HOUR)})
    log = with_traces(log, list(map(with_orders, traces_of(log))))
    assert priorities(log)[SEVERE] >= STRONG


def test_a_missing_group_of_leftovers_is_no_deviation():
    log = edited(WARD, {SEVERE: without("Fluids")})
    names = log.activity.renamed([it.replace("Fluids", "Fluids: other") for it in log.activity.names])
    assert priorities(log)[SEVERE] >= STRONG
    log, unusual = replace(log, activity=names), np.zeros(log.case_count)
    assert not scoring.fit(log, unusual).reasons(SEVERE)
    [reason] = scoring.fit(log, unusual, Stakes(key_steps=frozenset({"Fluids: other"}))).reasons(SEVERE)
    assert reason.title == "No Fluids: other"
