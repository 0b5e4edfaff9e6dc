"""A stored log, made ready for a pattern study."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from careweb.errors import Refusal
from mining.cases.services import criteria, saved, selection
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.columns import VersionCases
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import attribute_text, load_log, withhold_from_log
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.activities.settings import Level
from mining.engines.logs.event_log import EventLog
from mining.engines.parameters import parameter
from mining.engines.patterns.cohort import AttritionStep
from mining.engines.patterns.event_log_input import THRESHOLD_BEFORE_AN_EVENT, EventLogInput
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.on_logs.groups import Group
from mining.models.datasets import Cohort, Dataset, Version
from mining.models.studies import Run
from mining.studies.services import sharing

FLAGGED = "Flagged as unusual"
NO_DATES = (
    "A group cannot ask about hours, weekdays or a period other than whole quarters: researchers can open "
    "this study, and must not learn when a patient came."
)
MAX_CHOICES = 30
_SAMPLED_CASES = 5000


class LogStudy(LogQuery):
    flagged_run: int | None = parameter(None, "Anomaly run", "Its flagged cases are compared with the rest")
    # A run's threshold can be moved later, so the study keeps the count that it was started with.
    flagged_count: int | None = parameter(None, "Flagged cases", "How many of its first cases", ge=0)
    group_cohort: int | None = parameter(None, "Cohort", "Its cases are compared with the rest", repr=False)
    group_criteria: list[dict[str, Any]] | None = parameter(
        None, "Criteria", "The cases that meet them all are compared with the rest", repr=False
    )
    # A cohort can be changed or deleted later, so these are filled in when the run starts.
    group_name: str = parameter("", "Group", "Set from the cohort or the criteria")
    group_definition: dict[str, Any] | None = parameter(None, "Definition", "Set from the cohort", repr=False)

    @model_validator(mode="after")
    def _names_a_whole_group(self) -> Self:
        if (self.flagged_run is None) != (self.flagged_count is None):
            raise ValueError("Give both the anomaly run and its number of flagged cases, or neither.")
        if sum(map(bool, (self.flagged_run, self.group_cohort, self.group_criteria))) > 1:
            raise ValueError("The group is the flagged cases, a cohort or criteria. Give one of them.")
        return self


def with_group_frozen(dataset: Dataset, study: LogStudy) -> LogStudy:
    name, definition = "", None
    if study.task == "emerging" and study.group_cohort is not None:
        if not (cohort := next((it for it in _open_cohorts(dataset) if it.pk == study.group_cohort), None)):
            raise Refusal("The cohort that was to be the group is gone. Choose another.")
        name, definition = cohort.name, cohort.definition
    elif study.task == "emerging" and study.group_criteria:
        chosen = Definition.checked({"criteria": study.group_criteria})
        if chosen.tells_dates:
            raise Refusal(NO_DATES)
        criteria.check_shared(dataset, chosen.criteria)
        name = "; ".join(it.words() for it in chosen.criteria)
        definition = chosen.model_dump(mode="json", exclude_defaults=True)
    return study.model_copy(update={"group_name": name, "group_definition": definition})


def attributes_of(study: LogStudy) -> set[str]:
    """Return the attributes that choose the study's group."""
    return ({study.group_attribute} - {""}) | Definition.checked(study.group_definition or {}).attributes


