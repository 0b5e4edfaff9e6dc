import re

import pytest

from mining.models.truth import Label
from mining.services.anomaly import thresholds
from mining.services.review import verdicts
from mining.services.truth import labels
from tests.site.ward import IDENTIFIER, client_of, marked_log

CASES, FLAGGED = 150, 40


@pytest.fixture
def run(ward):
    run = ward.study("anomaly", ward.add_log(marked_log(CASES)))
    thresholds.flag_count(actor=ward.researcher, run=run, count=FLAGGED)
    return run


def sections(ward, run, **query):
    page = client_of(ward.physician).get(ward.url("report", run.pk), query)
    return {section.title: section for section in page.context["sections"]}


def label(ward, run, anomalous_ranks):
    answers = {score.trace.case_id: score.rank in anomalous_ranks for score in run.scores.all()}
    labels.annotate_many(ward.admin.user, answers, Label.Origin.FILE)


def test_counts_are_hidden_or_rounded(ward, run):
    for score in run.scores.filter(rank__lte=26):
        kind = "care_problem" if score.rank <= 3 else "normal"
        verdicts.give(actor=ward.physician, case=score.trace.case, kind=kind)
    report = sections(ward, run)
    review = dict(report["Physicians’ review"].rows)
    assert (review["Care problem"], review["Not reviewed"], review["Normal"]) == ("hidden", "10", "20")
    for title in ("Data", "Why cases were flagged"):
        counts = [*report[title].charts[0].table["cases"], *(int(count) for _, count in report[title].rows)]
        assert any(counts)
        assert all(count % 10 == 0 for count in counts)


def test_reports_with_a_few_cases_between_their_thresholds_cannot_be_subtracted(ward, run):
    label(ward, run, {*range(1, 22), 42, *range(60, 80)})
    before = sections(ward, run)
    thresholds.flag_count(actor=ward.researcher, run=run, count=FLAGGED + 3)
    assert run.threshold.flagged == FLAGGED + 3
    after = sections(ward, run)
    assert before["Results"] == after["Results"]
    assert before["Accuracy (Annotations)"] == after["Accuracy (Annotations)"]
    estimates = {name: value for name, value, _ in after["Accuracy (Annotations)"].rows}
    assert (estimates["Precision"], estimates["Specificity"]) == ("50%", "81.8%")


def test_accuracy_is_shown_only_when_no_cell_is_small(ward, run):
    label(ward, run, {*range(1, 21), *range(60, 64)})
    assert not sections(ward, run)["Accuracy (Annotations)"].rows
    assert sections(ward, run, small=3)["Accuracy (Annotations)"].rows[0][:2] == ["Precision", "50%"]


def test_few_flagged_cases_are_not_given_away(ward, run):
    thresholds.flag_count(actor=ward.researcher, run=run, count=7)
    report = sections(ward, run)
    assert list(report) == ["Design", "Data", "Results", "Versions"]
    assert report["Results"].facts[0][1] == "hidden"


def test_the_file_stands_alone_names_no_case_and_is_audited(ward, run):
    file = client_of(ward.physician).get(ward.url("report", run.pk), {"download": ""}).text
    markup = re.sub(r"<script>.*?</script>", "", file, flags=re.DOTALL)
    assert not re.search(r'(src|href)="(?!data:)', markup)
    assert not any(
        name in markup for name in (IDENTIFIER, *run.study.dataset.cases.values_list("pseudonym", flat=True))
    )
    assert run.version.content_hash in markup
    assert ward.hospital.audit_entries.get(kind="export").patients == []
