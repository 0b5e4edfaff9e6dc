"""A physician at a review screen, who sends what its forms hold."""

from tests.site.labelling import flagging
from tests.site.monitoring import SEVERE, heart_monitor, send
from tests.site.ward import client_of

FLAGGED = 8


def flagging_run(ward, count=FLAGGED):
    """Ranked by score, so that verdicts leave its queue in the order of the ranks."""
    run = flagging(ward, count, rank_by="score")
    run.refresh_from_db()
    return run


def case_at(run, rank):
    return run.scores.get(rank=rank).trace.case


class Reviewer:
    """Starts at the run's queue, or else at `url`."""

    def __init__(self, ward, run=None, member=None, url=None):
        self.ward, self.run, self.client = ward, run, client_of(member or ward.physician)
        self.page = self.client.get(url or ward.url("review:next", run.pk), follow=True)

    @property
    def rank(self):
        score = self.page.context.get("score")
        return score and score.rank

    @property
    def case(self):
        return self.page.context.get("case")

    def send(self, url=None, **values):
        shown = {"case": self.case.pk, "note": self.page.context["note"]} if self.case else {}
        self.page = self.client.post(url or self.page.request["PATH_INFO"], shown | values, follow=True)
        assert self.page.status_code == 200
        return self.rank

    def undo(self, **values):
        return self.send(self.ward.url("review:undo", self.run.pk, self.page.context["last"].pk), **values)


class AlertReviewer(Reviewer):
    def __init__(self, ward, patients):
        self.monitor = heart_monitor(ward)
        for patient in patients:
            send(ward, self.monitor, patient, SEVERE, now=130)
        super().__init__(ward, url=ward.url("monitor:next", self.monitor.pk))

    def answer(self, route="monitor:review", **values):
        url = self.ward.url(route, self.monitor.pk, self.case.pseudonym)
        self.send(url, newest=self.page.context["newest"], **values)
        return self.case and self.case.identifier
