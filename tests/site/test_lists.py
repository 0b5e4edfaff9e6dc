"""Every list gives the same cases, in the same order, on its page, in its export and through the API."""

import re
from itertools import product
from math import inf
from random import Random
from types import SimpleNamespace

import pytest

from careweb.accounts.roles import Permission
from careweb.audit.models import Entry
from mining.anomaly.services import thresholds
from mining.datasets.services.logs.storage import store_log
from mining.engines.criteria.cohorts import Definition, Wait
from mining.engines.indicators.definition import Indicator
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.discovery.inference import infer
from mining.engines.stats.accuracy import CELLS
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.indicators.services import indicators
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator
from mining.pathways.services import library
from mining.review.services import learning, verdicts
from mining.review.services.queue import STATES
from tests.site import labelling, monitoring
from tests.site.claims import STUDY, add_claims
from tests.site.cohorts import on_cohort, save
from tests.site.listing import Reader, column, csv_rows, paged_routes
from tests.site.untidy import untidy_cases

# Lists that take criteria, which test_criteria_everywhere.py compares with their pages.
SEARCHES = {"api:search_cases", "api:search_scores"}
# Paged lists of something other than cases or patterns.
OTHER_LISTS = {
    *("action:list", "api:actions", "api:all_indicators", "api:indicators", "api:suggested_indicators"),
    *("api:milestones", "api:step_orders", "api:waits"),
    *("api:pattern_baseline", "api:pattern_checks"),
    "api:acceptances",
    "api:agreement",
    "api:claims_files",
    "api:codes",
    "api:cohorts",
    "api:datasets",
    "api:hospitals",
    "api:invitations",
    "api:members",
    "api:monitors",
    "api:pathway_versions",
    "api:pathways",
    "api:recording_errors",
    "api:rounds",
    "api:rules",
    "api:runs",
    "api:runs_under_review",
    "api:steps",
    "api:studies",
    "api:study_kinds",
    "api:upload_kinds",
    "api:versions",
}
# Lists of cases or patterns that have only a page, so that nothing can disagree with them.
SINGLE_LISTS = {"anomaly:methods", "pattern:case", "conformance:limit", "timing:milestone"}

STEPS = ["Triage", "Lab", "Antibiotics", "Admission", "Discharge"]
NAMES = [*(f"{letter}NA" for letter in "ABCDEFGH"), "na", "NA", *(f"K{number}" for number in range(55))]
FLAGGED = 20
COHORTS = {
    "treated": Definition(has_all=("Antibiotics",), ignored=("Lab",)),
    "admitted": Definition(has_all=("Admission",)),
    "late": Definition(waits=(Wait(after="Triage", activity="Antibiotics", over=1, or_never=True),)),
}


def generated(names, seed):
    """Each case's events, in order. Some have their lab test twice over."""
    random, cases = Random(seed), {}
    for name in names:
        time, events = 19_000 * DAY + random.randrange(400 * 24 * 60) * MINUTE, []
        for step in STEPS:
            if step in ("Triage", "Discharge") or name in NAMES[:10] or random.random() < 0.7:
                events += [Event(step, time)] * (2 if step == "Lab" and random.random() < 0.3 else 1)
            time += random.randrange(5, 70) * MINUTE
        cases[name] = events
    return cases


def has(events, activity):
    return any(event.activity == activity for event in events)


def wait(events):
    return next((it.start - events[0].start for it in events if it.activity == "Antibiotics"), inf)


MEETS = {
    ("cohort", "treated"): lambda events: has(events, "Antibiotics"),
    ("cohort", "admitted"): lambda events: has(events, "Admission"),
    ("cohort", "late"): lambda events: wait(events) > HOUR,
    ("activity", "Admission"): lambda events: has(events, "Admission"),
    ("flaw", "duplicates"): lambda events: len(set(events)) < len(events),
}
ORDER_KEYS = {
    "position": lambda events: 0,
    "wait": lambda events: -wait(events),
    "started_at": lambda events: events[0].start,
    "-started_at": lambda events: -events[0].start,
    "stay": lambda events: events[-1].start - events[0].start,
    "-stay": lambda events: events[0].start - events[-1].start,
    "-event_count": lambda events: -len(events),
}


