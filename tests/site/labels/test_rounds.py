"""Drawing and deleting blind rounds, and keeping patients in care out of them."""

import pytest

from mining.labels.services import rounds
from mining.models.labels import Label, Round
from mining.models.monitors import Stay
from tests.site.api.client import Api
from tests.site.labelling import accuracy_page, annotate, answer, draw, flagging, ranks_of
from tests.site.monitoring import SEVERE, heart_monitor, send
from tests.site.ward import client_of


@pytest.fixture
def run(ward):
    return flagging(ward, 10, compare="never")


def delete(ward, member, round, colleagues_answers):
    address = ward.url("labels:delete_round", round.pk)
    return client_of(member).post(address, {"colleagues_answers": colleagues_answers})


def test_the_name_offered_is_free_after_a_deletion(ward, run):
    draw(ward, run, name="Round 2")
    form = client_of(ward.admin).get(ward.url("labels:new_round", run.pk)).context["form"]
    assert form.initial["name"] == "Round 3"


def test_the_pages_of_labels_lead_to_the_run_under_review_and_not_to_a_later_trial(ward, run):
    round = draw(ward, run, ward.physician)
    answer(round, ward.physician, lambda case: True)
    ward.study("anomaly", run.study.dataset, method="edit", compare="never")
    admin = client_of(ward.admin)
    assert ward.url("labels:accuracy", run.pk) in admin.get(round.get_absolute_url()).text
    labels = admin.get(ward.url("labels:labels", round.dataset_id)).text
    assert ward.url("labels:new_round", run.pk) in labels


def test_deleting_a_round_loses_no_answer_unawares(ward, run):
    annotate(ward, run, {1})
    round = draw(ward, run, ward.physician)
    answer(round, ward.physician, lambda case: True, cases=2, finish=False)
    assert "with 2 answers by Test physician" in client_of(ward.admin).get(round.get_absolute_url()).text
    answer(round, ward.physician, lambda case: True, cases=3, finish=False)
    for refused in (delete(ward, ward.admin, round, 2), Api(ward.admin).send("delete", "round", round.pk)):
        assert (refused.status_code, "3 answers by Test physician" in refused.text) == (409, True)
    Api(ward.admin)("delete", "round", round.pk, colleagues_answers=3)
    assert (Round.objects.count(), Label.objects.count()) == (0, 60)
    assert ward.hospital.audit_entries.filter(what__endswith="“Spring”, with 3 answers by others").exists()
    assert client_of(ward.physician).get(run.get_absolute_url()).status_code == 200


def test_a_rater_deletes_a_round_only_after_finishing(ward, run):
    round = draw(ward, run, ward.physician)
    assert delete(ward, ward.physician, round, 0).status_code == 409
    answer(round, ward.physician, lambda case: True, cases=2, finish=False)
    assert Api(ward.physician).send("delete", "round", round.pk).status_code == 409
    answer(round, ward.physician, None, cases=0)
    assert delete(ward, ward.physician, round, 0).status_code == 302
    assert not Round.objects.exists()


def test_patients_in_care_are_not_drawn_and_do_not_count_in_the_weights(ward):
    monitor = heart_monitor(ward)
    run = flagging(ward, 10, monitor.dataset, compare="never")
    flagged, rank_of = run.threshold.flagged, ranks_of(run)
    for rank in (1, 2, 40, 41, 42, 43):
        send(ward, monitor, run.scores.get(rank=rank).trace.case.identifier, SEVERE, now=100)
    Stay.objects.exclude(case=run.scores.get(rank=43).trace.case).update(is_closed=False)
    Stay.objects.filter(case=run.scores.get(rank=43).trace.case).update(is_closed=True)
    everyone = draw(ward, run, flagged=80, unflagged=80)
    assert {rank_of[it.case_id] for it in everyone.sample.all()} == set(range(3, 81)) - {40, 41, 42}

    round = draw(ward, run, ward.physician, flagged=2, unflagged=5)
    assert round.stratum_sizes == [flagged - 2, 80 - flagged - 3]
    answer(round, ward.physician, lambda case: rank_of[case] <= flagged)
    baseline = accuracy_page(ward, run).context["labelled"].measures["baseline"]
    assert baseline.value == pytest.approx((80 - flagged - 3) / 75)


def test_a_patient_who_comes_into_care_is_no_longer_offered(ward):
    monitor = heart_monitor(ward)
    round = draw(ward, flagging(ward, 10, monitor.dataset, compare="never"), ward.physician)
    rater, client, api = round.raters.get(), client_of(ward.physician), Api(ward.physician)
    start = ward.url("labels:label", round.pk)
    assert client.post(start, {"start": ""}).url == ward.url("labels:blind_case", round.pk, 1)
    send(ward, monitor, rounds.case_by_number(rater, 1).identifier, SEVERE, now=200)
    stay = Stay.objects.get()
    assert stay.alerts.exists() and not stay.is_closed
    refused = [
        client.post(ward.url("labels:blind_case", round.pk, 1), {"answer": "anomalous"}),
        api.send("get", "round_case", round.pk, 1),
        api.send("put", "round_case", round.pk, 1, body={"anomalous": True}),
    ]
    assert {(it.status_code, "come into care" in it.text) for it in refused} == {(409, True)}
    assert not Label.objects.exists()
    assert client.get(start).url == ward.url("labels:blind_case", round.pk, 2)

    # Going home does not unsee an alert.
    Stay.objects.update(is_closed=True)
    stay.alerts.update(changed_at=round.created_at)
    assert list(rounds.offered_cases(rater)) == list(range(2, 10))
