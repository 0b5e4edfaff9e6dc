"""Short ways to label a run's cases."""

from mining.anomaly.services import thresholds
from mining.labels.services import labels, rounds
from mining.models.labels import Label
from tests.site.ward import client_of


def flagging(ward, count, dataset=None, **parameters):
    run = ward.study("anomaly", dataset, **parameters)
    thresholds.flag_count(actor=ward.researcher, run=run, count=count)
    return run


def ranks_of(run):
    """By case key."""
    return dict(run.scores.values_list("trace__case", "rank"))


def annotate(ward, run, anomalous_ranks, among=None, author=None):
    answers = {
        case: rank in anomalous_ranks for case, rank in ranks_of(run).items() if not among or rank in among
    }
    labels.annotate_many((author or ward.admin).user, answers, Label.Origin.FILE)


def draw(ward, run, *raters, flagged=4, unflagged=5, name="Spring"):
    sizes = {"flagged": flagged, "unflagged": unflagged}
    return rounds.create_round(actor=ward.admin, run=run, name=name, raters=raters, **sizes)


def answer(round, member, judge, cases=None, finish=True):
    """Answers on the rater's first `cases`, or on all. `judge` is given each case's key."""
    rater = round.raters.get(user=member.user)
    rounds.start(actor=member, rater=rater)
    for number, case in list(rounds.offered_cases(rater).items())[:cases]:
        rounds.answer(actor=member, rater=rater, number=number, anomalous=judge(case))
    if finish:
        rounds.finish(actor=member, rater=rater)


def accuracy_page(ward, run, **query):
    return client_of(ward.researcher).get(ward.url("labels:accuracy", run.pk), query)


def report_sections(ward, run, **query):
    page = client_of(ward.researcher).get(ward.url("report", run.pk), query)
    return {section.title: section for section in page.context["sections"]}