@pytest.fixture
def site(ward):
    """Runs on a log's first version, and then a second version in which the same cases have other events."""
    first, second = generated(NAMES, 1), generated([*NAMES[:-5], "New", "ZNA"], 2)
    log = ward.add_log(EventLog.of(first))
    cohorts = {name: save(ward, log, name, definition) for name, definition in COHORTS.items()}
    whole = labelling.flagging(ward, FLAGGED, log, compare="never")
    part = on_cohort(ward, cohorts["treated"], "anomaly", method="paper")
    thresholds.flag_count(actor=ward.researcher, run=part, count=FLAGGED)
    straight = EventLog.of({"one": [Event(step, place * HOUR) for place, step in enumerate(STEPS)]})
    library.create(actor=ward.physician, name="Straight", pathway=infer(straight), note="")
    checked = ward.study("conformance", log, pathway="Straight", version=1)
    patterns = ward.study("log_patterns", log, min_support=10, max_length=2)
    learning.switch(actor=ward.physician, run=whole, learns=False)
    labelling.annotate(ward, whole, range(10, 30))
    for rank, kind in [(2, "justified"), (5, "unsure"), (7, "justified")]:
        verdicts.give(actor=ward.physician, case=whole.scores.get(rank=rank).trace.case, kind=kind)
    store_log(log, EventLog.of(second), {})
    monitor = monitoring.heart_monitor(ward)
    for name, steps in [
        ("Quiet", monitoring.MILD[:1]),
        ("One", monitoring.SEVERE),
        ("Two", monitoring.SEVERE),
    ]:
        odd = [] if name == "Quiet" else [("Odd step", 90, 95)]
        monitoring.send(ward, monitor, name, [*steps, *odd], now=100 if odd else 10)
    paired = ward.study("patterns", add_claims(ward), **STUDY)
    untidy = ward.study("anomaly", ward.add_log(EventLog.of(untidy_cases()), "Untidy"), compare="never")
    runs = {"whole": whole, "part": part, "checked": checked, "patterns": patterns, "paired": paired}
    runs["untidy"] = untidy
    stay = Indicator.checked({"measure": {"kind": "stay"}})
    runs["indicator"] = indicators.save(
        actor=ward.admin,
        indicator=SavedIndicator(dataset=Dataset.objects.get(pk=log.pk)),
        name="Stay",
        definition=stay,
    )
    return SimpleNamespace(log=log, first=first, second=second, cohorts=cohorts, monitor=monitor, **runs)


class Recount:
    """What a role should be shown, worked out from the generated events."""

    def __init__(self, site, member):
        self.site, self.pseudonym = site, member.hospital.pseudonym
        self.is_identified = member.can(Permission.SEE_IDENTITY)

    def named(self, cases):
        return list(cases if self.is_identified else map(self.pseudonym, cases))

    def found(self, cases, text):
        """By a search. For a researcher, an identifier finds nothing and moves nothing."""
        by_pseudonym = [it for it in cases if self.pseudonym(it).startswith(text.upper())]
        if not self.is_identified:
            return self.named(by_pseudonym)
        found = [it for it in cases if text.lower() in it.lower() or it in by_pseudonym]
        return sorted(found, key=lambda it: (it != text, it.lower() != text.lower()))

    @property
    def searches(self):
        return ["NA", "na", self.pseudonym("NA").lower()]

    def criteria(self, events):
        """Each filter as a page and as the API take it, with the cases that meet it."""
        yield {}, {}, set(events)
        for (name, value), meets in MEETS.items():
            asked = self.site.cohorts[value].pk if name == "cohort" else value
            met = {case for case, its in events.items() if meets(its)}
            assert 0 < len(met) < len(events)
            yield {name: asked}, {name: asked}, met


def ranked(run, **wanted):
    return list(
        run.scores.filter(**wanted).order_by("rank").values_list("trace__case__identifier", flat=True)
    )


def check_log_cases(site, read, recount):
    log, events = site.log, site.second

    def in_order(cases, order):
        return sorted(cases, key=lambda it: (ORDER_KEYS[order](events[it]), recount.pseudonym(it)))

    usual = "-started_at" if recount.is_identified else "position"
    for filters, query, met in recount.criteria(events):
        is_by_wait = query.get("cohort") == site.cohorts["late"].pk
        cases = in_order(met, "wait" if is_by_wait else usual)
        assert read.page("case:list", log.pk, **filters) == recount.named(cases), query
        assert read.api("cases", log.pk, **query) == recount.named(in_order(met, "position")), query
        for text in recount.searches:
            assert read.page("case:list", log.pk, **filters, search=text) == recount.found(cases, text), query
        if query.keys() <= {"cohort"}:
            route, key = ("cohort:export", query["cohort"]) if query else ("case:export", log.pk)
            rows = read.export(route, key, "csv")
            assert rows == csv_rows(read.token.send("get", "export_log", log.pk, **query))
            exported = list(dict.fromkeys(next(iter(row.values())) for row in rows))
            assert exported == recount.named(in_order(met, "position"))
    for order in ORDER_KEYS.keys() - {"wait"}:
        is_allowed = recount.is_identified or "started_at" not in order
        cases = recount.named(in_order(events, order if is_allowed else usual))
        assert read.page("case:list", log.pk, order=order) == cases
        if is_allowed:
            assert read.api("cases", log.pk, order=order) == cases
        else:
            assert read.token.send("get", "cases", log.pk, order=order).status_code == 400
    found = read.token.send("post", "find_case", log.pk, body={"identifier": "NA"})
    assert found.json()["case"] == "NA" if recount.is_identified else found.status_code == 403


