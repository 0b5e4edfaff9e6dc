from mining.labels.services import rounds
from mining.models.anomaly import Reason
from mining.review.services import under_review, verdicts
from tests.site.api.routes import Call
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN
from tests.site.ward import PRIVATE, marked_log


def expectations(ward):
    run, log, annotators = ward.study("anomaly"), ward.log.pk, ADMIN | PHYSICIAN
    case, reason = run.scores.get(rank=1).trace.case, Reason.objects.filter(score__run=run).first()
    verdict = verdicts.give(actor=ward.physician, case=case, kind="care_problem", note=PRIVATE)
    acceptance = verdicts.accept(actor=ward.physician, dataset=ward.log, key=reason.key, title=reason.title)
    sizes, raters = {"name": "Round", "flagged": 60, "unflagged": 5}, [ward.admin, ward.physician]
    finished = rounds.create_round(actor=ward.admin, run=run, raters=[], **sizes).pk
    # On a log of its own, since its raters are blind to that log.
    other_run = ward.study("anomaly", ward.add_log(marked_log()))
    under_way = rounds.create_round(actor=ward.admin, run=other_run, raters=raters, **sizes)
    under_way.raters.update(started=True)
    named = {"pseudonym": case.pseudonym}
    return {
        "get queue": Call(EVERY_ROLE, [run.pk]),
        "post queue": Call(PHYSICIAN, [run.pk], status=200),
        "get learning": Call(EVERY_ROLE, [run.pk]),
        "put learning": Call(PHYSICIAN, [run.pk], {"learns": False}),
        "get runs_under_review": Call(EVERY_ROLE, [log]),
        "put under_review": Call(EVERY_ROLE, [run.pk], status=204),
        "delete under_review": Call(
            EVERY_ROLE, [run.pk], prepare=lambda member: under_review.send(actor=member, run=run)
        ),
        "get outcomes": Call(EVERY_ROLE, [run.pk]),
        "post outcomes": Call(
            EVERY_ROLE, [run.pk], {"criteria": [{"kind": "count", "minimum": 3}]}, status=200, writes=False
        ),
        "get verdicts": Call(EVERY_ROLE, [log], shows_patients=True),
        "post verdicts": Call(PHYSICIAN, [log], named | {"kind": "normal"}),
        "delete verdict": Call(PHYSICIAN, [verdict.pk]),
        "post assignments": Call(
            annotators, [log], {"pseudonyms": [case.pseudonym], "reviewer": ward.physician.pk}, status=204
        ),
        "get acceptances": Call(EVERY_ROLE, [log]),
        "post acceptances": Call(
            PHYSICIAN, [log], {"key": reason.key}, prepare=lambda _: ward.log.acceptances.all().delete()
        ),
        "delete acceptance": Call(PHYSICIAN, [acceptance.pk]),
        "get labels": Call(annotators, [log]),
        "post labels": Call(annotators, [log], named | {"anomalous": True}, status=204),
        "get accuracy": Call(EVERY_ROLE, [run.pk]),
        "get rounds": Call(annotators),
        "post rounds": Call(
            annotators, [], sizes | {"run": run.pk, "raters": [ward.admin.pk]}, foreign_body=True
        ),
        "post start_round": Call(
            annotators, [under_way.pk], status=204, prepare=lambda _: under_way.raters.update(started=False)
        ),
        "post finish_round": Call(annotators, [under_way.pk], status=204),
        "get round_case": Call(annotators, [under_way.pk, 1], shows_patients=True),
        "put round_case": Call(annotators, [under_way.pk, 1], {"anomalous": None}, status=204),
        "get agreement": Call(annotators, [finished]),
        "post adjudications": Call(annotators, [finished], named | {"anomalous": False}, status=204),
    }
