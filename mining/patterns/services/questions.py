"""What a pattern study asked, in words that stand above its results."""

from collections.abc import Callable, Sequence

from mining.datasets.services.claims import open_catalogues
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.parameters import Query
from mining.engines.words import counted
from mining.models.datasets import Dataset
from mining.patterns.services.log_studies import LogStudy

_MAX_NAMED = 3


def subject_on_claims(dataset: Dataset, query: ClaimsQuery) -> str:
    labels = open_catalogues(dataset.version).knowledge.diagnoses.labels
    drugs = "Drugs" if query.task == "case-crossover" else f"{query.task.capitalize()} patterns of drugs"
    return f"{drugs} before {_either(query.outcome, lambda code: labels.get(code, code))}"


def subject_on_log(dataset: Dataset, study: LogStudy) -> str:
    if study.task == "case-crossover":
        return f"Patterns before {outcome_on_log(study)}"
    if study.task != "emerging":
        return f"{study.task.capitalize()} patterns"
    if study.flagged_run:  # Not by that run's name, which could come to be hidden from researchers.
        return "What sets the flagged cases apart"
    by_attribute = study.group_attribute and f"{study.group_attribute} is {study.group_value}"
    return f"What sets “{study.group_name or by_attribute or f'Has {outcome_on_log(study)}'}” apart"


def outcome_of(mining_input: ClaimsInput) -> str:
    labels = mining_input.claims.knowledge.diagnoses.labels
    return _either(mining_input.query.outcome, lambda code: labels.get(code, code))


def on_claims(mining_input: ClaimsInput) -> str:
    query = mining_input.query
    drugs = _either(query.atc, mining_input.claims.knowledge.drug_name)
    if drugs and query.sets:
        drugs += f", or {_either([*query.drug_sets], str)}"
    text = f"A pattern is one drug or several in order{f', from {drugs}' if drugs else ''}."
    index = f"“{outcome_of(mining_input)}”"
    if query.outcome_setting == "inpatient":
        index = f"admission with {index}"
    if query.clean_days:
        index += f" after {counted(query.clean_days, 'day')} without it"
    if query.lag:
        index += f", once the last {counted(query.lag, 'day')} {'is' if query.lag == 1 else 'are'} set aside"
    return f"{text} {_windows(query, 'patient', index, counted(query.window, 'day'), query.washout)}"


def on_log(study: LogStudy, mining_input: EventLogInput) -> str:
    kinds = {"activities": "activity", "results": "activity or result", "delays": "activity or delay"}
    step = kinds.get(mining_input.steps, "activity, result or delay")
    text = f"A pattern is one {step}, or several in order with anything in between."
    if study.task == "case-crossover":
        length = f"{study.window_hours:g} hour{'s' * (study.window_hours != 1)}"
        return f"{text} {_windows(study, 'case', f'“{outcome_on_log(study)}”', length, 0)}"
    return f"{_group(study)} {_matching(mining_input)} {text}" if study.task == "emerging" else text


def outcome_on_log(study: LogStudy) -> str:
    return _either(study.outcome_activities, str)


def _matching(mining_input: EventLogInput) -> str:
    if not mining_input.is_cut:
        return (
            "No one event defines it, so whole cases count. The odds ratios and findings compare cases with "
            "a similar number of events, since longer cases have more of every pattern."
        )
    during = "cases that were still in care as long after their start"
    after = "cases whose stay was as long and ended in the same way"
    matches = during
    if mining_input.after_stay:
        is_mixed = mining_input.after_stay < mining_input.sides[0]
        matches = f"{during}, or if the event came after the stay with {after}" if is_mixed else after
    return (
        "Only what came before the event that defines it counts. Each of its cases is compared with "
        f"{matches}, up to the same time in their stay."
    )


def _windows(query: Query, noun: str, outcome: str, length: str, washout: int) -> str:
    text = f"The case window is the {length} before each {noun}’s first {outcome}."
    if not query.compares:
        return text
    ending = f"that ends {counted(washout, 'day')} before it opens" if washout else "before that"
    return f"{text} It is compared with the same {noun}’s control window, the {length} {ending}."


def _group(study: LogStudy) -> str:
    if study.flagged_run:
        return (
            "The group is the cases that an anomaly study flagged. It judged them on these same events, so "
            "the patterns describe what it found, and are no second proof of it."
        )
    if study.group_name:
        return f"The group is {'the cohort ' * bool(study.group_cohort)}“{study.group_name}”."
    if study.group_attribute:
        return f"The group is the cases whose {study.group_attribute} is {study.group_value}."
    return f"The group is the cases that have “{outcome_on_log(study)}”."


def _either(codes: Sequence[str], name_of: Callable[[str], str]) -> str:
    more = [f"{len(codes) - _MAX_NAMED:,} more"] if len(codes) > _MAX_NAMED else []
    return " or ".join([*map(name_of, codes[:_MAX_NAMED]), *more])