def check_rankings(site, read, recount):
    def check(run, cases, filters, query):
        assert read.api("scores", run.pk, **query) == recount.named(cases), query
        if "flaw" not in filters:  # The page does not offer it.
            assert read.page("anomaly:results", run.pk, **filters) == recount.named(cases), query
            assert column(read.export("anomaly:export", run.pk, **filters)) == recount.named(cases), query

    assert set(ranked(site.part)) == {it for it, events in site.first.items() if has(events, "Antibiotics")}
    for run in (site.whole, site.part):
        everyone = ranked(run)
        for filters, query, met in recount.criteria(site.first):
            check(run, [it for it in everyone if it in met], filters | {"show": "all"}, query)
            check(run, [it for it in everyone[:FLAGGED] if it in met], filters, query | {"flagged": True})
        assert read.api("scores", run.pk, flagged=False) == recount.named(everyone[FLAGGED:])
        for text in recount.searches:
            filters, cases = {"show": "all", "search": text}, recount.found(everyone, text)
            assert read.page("anomaly:results", run.pk, **filters) == cases
            assert column(read.export("anomaly:export", run.pk, **filters)) == cases
        assert read.api("scores", run.pk, pseudonym=recount.pseudonym("NA")) == recount.named(["NA"])
    check(site.part, ranked(site.part, cluster=1), {"cluster": 1, "show": "all"}, {"cluster": 1})
    reasons = read.results("reasons", site.whole.pk)
    assert [it.key for it in read.rows("anomaly:reasons", site.whole.pk)] == column(reasons, "key")
    for key in column(reasons, "key"):
        cases = ranked(site.whole, rank__lte=FLAGGED, reasons__place=1, reasons__key=key)
        check(site.whole, cases, {"reason": key}, {"reason": key, "flagged": True})
    typical = column(read.results("clusters", site.part.pk), "typical_case")
    assert read.page("anomaly:clusters", site.part.pk) == typical


def check_review_and_accuracy(site, read, recount):
    run, everyone = site.whole, ranked(site.whole)
    ranks = {"all": range(1, FLAGGED + 1), "reviewed": [2, 5, 7], "justified": [2, 7], "unsure": [5]}
    ranks["waiting"] = [rank for rank in ranks["all"] if rank not in ranks["reviewed"]]
    for state in ["all", "reviewed", *STATES]:
        cases, shown = [everyone[rank - 1] for rank in ranks.get(state, [])], "" if state == "all" else state
        assert read.page("review:overview", run.pk, state=shown) == recount.named(cases), state
        assert read.api("queue", run.pk, state=state) == recount.named(cases), state
    judged = recount.named(everyone[rank - 1] for rank in ranks["reviewed"])
    assert sorted(read.api("verdicts", site.log.pk)) == sorted(judged)
    counts = read.token("get", "accuracy", run.pk, labels="annotations")["counts"]
    cells = {
        "false_positives": everyone[:9],
        "true_positives": everyone[9:FLAGGED],
        "false_negatives": everyone[FLAGGED:29],
        "true_negatives": everyone[29:],
    }
    for cell in CELLS:
        assert read.page("labels:cell", run.pk, cell, labels="annotations") == recount.named(cells[cell])
        assert counts[cell] == len(cells[cell])
    thresholds.flag_count(actor=read.ward.researcher, run=run, count=len(everyone))
    for text in recount.searches:
        assert read.page("review:overview", run.pk, search=text) == recount.found(everyone, text)
    thresholds.flag_count(actor=read.ward.researcher, run=run, count=FLAGGED)


