import re

import pytest
from scipy import stats

from mining.anomaly.services import thresholds
from mining.review.services import verdicts
from tests.site.labelling import annotate, answer, draw, flagging, ranks_of, report_sections
from tests.site.printed import holds
from tests.site.ward import IDENTIFIER, client_of, marked_log

CASES, FLAGGED = 150, 40


@pytest.fixture
def run(ward):
    return flagging(ward, FLAGGED, ward.add_log(marked_log(CASES)))


def test_counts_are_hidden_or_rounded(ward, run):
    colleague = ward.add_member("physician")
    for score in run.scores.filter(rank__lte=40).order_by("rank")[:37]:
        kind = "care_problem" if score.rank <= 15 else "normal"
        verdicts.give(actor=ward.physician, case=score.trace.case, kind=kind)
        if score.rank <= 12:
            verdicts.give(actor=colleague, case=score.trace.case, kind="normal")
    report = report_sections(ward, run)
    assert {name: count for name, count in report["Physicians’ review"].rows if count != "0"} == {
        "Care problem": "hidden",
        "Normal": "20",
        "Physicians disagree": "11–14",
        "Not reviewed": "hidden",
    }
    for title in ("Data", "Why cases were flagged"):
        chart = report[title].charts[0]
        counts = {*chart.table["cases"], *(count for _, count in report[title].rows)} - {"hidden", "11–14"}
        assert counts and all(int(count) % 10 == 0 and int(count) > 10 for count in counts)
        assert min(filter(None, chart.traces[0]["y" if title == "Data" else "x"])) > 10


def test_reports_with_a_few_cases_between_their_thresholds_cannot_be_subtracted(ward, run):
    annotate(ward, run, {*range(1, 22), 42, *range(60, 80)})
    before = report_sections(ward, run)
    thresholds.flag_count(actor=ward.researcher, run=run, count=FLAGGED + 3)
    assert run.threshold.flagged == FLAGGED + 3
    after = report_sections(ward, run)
    assert before["Results"] == after["Results"]
    assert before["Accuracy (Annotations)"].rows
    assert before["Accuracy (Annotations)"] == after["Accuracy (Annotations)"]


def test_estimates_and_intervals_are_true(ward, run):
    annotate(ward, run, {*range(1, 27), *range(60, 73)})
    printed = {
        name: figures for name, _, *figures in report_sections(ward, run)["Accuracy (Annotations)"].rows
    }
    for name, right, wrong in (("Precision", 26, 14), ("Sensitivity", 26, 13), ("Specificity", 97, 14)):
        estimate, interval = printed[name]
        assert holds(estimate, right / (right + wrong))
        assert all(holds(interval, end) for end in stats.beta(right + 0.5, wrong + 0.5).interval(0.95))
    assert printed["Precision"][0] == "64–76%"
    assert holds(printed["F1"][0], 52 / 79)


def test_a_rounds_estimates_are_true_to_its_weights(ward, run):
    round, rank_of = draw(ward, run, ward.physician, flagged=20, unflagged=22), ranks_of(run)
    drawn = sorted(rank_of[it.case_id] for it in round.sample.all())
    answer(round, ward.physician, lambda case: rank_of[case] in {*drawn[:13], *drawn[20:26]})
    rows = report_sections(ward, run, small=5)["Accuracy (Blind round: Spring)"].rows
    estimates = {name: estimate for name, _, estimate, _ in rows}
    assert holds(estimates["Sensitivity"], 13 * 2 / (13 * 2 + 6 * 5))
    assert not holds(estimates["Sensitivity"], 13 / 19)


def test_the_threshold_in_force_is_printed_and_not_the_one_asked_for(ward):
    run = ward.study("anomaly", method="paper", theta=0.3)
    thresholds.move(actor=ward.researcher, run=run, theta=0.95)
    facts = [fact for section in report_sections(ward, run, small=1).values() for fact in section.facts]
    assert [value for name, value in facts if "θ" in name] == ["0.95"]
    flagged = sum(score.normality < 0.95 for score in run.scores.all())
    assert dict(facts)["Cases flagged as unusual"].startswith(f"{flagged} of 60")
    by_rank = report_sections(ward, ward.study("anomaly", theta=0.3, cases=7, compare="never"))
    assert not any(re.search("θ|flag|number of cases", name) for name, _ in by_rank["Design"].facts)


def test_accuracy_is_shown_only_when_no_cell_is_small(ward, run):
    annotate(ward, run, {*range(1, 21), *range(60, 64)})
    assert not report_sections(ward, run)["Accuracy (Annotations)"].rows
    assert report_sections(ward, run, small=3)["Accuracy (Annotations)"].rows[0][::2] == [
        "Precision",
        "48–52%",
    ]


def test_few_flagged_cases_are_not_given_away(ward, run):
    thresholds.flag_count(actor=ward.researcher, run=run, count=7)
    report = report_sections(ward, run)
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