def usual_threshold(case_count: int, given: Mapping[str, object]) -> int:
    """Return the default support: 20, but a tenth of a small log and a hundredth of a large one.

    There, 20 would admit millions of patterns.

    A comparison counts within one side, which may be a small part of a large log.
    """
    small = max(2, min(20, case_count // 10))
    task = given.get("task")
    if task == "emerging" and any(map(given.get, ("outcome_activity", "group_criteria", "group_cohort"))):
        return min(small, THRESHOLD_BEFORE_AN_EVENT)
    if task == "emerging" and isinstance(flagged := given.get("flagged_count"), int):
        return min(small, max(2, flagged // 5))
    return small if task in ("emerging", "case-crossover") else max(small, case_count // 100)


def groups_of(version: Version, activities: Sequence[str]) -> dict[str, list[tuple[str, dict[str, Any]]]]:
    """List the groups of cases on offer, by kind: each with its name, and the parameters that choose it."""
    dataset = version.dataset
    runs = Run.objects.filter(study__dataset=dataset, threshold__flagged__gt=0).order_by("-pk")
    runs = sharing.visible_runs(None, runs).select_related("study", "threshold").defer("summary")
    flagged = [(run, run.threshold.flagged) for run in runs[:MAX_CHOICES]]
    sample = traces_at(version, slice(_SAMPLED_CASES))  # Positions are in random order.
    values = {
        name: sorted(set(sample.values_list(attribute_text(name), flat=True)) - {None, ""})
        for name in dataset.shared_attributes
    }
    return {
        FLAGGED: [
            (f"The {count:,} flagged in {run}", {"flagged_run": run.pk, "flagged_count": count})
            for run, count in flagged
        ],
        "A saved cohort": [(cohort.name, {"group_cohort": cohort.pk}) for cohort in _open_cohorts(dataset)],
        "By attribute": [
            (f"{name} is {value}", {"group_attribute": name, "group_value": value})
            for name, names in values.items()
            if len(names) <= MAX_CHOICES
            for value in names
        ],
        "With an activity": [(f"Has {name}", {"outcome_activity": name}) for name in activities],
    }


def log_input(
    version: Version,
    study: LogStudy,
    cohort: Definition | None = None,
    with_text: Collection[str] = (),
    level: Level = "recorded",
) -> EventLogInput:
    """Prepare a log for mining.

    A run's version is already that of its cohort and level. A form has no run yet, and gives both.
    """
    attributes = [study.group_attribute] if study.group_attribute else []
    if cohort and not selection.cases_in(version, cohort).exists():
        raise Refusal("No case is in this cohort. Change it under Data.")
    if cohort or level != "recorded":
        log = withhold_from_log(
            selection.load_cohort(version, cohort or Definition(), level), version.vocabulary, ()
        )
    else:
        log = load_log(version, attributes, with_text=with_text)
    settings = settings_of(version)
    if study.group_definition is not None:
        group = _in_cohort(log, version, Definition.checked(study.group_definition))
        return EventLogInput(log, study, group, settings)
    if study.task != "emerging" or study.flagged_run is None:
        return EventLogInput(log, study, settings=settings)
    scored = Run.objects.filter(pk=study.flagged_run, study__dataset=version.dataset_id).first()
    ranks = dict(scored.scores.values_list("trace__case__pseudonym", "rank")) if scored else {}
    if not ranks:
        raise Refusal("The anomaly study whose flagged cases were to be compared is gone. Choose another.")
    # A case that the anomaly study never saw is neither flagged nor normal.
    scored_log = log.take([case for case, pseudonym in enumerate(log.case_ids) if pseudonym in ranks])
    flagged = np.array([ranks[pseudonym] for pseudonym in scored_log.case_ids]) <= (study.flagged_count or 0)
    mining_input = EventLogInput(scored_log, study, Group(flagged), settings)
    if scored_log.case_count < log.case_count:
        mining_input.attrition[:1] = [
            AttritionStep("In the log", log.case_count),
            AttritionStep("Scored by the anomaly study, and so flagged or not", scored_log.case_count),
        ]
    return mining_input


def _open_cohorts(dataset: Dataset) -> list[Cohort]:
    """List the cohorts that every role may see.

    Being in one with exact dates would tell a researcher a case's date.
    """
    return [it for it in dataset.cohorts.order_by("name") if not saved.definition_of(it).tells_dates]


def _in_cohort(log: EventLog, version: Version, definition: Definition) -> Group:
    """Criteria read the events as recorded, whatever the study has grouped or left out."""
    whole = version.whole
    group = Group.meeting([criteria.as_merged(whole, it) for it in definition.steps], VersionCases(whole))
    pseudonyms = whole.traces.order_by("case__pseudonym").values_list("case__pseudonym", flat=True)
    positions = {pseudonym: position for position, pseudonym in enumerate(pseudonyms)}
    return group.take(np.array([positions[pseudonym] for pseudonym in log.case_ids], np.int64))