def check_recording_errors(site, read, recount):
    (group,) = (it for it in read.results("recording_errors", site.untidy.pk) if it["cases"] == 5)
    doubled = [case for case, events in untidy_cases().items() if len(set(events)) < len(events)]
    expected = recount.named(sorted(doubled, key=recount.pseudonym))
    assert read.page("review:recording_errors", site.untidy.pk, group["key"]) == expected
    assert read.api("cases_with_error", site.untidy.pk, group["key"]) == expected


def check_conformance_and_map(site, read, recount):
    run = site.checked
    everyone = list(run.fits.order_by("rank").values_list("trace__case__identifier", flat=True))
    fitting = {case for case, events in site.first.items() if [it.activity for it in events] == STEPS}
    shown = {"all": set(site.first), "none": fitting, "deviating": set(site.first) - fitting}
    for place, row in enumerate(run.summary["deviations"]):
        (step,) = (it for it in STEPS if it in row["text"].split(" after ")[0])
        times = {case: sum(it.activity == step for it in events) for case, events in site.first.items()}
        shown[place] = {case for case in times if times[case] == (0 if row["kind"] == "skipped" else 2)}
    for show, met in shown.items():
        cases, filters = [it for it in everyone if it in met], {"show": "" if show == "deviating" else show}
        assert read.api("fits", run.pk, show=show) == recount.named(cases), show
        for text in ["", *recount.searches[:1]]:
            expected = recount.found(cases, text) if text else recount.named(cases)
            assert read.page("conformance:patients", run.pk, **filters, search=text) == expected, show
            assert column(read.export("conformance:export", run.pk, **filters, search=text)) == expected
    parts = {it["title"]: it["name"] for it in read.results("map_parts", run.pk)}
    for step in STEPS:
        having = sorted((it for it in site.first if has(site.first[it], step)), key=recount.pseudonym)
        assert read.page("map:part", run.pk, parts[step]) == recount.named(having), step
        assert read.api("map_patients", run.pk, parts[step]) == recount.named(having), step
    for name, cohort in site.cohorts.items():
        page = read.client.get(read.ward.url("map:compare", run.pk), {"by": f"cohort:{cohort.pk}"})
        assert page.context["sizes"][0] == sum(map(MEETS["cohort", name], site.first.values())), name


def check_timing(site, read, recount):
    run, code = site.checked, site.checked.version.vocabulary.activities.index
    treated = [case for case, events in site.first.items() if has(events, "Antibiotics")]
    treated.sort(key=recount.pseudonym)
    pair, asked = (code("Triage"), code("Antibiotics")), {"step": "Triage", "other": "Antibiotics"}
    assert read.page("timing:order", run.pk, *pair, 0) == recount.named(treated)
    assert read.api("order_patients", run.pk, **asked, order="before") == recount.named(treated)
    slowest = recount.named(sorted(treated, key=lambda case: -wait(site.first[case])))
    assert read.page("timing:wait", run.pk, *pair, step=pair) == slowest
    ends = {"origin": "Triage", "end": "Antibiotics"}
    assert read.api("wait_patients", run.pk, **ends, step=list(ends.values())) == slowest


def check_indicators(site, read, recount):
    if not recount.is_identified:
        return
    pk = site.indicator.pk
    counted = read.api("indicator_patients", pk)
    assert sorted(counted) == sorted(site.second)
    assert read.page("indicator:patients", pk) == column(read.export("indicator:export", pk)) == counted
    of_drivers = read.api("driver_patients", pk)
    assert sorted(of_drivers) == sorted(site.second)
    assert read.page("indicator:driver_patients", pk) == of_drivers


def check_patterns(site, read, recount):
    found = read.results("pattern_findings", site.paired.pk)
    listed = read.results("patterns", site.paired.pk, findings=True)
    assert column(found, "pattern") == listed
    for run, route in [(site.patterns, "log_patterns:results"), (site.paired, "patterns:results")]:
        every = read.results("patterns", run.pk)
        assert column(read.export("pattern:export", run.pk), "pattern") == column(every, "pattern")
        asked = [{}, {"length": 2}, {"text": "lab"}, {"order": "-length"}, {"order": "length"}]
        pairs = [(it, it) for it in asked]
        if run == site.paired:
            pairs += [({"show": "standing_out"}, {"standing_out": True}), ({"order": "-odds_ratio"},) * 2]
        for filters, query in pairs:
            numbers = column(read.results("patterns", run.pk, **query), "number")
            assert [row + 1 for row in read.rows(route, run.pk, **filters)] == numbers, query
    with_antibiotics = read.results("patterns", site.patterns.pk, text="antibiotics")
    assert len(with_antibiotics) > 1
    for pattern in with_antibiotics:
        wanted = ".*".join(re.findall("|".join(STEPS), pattern["pattern"]))
        having = [it for it, events in site.first.items() if re.search(wanted, str(events))]
        cases = read.api("pattern_patients", site.patterns.pk, pattern["number"])
        assert read.page("pattern:page", site.patterns.pk, pattern["number"]) == cases
        assert sorted(cases) == sorted(recount.named(having))
    for query in [{}, *({"side": side} for side in ("case", "control", "both"))]:
        cases = read.api("pattern_patients", site.paired.pk, 1, **query)
        assert read.page("pattern:page", site.paired.pk, 1, **query) == cases
    patient = [site.paired.study.dataset_id, site.paired.mined_patients.first().pseudonym]
    codes = column(read.results("claims_patient", *patient), "code")
    assert [it.code for it in read.rows("claims:patient", *patient)] == codes != []


