"""Stored things whose settings are not the defaults, and are hard for a form to show and send back."""

from dataclasses import replace
from datetime import date

from careweb.accounts import members
from mining.cases.services import saved
from mining.datasets.services import datasets, uploads
from mining.datasets.services.logs.storage import store_log
from mining.datasets.services.upload_kinds import UPLOAD_KINDS
from mining.engines.criteria.cohorts import Condition, Definition, Wait
from mining.engines.indicators.definition import Indicator
from mining.engines.logs.activities.settings import ActivitySettings, Group
from mining.engines.logs.event_log import TextColumn
from mining.engines.pathways.drawing.diagram import diagram_of
from mining.engines.pathways.editor.editing import rename_step, set_guards
from mining.engines.pathways.model import Guard
from mining.engines.synthetic.heart_failure import heart_failure_pathway
from mining.indicators.services import indicators
from mining.models.datasets import Cohort, Dataset
from mining.models.indicators import SavedIndicator
from mining.models.jobs import Job
from mining.models.monitors import Monitor
from mining.models.review import ReviewRule
from mining.monitors.services import setup
from mining.pathways.services import library
from mining.review.services import notes, rules
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.site.monitoring import configured
from tests.site.routes.actions import open_action
from tests.site.ward import MARKED_SHEET, MARKUP, YEAR, marked_log, run_jobs

NAME = "Ward  7,\u00a0“east”\nwing"
THIRD = 1 / 3
MINING = {
    "min_support": 7,
    "min_length": 2,
    "max_length": 2,
    "rules": "% One\n\n%  two \n",
    "time_limit": 77,
    "permutations": 101,
    "seed": 5,
    "rare_from": 3,
    "growth": 1 + THIRD,
}


def awkward_pages(ward):
    """The URL of each page that edits one. The ward has all that tests/site/routes gives it."""
    members.change_hospital(actor=ward.admin, name=NAME, timezone="Asia/Calcutta")
    colleague = ward.add_member("physician", "researcher", "admin")
    log = _log(ward)
    cohort = _cohort(ward, log)
    pages = [("hospital_settings",), ("person", colleague.pk), ("dataset_settings", log.pk)]
    pages += [
        ("cohort:change", cohort.pk),
        ("rule:change", _rule(ward, log).pk),
        ("indicator:change", _indicator(ward, log).pk),
        ("action:change", open_action(ward, log, title="Two  spaces", cause=" Two\nlines ").pk),
        ("log:activities", _grouped_log(ward).pk),
        ("upload", _upload(ward).pk),
        ("upload_recipe", ward.upload(MARKED_SHEET).pk),
        ("monitor:change", _monitor(ward).pk),
    ]
    pages += _studies(ward, log, cohort)
    return [ward.url(*page) for page in pages] + _editor_panels(ward)


def _log(ward):
    made = marked_log()
    names = [name.replace(MARKUP, "a,  b") for name in made.activity.names]
    log = ward.add_log(replace(made, activity=TextColumn(made.activity.codes, names)))
    shared = {"shared_attributes": ["name", " gone,\nnow ", "group"], "shared_free_text": ["result"]}
    datasets.change_dataset(actor=ward.admin, dataset=log, name=NAME, **shared)
    return log


def _grouped_log(ward):
    made = marked_log()
    first, second, third, *_ = names = made.activity.names
    settings = ActivitySettings(
        groups=[Group(name=NAME, activities=(second, first), repeats="days", result_from=(first, second))],
        stay_ends=(third, "Gone"),
        outcomes={NAME: "other"},
        key_steps=(third, NAME),
        ranges={name: {"low": THIRD, "high": 1e7 + THIRD} for name in names},
    )
    log = ward.hospital.datasets.create(kind="log", name="Grouped")
    store_log(log, made, {"activities": settings.as_json()})
    return log


def _indicator(ward, log):
    first, second = ({"activities": [it]} for it in log.version.vocabulary.activities[:2])
    measure = {"kind": "in_time", "after": first, "then": second, "within": 99 + THIRD, "never": "left_out"}
    population = [Condition(name="group", values=[NAME]).as_criterion()]
    definition = Indicator(measure=measure, population=population, target=THIRD, changes=["1987-06-01"])
    return indicators.save(
        actor=ward.admin, indicator=SavedIndicator(dataset=log), name=NAME, definition=definition
    )


def _rule(ward, log):
    first, second, *_ = log.version.vocabulary.activities
    wait = Wait(after=first, activity=second, within=99 + THIRD, unit="days", or_never=True)
    criteria = Definition(waits=[wait], conditions=[Condition(name="group", values=[NAME])]).all_criteria
    return rules.save(actor=ward.admin, rule=ReviewRule(dataset=log), name=NAME, criteria=criteria)


