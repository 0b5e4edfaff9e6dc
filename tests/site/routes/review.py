from mining.models.anomaly import Reason
from mining.services.review import notes, queue, under_review, verdicts
from mining.services.truth import labels, rounds
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN, RESEARCHER, Expect
from tests.site.ward import MARKUP, PRIVATE


def expectations(ward):
    run = ward.study("anomaly")
    case = run.scores.get(rank=1).trace.case
    reason = Reason.objects.filter(score__run=run).first()
    verdict = verdicts.give(actor=ward.physician, case=case, kind="care_problem", note=f"{PRIVATE} {MARKUP}")
    notes.save_draft(actor=ward.physician, case=case, text=f"Draft {PRIVATE} {MARKUP}")
    notes.save_draft(actor=ward.add_member("physician"), case=case, text=f"Draft {PRIVATE} {MARKUP}")
    queue.assign(actor=ward.admin, cases=[run.scores.get(rank=3).trace.case], reviewer=ward.physician)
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
    return {
        "review:overview": Expect(EVERY_ROLE, [run.pk], shows_patients=True),
        "review:next": Expect(PHYSICIAN, [run.pk]),
        "review:done": Expect(PHYSICIAN, [run.pk]),
        "review:assign_next": Expect(annotators, [run.pk]),
        "review:case": Expect(PHYSICIAN, [run.pk, case.pseudonym], shows_patients=True),
        "review:assign": Expect(annotators, [run.pk, case.pseudonym]),
        "review:undo": Expect(PHYSICIAN, [run.pk, verdict.pk]),
        "review:accept": Expect(PHYSICIAN, [run.pk, reason.pk]),
        "review:revoke": Expect(PHYSICIAN, [run.pk, ward.log.acceptances.get().pk]),
        "review:send": Expect(EVERY_ROLE, [run.pk]),
        "anomaly:note": Expect(PHYSICIAN, [case.pk]),
        "anomaly:assigned": Expect(PHYSICIAN),
        "anomaly:assigned_case": Expect(PHYSICIAN, [ward.log.pk, case.pseudonym], shows_patients=True),
        "anomaly:assigned_undo": Expect(PHYSICIAN, [ward.log.pk, verdict.pk]),
        "review:outcomes": Expect(EVERY_ROLE, [run.pk]),
        "truth:labels": Expect(annotators, [ward.log.pk], shows_patients=True),
        "truth:annotate": Expect(annotators, [ward.log.pk, case.pseudonym]),
        "truth:new_round": Expect(annotators, [run.pk]),
        "truth:round": Expect(annotators, [round.pk]),
        "truth:label": Expect(annotators, [round.pk]),
        "truth:blind_case": Expect(annotators, [round.pk, 1]),
        "truth:disputed": Expect(annotators, [round.pk, case.pseudonym], shows_patients=True),
        "truth:adjudicate": Expect(annotators, [round.pk, case.pseudonym]),
        "truth:accuracy": Expect(EVERY_ROLE, [run.pk]),
        "truth:apply_threshold": Expect(RESEARCHER, [run.pk]),
        "truth:cell": Expect(EVERY_ROLE, [run.pk, "true_positives"], shows_patients=True),
    }
