"""Where features meet: monitors with review, rounds with roles, and cohorts with privacy and erasure."""

from dataclasses import replace
from datetime import timedelta

import pytest

from careweb.accounts import members
from mining.engines.logs.event_log import DAY, Event, EventLog
from mining.models.review import Verdict
from mining.services.anomaly import thresholds
from mining.services.review import verdicts
from mining.services.review.queue import Queue
from mining.services.truth import evaluation, rounds
from tests.site.api.client import Api
from tests.site.monitoring import alerting_stay
from tests.site.ward import client_of, marked_log


def flagging(ward, dataset=None, count=8):
    run = ward.study("anomaly", dataset, compare="never")
    thresholds.flag_count(actor=ward.researcher, run=run, count=count)
    return run


def started_round(ward, run, *raters):
    round = rounds.create_round(actor=ward.admin, run=run, name="R", flagged=3, unflagged=3, raters=raters)
    for member in raters:
        rounds.start(actor=member, rater=round.raters.get(user=member.user))
    return round


def test_a_verdict_on_an_alert_does_not_tell_a_researcher_when_the_patient_was_in_care(ward):
    stay = alerting_stay(ward)
    log = stay.monitor.dataset
    for case in (stay.case, log.version.traces.first().case):
        verdicts.give(actor=ward.physician, case=case, kind="normal")
    assert [it["created_at"] for it in Api(ward.researcher)("get", "verdicts", log.pk)["results"]] == [None]
    assert all(it["created_at"] for it in Api(ward.physician)("get", "verdicts", log.pk)["results"])


@pytest.mark.parametrize(
    ("years_later", "hours_after_the_end", "settled"), [(0, -1, 0), (0, 1, 1), (200, -200 * 365 * 24, 1)]
)
def test_a_verdict_in_the_middle_of_a_stay_does_not_settle_the_rest(
    ward, years_later, hours_after_the_end, settled
):
    """Some de-identified logs have their dates moved into the future. Their verdicts count."""
    log, shift = marked_log(), years_later * 365 * DAY
    moved = replace(log, start=log.start + shift, end=log.end + shift * (log.end >= log.start))
    run = flagging(ward, ward.add_log(moved))
    trace = run.scores.get(rank=1).trace
    verdicts.give(actor=ward.physician, case=trace.case, kind="normal")
    given = trace.started_at + timedelta(microseconds=trace.stay, hours=hours_after_the_end)
    Verdict.objects.update(created_at=given)
    assert Queue(run).count_waiting() == 8 - settled
    assert verdicts.counts(run)["Normal"] == settled
    assert len(evaluation.labelled_cases(run, evaluation.VERDICTS).case) == settled


def test_a_rater_who_can_no_longer_label_is_not_left_blind_and_holds_up_no_report(ward):
    run, leaver, mover = flagging(ward), ward.add_member("physician"), ward.add_member("physician")
    round = started_round(ward, run, ward.physician, leaver, mover)
    rater = round.raters.get(user=ward.physician.user)
    rounds.answer(actor=ward.physician, rater=rater, place=0, anomalous=True)
    rounds.finish(actor=ward.physician, rater=rater)
    members.remove_member(actor=ward.admin, member=leaver)
    assert not evaluation.finished_label_sets(ward.log)
    members.set_roles(actor=ward.admin, member=mover, roles=["researcher"])
    assert client_of(mover).get(run.get_absolute_url()).status_code == 200
    assert [it.round for it in evaluation.finished_label_sets(ward.log)] == [round]


def test_a_rater_learns_nothing_of_the_flags_from_pattern_studies_or_another_role(ward):
    run, rater = flagging(ward), ward.add_member("physician", "researcher")
    group = {"task": "emerging", "flagged_run": run.pk, "flagged_count": 30, "min_support": 5}
    ward.study("log_patterns", **group)
    started_round(ward, run, rater)
    assert "flagged in" not in client_of(rater).get(ward.url("log_patterns:new", ward.log.pk)).text
    assert Api(rater, "researcher").send("get", "scores", run.pk).status_code == 409


def test_lists_of_studies_name_no_pattern_of_flagged_cases(ward):
    steps = {str(case): "AZB" if case < 15 else "AB" for case in range(100)}
    cases = {name: [Event(f"Step {it}", n * DAY) for n, it in enumerate(own)] for name, own in steps.items()}
    run = flagging(ward, dataset := ward.add_log(EventLog.of(cases)), count=15)
    group = {"task": "emerging", "flagged_run": run.pk, "flagged_count": 15, "min_support": 5}
    found = ward.study("log_patterns", dataset, **group)
    assert found.summary["standing_out"] and "Step" not in found.headline