def _cohort(ward, log):
    first, second, *_, last = activities = log.version.vocabulary.activities
    definition = Definition(
        first_day=date(YEAR - 1, 1, 1),
        last_day=date(YEAR + 9, 12, 31),
        conditions=[Condition(name="group", values=[f"{MARKUP} 1", NAME, f"{MARKUP} 0"])],
        has_any=activities[::-1],
        lacks=[NAME, " "],
        waits=[Wait(after=first, activity=second, within=99 + THIRD, unit="days", or_never=True)],
        least_days=THIRD / 1e6,
        most_days=999 + THIRD,
        sound_only=True,
        new_names={last: NAME},
        ignored=["z", "a"],
    )
    return saved.save_cohort(actor=ward.admin, cohort=Cohort(dataset=log), name=NAME, definition=definition)


def _upload(ward):
    upload = ward.upload('"stay, no",what done,at,b,a\n1,Triage,01/02/2024,"1,5",x\n')
    options = {"case": "stay, no", "activity": "what done", "start": "at", "result": ["a", "b"]}
    options |= {"timezone": "Asia/Calcutta", "skip_bad_rows": True, "encoding": "cp1252"}
    options |= {"day_order": "month", "decimal_mark": "comma"}
    options |= dict.fromkeys(["end", "resource", "lifecycle", "instance", "status"], "")
    options |= {"start_clock": "", "end_clock": ""}
    checked = UPLOAD_KINDS["log"].options.checked(options)
    uploads.proceed(actor=ward.admin, upload=upload, options=checked, step=Job.Kind.PREVIEW)
    run_jobs()
    return upload


def _monitor(ward):
    other = Monitor.objects.get()
    settings = {"closing": ["Triage", "Discharge"], "share": THIRD / 7, "every_departure": True, "seed": 3}
    monitor = configured(ward, other.dataset, pathway=other.pathway, **settings)
    return setup.rename(actor=ward.admin, monitor=monitor, name=NAME)


def _studies(ward, log, cohort):
    activities = log.version.vocabulary.activities
    claims = ward.hospital.datasets.get(kind=Dataset.Kind.CLAIMS)
    anomaly = {"share": THIRD / 3, "compare": "never", "resolution": "hours", "k": 3, "folds": 3, "seed": 9}
    on_log = MINING | {"max_gap_hours": 99 + THIRD, "max_span_hours": 999 + THIRD}
    on_log |= {"forbidden": [activities[3], activities[2]]}
    on_claims = MINING | {"outcome": ["G41", "G40"], "atc": ["N05", "N03A"], "window": 61, "washout": 3}
    on_claims |= {"stable_days": 200, "item": "product", "max_gap": 50, "max_span": 55, "placebo": False}
    on_claims |= {"switches": 1, "switch_direction": "to-generic", "switch_scope": "group"}
    emerging = {"task": "emerging", "group_attribute": "group", "group_value": f"{MARKUP} 1"}
    pairs = [f"{activities[3]}  |{activities[other]} " for other in (2, 1, 0)]
    pathway = {"concurrent": pairs[:2], "sequential": pairs[2:], "cuts": [f"{activities[0]}={THIRD}  10"]}
    settings = [
        ("anomaly", anomaly | {"cases": 7}),
        ("anomaly", anomaly | {"method": "edit", "theta": THIRD}),
        ("pathway", pathway),
        ("conformance", {"pathway": MARKUP, "version": 1, "effort": 1234}),
        ("log_patterns", on_log | {"task": "rare"}),
        ("log_patterns", on_log | emerging),
        ("patterns", on_claims),
    ]
    assert {kind for kind, _ in settings} == set(STUDY_KINDS), "Add unusual settings for each kind above."
    pages = []
    for kind, parameters in settings:
        run = studies.start_study(
            actor=ward.researcher,
            dataset=claims if kind == "patterns" else log,
            kind=kind,
            name=NAME,
            parameters=STUDY_KINDS[kind].parameters.checked(parameters),
            cohort=None if kind == "patterns" else saved.frozen(cohort),
        )
        pages.append((f"{kind}:again", run.pk))
        if kind == "anomaly":
            run_jobs()
            case = run.scores.get(rank=1).trace.case
            notes.save_draft(actor=ward.physician, case=case, text=NAME.replace("\n", " "))
            pages += [("anomaly:results", run.pk), ("review:case", run.pk, case.pseudonym)]
    return pages


def _editor_panels(ward):
    pathway = heart_failure_pathway()
    guarded = next(index for index, it in enumerate(pathway.transitions) if it.sources[0].guard)
    guard = Guard(frozenset({"this or that", "<5", " MILD"}), ((THIRD, 1e7 + THIRD),))
    pathway = rename_step(set_guards(pathway, guarded, [guard]), pathway.steps[0], f" {NAME} ")
    stored = library.create(actor=ward.physician, name=NAME, pathway=pathway)
    parts = [f"step-{node}" for node in pathway.steps]
    parts += [f"arrow-{number}" for number in range(len(diagram_of(pathway).arrows))]
    return [f"{ward.url('library:editor', stored.pk)}?part={part}" for part in parts]