def check_labels_and_monitors(site, read, recount):
    if not recount.is_identified:
        routes = [("labels:labels", "labels", site.log), ("monitor:board", "monitor_patients", site.monitor)]
        for page, api, of in [*routes, ("monitor:alerts", "monitor_alerts", site.monitor)]:
            assert read.client.get(read.ward.url(page, of.pk)).status_code == 403
            assert read.token.send("get", api, of.pk).status_code == 403
        return
    labelled = read.api("labels", site.log.pk)
    assert sorted(labelled) == sorted(site.first)
    assert read.page("labels:labels", site.log.pk) == labelled
    for text in recount.searches:
        assert read.page("labels:labels", site.log.pk, search=text) == recount.found(labelled, text)
    in_care, alerted = (read.api(route, site.monitor.pk) for route in ("monitor_patients", "monitor_alerts"))
    assert read.page("monitor:board", site.monitor.pk) == in_care
    assert read.page("monitor:alerts", site.monitor.pk) == alerted
    assert (sorted(in_care), in_care[-1], set(alerted)) == (["One", "Quiet", "Two"], "Quiet", {"One", "Two"})


def check_audit_trail(site, read, recount):
    if not read.member.can(Permission.READ_AUDIT):
        assert read.client.get(read.ward.url("audit")).status_code == 403
        assert read.token.send("get", "audit").status_code == 403
        return
    hospital, pseudonym = read.ward.hospital, recount.pseudonym("K50")

    def theirs(entry):
        return pseudonym in entry.patients

    def check(listed, meets):
        """Reading the trail adds to it, so a list may have newer entries first."""
        entries = [(it.actor, it.what) for it in before if meets(it)]
        assert listed[len(listed) - len(entries) :] == entries
        assert all("audit trail" in what or "has seen" in what for _, what in listed[: -len(entries) or None])

    before = list(hospital.audit_entries.order_by("-pk"))
    for filters, query, meets in [
        ({"kind": "export"}, {"kind": "export"}, lambda it: it.kind == Entry.Kind.EXPORT),
        ({"text": "COHORT"}, {"text": "COHORT"}, lambda it: "cohort" in it.what.lower()),
        ({"patient": "K50"}, {"pseudonym": pseudonym.lower()}, theirs),
        ({"since": "2999-01-01"}, {"since": "2999-01-01T00:00Z"}, lambda it: False),
        ({"until": "2001-01-01"}, {"until": "2001-01-01T00:00Z"}, lambda it: False),
    ]:
        check([(it["actor"], it["what"]) for it in read.results("audit", **query)], meets)
        check([(it.actor, it.what) for it in read.rows("audit", **filters)], meets)
        check([(it["actor"], it["what"]) for it in read.export("audit_export", **filters)], meets)
    check([(it.actor, it.what) for it in read.rows("patient_trail", pseudonym)], theirs)


CHECKS = [
    check_log_cases,
    check_rankings,
    check_review_and_accuracy,
    check_recording_errors,
    check_conformance_and_map,
    check_timing,
    check_indicators,
    check_patterns,
    check_labels_and_monitors,
    check_audit_trail,
]


def test_every_list_gives_the_same_cases_on_its_page_in_its_export_and_through_the_api(ward, site):
    admin, *others = readers = [Reader(ward, it) for it in (ward.admin, ward.physician, ward.researcher)]
    # An admin sees cases as a physician does.
    for read, check in [*product(others, CHECKS), (admin, check_audit_trail)]:
        check(site, read, Recount(site, read.member))
    checked = set().union(*(read.routes for read in readers))
    assert set(paged_routes()) == checked | SEARCHES | SINGLE_LISTS | OTHER_LISTS, (
        "Give a new list a check of its own."
    )
