from mining.anomaly.services import thresholds
from mining.labels.services import labels, rounds
from mining.models.anomaly import Reason
from mining.models.review import BroughtIn, CarriedOver
from mining.review.services import assigning, learning, notes, under_review, verdicts
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN, RESEARCHER, Expect, action, form_page
from tests.site.ward import MARKUP, PRIVATE


def expectations(ward):
    run = ward.study("anomaly")
    case = run.scores.get(rank=1).trace.case
    assigned = run.scores.get(rank=3)
    # Accepting a reason of the assigned case could take it out of the queue.
    others = Reason.objects.filter(score__run=run).exclude(key__in=assigned.reasons.values("key"))
    reason = others.earliest("place", "score__rank")
    verdict = verdicts.give(actor=ward.physician, case=case, kind="care_problem", note=f"{PRIVATE} {MARKUP}")
    notes.save_draft(actor=ward.physician, case=case, text=f"Draft {PRIVATE} {MARKUP}")
    notes.save_draft(actor=ward.add_member("physician"), case=case, text=f"Draft {PRIVATE} {MARKUP}")
    assigning.assign(actor=ward.admin, cases=[assigned.trace.case], reviewer=ward.physician)
    learning.switch(actor=ward.physician, run=run, learns=True)
    BroughtIn.objects.create(run=run, case=case)
    CarriedOver.objects.create(run=run, case=case)
    under_review.send(actor=ward.researcher, run=run)
    verdicts.accept(actor=ward.physician, dataset=ward.log, key=reason.key, title=reason.title)
    labels.annotate(actor=ward.admin, case=case, anomalous=True)
    labels.annotate(actor=ward.physician, case=case, anomalous=False)
    labels.annotate(actor=ward.physician, case=run.scores.get(rank=2).trace.case, anomalous=True)
    raters, annotators = [ward.admin, ward.physician], ADMIN | PHYSICIAN
    round = rounds.create_round(
        actor=ward.admin, run=run, name=MARKUP, flagged=60, unflagged=5, raters=raters
    )
    round.raters.update(finished=True)
    normal, reviewer = {"kind": "normal"}, {"reviewer": ward.physician.pk}
    answer = {"answer": "anomalous"}

    def rating(*, started):
        return lambda _: round.raters.update(started=started, finished=False)

    return {
        "review:overview": Expect(EVERY_ROLE, [run.pk], shows_patients=True),
        "review:next": Expect(PHYSICIAN, [run.pk], get=302),
        "review:done": Expect(PHYSICIAN, [run.pk]),
        "review:assign_next": action(
            annotators,
            [run.pk],
            reviewer | {"count": 1},
            prepare=lambda _: thresholds.flag_count(actor=ward.researcher, run=run, count=9),
        ),
        "review:case": form_page(PHYSICIAN, [run.pk, case.pseudonym], shows_patients=True, body=normal),
        "review:assign": action(annotators, [run.pk, case.pseudonym], reviewer),
        "review:undo": action(PHYSICIAN, [run.pk, verdict.pk]),
        "review:accept": action(
            PHYSICIAN, [run.pk, reason.pk], prepare=lambda _: ward.log.acceptances.all().delete()
        ),
        "review:revoke": action(PHYSICIAN, [run.pk, ward.log.acceptances.get().pk]),
        "review:send": action(EVERY_ROLE, [run.pk], {"withdraw": ""}),
        "review:learning": action(PHYSICIAN, [run.pk], {"off": ""}),
        "review:note": form_page(PHYSICIAN, [case.pk], {"note": "Typed"}, post=204),
        "review:assigned": Expect(PHYSICIAN, get=302),
        "review:assigned_case": form_page(
            PHYSICIAN, [ward.log.pk, case.pseudonym], shows_patients=True, body=normal
        ),
        "review:assigned_undo": action(PHYSICIAN, [ward.log.pk, verdict.pk]),
        "anomaly:outcomes": Expect(EVERY_ROLE, [run.pk]),
        "labels:labels": Expect(annotators, [ward.log.pk], shows_patients=True),
        "labels:annotate": action(annotators, [ward.log.pk, case.pseudonym], {"answer": "none"}),
        "labels:new_round": form_page(annotators, [run.pk]),
        "labels:round": Expect(annotators, [round.pk]),
        "labels:label": form_page(annotators, [round.pk], {"start": ""}, prepare=rating(started=False)),
        "labels:blind_case": form_page(annotators, [round.pk, 1], answer, prepare=rating(started=True)),
        "labels:disputed": Expect(annotators, [round.pk, case.pseudonym], shows_patients=True),
        "labels:adjudicate": action(annotators, [round.pk, case.pseudonym], answer),
        "labels:accuracy": Expect(EVERY_ROLE, [run.pk]),
        "labels:apply_threshold": action(RESEARCHER, [run.pk], {"count": 2}),
        "labels:cell": Expect(EVERY_ROLE, [run.pk, "true_positives"], shows_patients=True),
    }
