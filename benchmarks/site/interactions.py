"""What people send from pages, on the large log: filters, far pages, live counts and the usual writes."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import combinations, islice
from typing import Any

from mining.actions.services import actions
from mining.cases.services import saved
from mining.engines.criteria.cohorts import Definition
from mining.engines.indicators.definition import Indicator
from mining.indicators.services import indicators
from mining.labels.services import labels, rounds
from mining.models.datasets import Cohort
from mining.models.indicators import SavedIndicator
from mining.models.labels import Label
from mining.review.services import verdicts
from mining.studies.forms import form_of
from mining.studies.services.kinds import STUDY_KINDS

LABELLED, REVIEWED, INDICATORS = 500, 20, 20


def interactions(ward: Any) -> Iterator[tuple[str, Callable[[], Any], Callable[[Any], bool]]]:
    """Yield a name, the request, and how its response shows that the site took it."""
    helpers = import_module("tests.site.ward")
    clients = {role: helpers.client_of(getattr(ward, role)) for role in ("admin", "researcher", "physician")}

    def sent(
        method: str, role: str, route: str, /, *arguments: object, **values: object
    ) -> Callable[[], Any]:
        return partial(getattr(clients[role], method), ward.url(route, *arguments), values)

    get, post = partial(sent, "get"), partial(sent, "post")
    run, log, version = ward.study("anomaly"), ward.log.pk, ward.log.version
    ranked = [
        score.trace.case for score in run.scores.select_related("trace__case").order_by("rank")[:LABELLED]
    ]
    for case in ranked[:REVIEWED]:
        verdicts.give(actor=ward.physician, case=case, kind="justified")
    others = version.traces.values_list("case", flat=True)[:LABELLED]
    answers = {key: not key % 7 for key in (*others, *(case.pk for case in ranked))}
    labels.annotate_many(ward.admin.user, answers, Label.Origin.FILE)
    (first, *_), (second, *_) = version.summary["activities"][:2]
    definition = Definition(has_any=(second,), most_days=5)
    cohort = saved.save_cohort(
        actor=ward.admin, cohort=Cohort(dataset=ward.log), name="Short", definition=definition
    )
    case, found = ranked[REVIEWED].pseudonym, ranked[REVIEWED].identifier

    far = version.case_count // 75
    filters: dict[str, dict[str, object]] = {
        "by identifier": {"search": found},
        "by activity": {"activity": second},
        "by criteria": {
            "criteria": "0",
            "criteria-0-kind": "between",
            "criteria-0-after-activities": first,
            "criteria-0-then-activities": second,
        },
        "a far page": {"page": far},
    }
    for what, values in filters.items():
        yield f"case:list, {what}", post("physician", "case:list", log, **values), _is_shown
        yield (
            f"anomaly:results, {what}",
            post("physician", "anomaly:results", run.pk, show="all", **values),
            _is_shown,
        )
    yield "case:list, by cohort", post("physician", "case:list", log, cohort=cohort.pk), _is_shown
    yield "case:list, longest first", post("physician", "case:list", log, order="-stay"), _is_shown
    yield "review:overview, waiting", post("physician", "review:overview", run.pk, state="waiting"), _is_shown
    for kind, name in (("attribute", "group"), ("activity", second)):
        yield (
            f"anomaly:outcomes, by {kind}",
            get("physician", "anomaly:outcomes", run.pk, outcome=f"{kind}:{name}"),
            _is_shown,
        )
    yield "labels:accuracy, with labels", get("researcher", "labels:accuracy", run.pk), _is_shown
    yield "labels:labels, with labels", get("physician", "labels:labels", log), _is_shown
    yield "log:quality, on the log", get("admin", "log:quality", log), _is_shown
    yield "case:export, on the log", get("researcher", "case:export", log, "csv"), _is_shown
    yield "cohort:page, on the log", get("researcher", "cohort:page", cohort.pk), _is_shown
    yield "cohort:change, on the log", get("researcher", "cohort:change", cohort.pk), _is_shown

    drafts: dict[str, dict[str, object]] = {
        "activity and stay": {
            "criteria": ["0", "1"],
            "criteria-0-kind": "event",
            "criteria-0-activities": first,
            "criteria-1-kind": "stay",
            "criteria-1-maximum": 4,
        },
        "attribute": {
            "criteria": "0",
            "criteria-0-kind": "attribute",
            "criteria-0-name": "group",
            "criteria-0-values": f"{helpers.MARKUP} 1",
        },
        "wait": {
            "criteria": "0",
            "criteria-0-kind": "between",
            "criteria-0-after-activities": first,
            "criteria-0-then-activities": second,
        },
    }
    for what, values in drafts.items():
        yield (
            f"A cohort's live count, by {what}",
            post("researcher", "cohort:new", log, asked="count", **values),
            _is_counted,
        )

    yield "Giving a verdict", post("physician", "review:case", run.pk, case, kind="normal"), _is_saved
    yield "Giving a label", post("physician", "labels:annotate", log, case, answer="normal"), _is_saved
    colleague = ward.physician.pk
    yield (
        "Assigning cases",
        post("admin", "review:assign_next", run.pk, count=10, reviewer=colleague),
        _is_saved,
    )
    yield "Moving a threshold", post("researcher", "anomaly:threshold", run.pk, percent=3), _is_saved
    yield "Picking a threshold", post("researcher", "labels:apply_threshold", run.pk, count=40), _is_saved
    form = helpers.as_shown(
        form_of(STUDY_KINDS["anomaly"], None, member=ward.researcher, dataset=ward.log, initial={})
    )
    yield (
        "Starting a study",
        post("researcher", "anomaly:new", log, **form | {"study_name": "New"}),
        _is_saved,
    )
    sizes: dict[str, Any] = {"name": "Round", "flagged": 30, "unflagged": 60}
    yield "Drawing a round", post("admin", "labels:new_round", run.pk, raters=colleague, **sizes), _is_saved
    round = rounds.create_round(actor=ward.admin, run=run, raters=[ward.physician], **sizes)
    rounds.start(actor=ward.physician, rater=round.raters.get())
    yield "labels:blind_case, under way", get("physician", "labels:blind_case", round.pk, 1), _is_shown
    yield "Answering blind", post("physician", "labels:blind_case", round.pk, 1, answer="normal"), _is_saved
    rounds.finish(actor=ward.physician, rater=round.raters.get())
    drawn = round.sample.latest("pk").case.pseudonym
    yield "labels:disputed, once finished", get("admin", "labels:disputed", round.pk, drawn), _is_shown
    yield "Adjudicating", post("admin", "labels:adjudicate", round.pk, drawn, answer="normal"), _is_saved
    _add_indicators(ward)
    for role in clients:
        yield f"home, with {INDICATORS} indicators, as {role}", get(role, "home"), _has_indicators


def _add_indicators(ward: Any) -> None:
    """Add shares and times between the commonest activities, each with an open or a closed action."""
    common = [{"activities": [name]} for name, *_ in ward.log.version.summary["activities"][:7]]
    open_action = import_module("tests.site.routes.actions").open_action
    for number, (after, then) in enumerate(islice(combinations(common, 2), INDICATORS)):
        kind = {"kind": "time"} if number % 2 else {"kind": "in_time", "within": 24}
        definition = Indicator.checked({"measure": kind | {"after": after, "then": then}})
        indicator = SavedIndicator(dataset=ward.log)
        indicators.save(
            actor=ward.admin, indicator=indicator, name=f"Indicator {number}", definition=definition
        )
        action = open_action(ward, indicator=indicator)
        if number % 2:
            actions.close(actor=ward.admin, action=action, day=action.due_on)


def _has_indicators(response: Any) -> bool:
    return response.text.count('class="card indicator"') == INDICATORS


def _is_shown(response: Any) -> bool:
    return response.status_code == 200


def _is_counted(response: Any) -> bool:
    return "in the cohort" in response.text and "Not counted" not in response.text


def _is_saved(response: Any) -> bool:
    return response.status_code == 302
