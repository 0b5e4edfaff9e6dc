from mining.services.truth import labels, rounds
from tests.site.routes import ADMIN, PHYSICIAN, Expect
from tests.site.ward import MARKUP


def expectations(ward):
    run = ward.study("anomaly")
    case = run.scores.get(rank=1).trace.case
    labels.annotate(actor=ward.admin, case=case, anomalous=True)
    labels.annotate(actor=ward.physician, case=case, anomalous=False)
    labels.annotate(actor=ward.physician, case=run.scores.get(rank=2).trace.case, anomalous=True)
    raters, annotators = [ward.admin, ward.physician], ADMIN | PHYSICIAN
    round = rounds.create_round(
        actor=ward.admin, run=run, name=MARKUP, flagged=60, unflagged=5, raters=raters
    )
    round.raters.update(finished=True)
    return {
        "truth:labels": Expect(annotators, [ward.log.pk], shows_patients=True),
        "truth:annotate": Expect(annotators, [ward.log.pk, case.pseudonym]),
        "truth:new_round": Expect(annotators, [run.pk]),
        "truth:round": Expect(annotators, [round.pk]),
        "truth:label": Expect(annotators, [round.pk]),
        "truth:blind_case": Expect(annotators, [round.pk, 1]),
        "truth:disputed": Expect(annotators, [round.pk, case.pseudonym], shows_patients=True),
        "truth:adjudicate": Expect(annotators, [round.pk, case.pseudonym]),
    }
