"""Where features meet: monitors with review, rounds with roles, and cohorts with privacy and erasure."""

from dataclasses import replace
from datetime import timedelta

import pytest

from careweb.accounts import members
from mining.anomaly.services import thresholds
from mining.cases.services import saved
from mining.datasets.services import datasets
from mining.datasets.services.logs.storage import store_log
from mining.engines.criteria.cohorts import Condition, Definition
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.time_units import DAY
from mining.labels.services import evaluation, rounds
from mining.models.datasets import Cohort
from mining.models.review import Verdict
from mining.monitors.services import setup, status
from mining.review.services import verdicts
from mining.review.services.queue import Queue
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.site.api.client import Api
from tests.site.monitoring import alerting_stay, heart_monitor
from tests.site.ward import MARKUP, client_of, marked_log, run_jobs


def flagging(ward, dataset=None, count=8):
    run = ward.study("anomaly", dataset, compare="never")
    thresholds.flag_count(actor=ward.researcher, run=run, count=count)
    return run


def started_round(ward, run, *raters):
    round = rounds.create_round(actor=ward.admin, run=run, name="R", flagged=3, unflagged=3, raters=raters)
    for member in raters:
        rounds.start(actor=member, rater=round.raters.get(user=member.user))
    return round


def start_on_cohort(ward, dataset, **definition):
    cohort = saved.save_cohort(
        actor=ward.researcher, cohort=Cohort(dataset=dataset), name="Few", definition=Definition(**definition)
    )
    return studies.start_study(
        actor=ward.researcher,
        dataset=dataset,
        kind="pathway",
        name="On a cohort",
        parameters=STUDY_KINDS["pathway"].parameters(),
        cohort=saved.frozen(cohort),
    )


def three_cases(day):
    cases = {"a": "AX", "b": "AXY", "c": "AB"}
    return EventLog.of(
        {name: [Event(it, (day + n) * DAY) for n, it in enumerate(steps)] for name, steps in cases.items()}
    )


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
    assert len(evaluation.evaluate(run, evaluation.VERDICTS).case) == settled


def test_a_rater_who_can_no_longer_label_is_not_left_blind_and_holds_up_no_report(ward):
    run, leaver, mover = flagging(ward), ward.add_member("physician"), ward.add_member("physician")
    round = started_round(ward, run, ward.physician, leaver, mover)
    rater = round.raters.get(user=ward.physician.user)
    rounds.answer(actor=ward.physician, rater=rater, number=1, anomalous=True)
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
    assert run.threshold.flagged == 15
    group = {"task": "emerging", "flagged_run": run.pk, "flagged_count": 15, "min_support": 5}
    found = ward.study("log_patterns", dataset, **group)
    assert found.summary["standing_out"] and "Step" not in found.headline


def test_the_hash_of_a_cohort_cannot_be_used_to_try_out_dates(ward):
    """A researcher knows all else that is hashed, and can make a cohort of one."""
    runs = [start_on_cohort(ward, ward.add_log(three_cases(day)), has_all=["X"]) for day in (100, 101)]
    run_jobs()

    def hashes():
        return {Api(ward.researcher)("get", "run", run.pk)["data_hash"] for run in runs}

    assert len(before := hashes()) == 1
    ward.erase("b")
    assert len(after := hashes()) == 1 and after != before


def test_a_retry_cannot_select_by_an_attribute_that_is_no_longer_shared(ward):
    run = start_on_cohort(ward, ward.log, conditions=[Condition(name="group", values=[f"{MARKUP} 1"])])
    studies.cancel_run(actor=ward.researcher, run=run)
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, name="Log", shared_attributes=[])
    assert client_of(ward.researcher).post(ward.url("retry_run", run.pk)).status_code == 409
    run.job.refresh_from_db()
    assert run.job.state == "cancelled"


def test_erasing_the_only_patient_of_a_run_leaves_no_study_without_one(ward):
    dataset = ward.add_log(three_cases(100))
    lone = start_on_cohort(ward, dataset, has_all=["B"])
    earlier = ward.study("pathway", dataset)
    store_log(dataset, three_cases(100).take([2]), {})
    parameters = studies.parameters_of(earlier)
    earlier.study.dataset.refresh_from_db()
    studies.start_run(actor=ward.researcher, study=earlier.study, name="Again", parameters=parameters)
    run_jobs()
    ward.erase("c")
    assert list(dataset.studies.values_list("latest", flat=True)) == [earlier.pk]
    assert Api(ward.researcher).send("post", "runs", lone.study_id, body={}).status_code == 404


def test_a_researcher_cannot_silence_a_ward_by_deleting_what_its_monitor_uses(ward):
    monitor, client = heart_monitor(ward, detector=True), client_of(ward.researcher)
    addresses = (
        ward.url("delete_study", monitor.run_id),
        ward.url("library:delete", monitor.pathway.pathway_id),
    )
    assert [client.post(address).status_code for address in addresses] == [409, 409]
    monitor.refresh_from_db()
    assert not status.why_not_watching(monitor)
    setup.switch(actor=ward.admin, monitor=monitor, on=False)
    assert [client.post(address).status_code for address in addresses] == [302, 302]


def test_an_erasure_during_a_round_puts_no_answer_on_another_case(ward):
    round, client = started_round(ward, flagging(ward), ward.physician), client_of(ward.physician)
    api, order = Api(ward.physician), round.raters.get().order
    ward.erase(ward.log.cases.get(pk=order[0]).identifier)
    assert client.get(ward.url("labels:label", round.pk)).url == ward.url("labels:blind_case", round.pk, 2)
    assert api("get", "rounds")["results"][0]["cases"] == len(order)
    assert client.post(ward.url("labels:blind_case", round.pk, 1), {"answer": "normal"}).status_code == 409
    assert api.send("put", "round_case", round.pk, 1, body={"anomalous": True}).status_code == 409
    client.post(ward.url("labels:blind_case", round.pk, 2), {"answer": "normal"})
    api("put", "round_case", round.pk, len(order), body={"anomalous": True})
    assert dict(round.labels.values_list("case", "anomalous")) == {order[1]: False, order[-1]: True}
