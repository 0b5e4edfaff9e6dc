"""Makes steps of the commonest drugs. As one step, drugs would show only that patients had some."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mining.engines.logs.activities import doses, hints
from mining.engines.logs.activities.counts import (
    MIN_CASES,
    commonest_values,
    distinct_by_name,
    events_by_name,
)
from mining.engines.logs.activities.naming import as_grouped
from mining.engines.logs.activities.settings import Group
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.spellings import plain_words

MAX_DRUGS = 8  # They run side by side, and a map has room for no more.
MIN_SHARE = 0.1  # Of the cases.


def common_drugs(log: EventLog, family: str, members: Sequence[str]) -> list[Group]:
    """Return a group for each of a family's most given drugs, or none if it is not a family of drugs.

    `members` come commonest first. Fluids are left out, since most only carry another drug.
    """
    usual = dict(zip(log.activity.names, commonest_values(log.activity, log.result), strict=True))
    events = dict(zip(log.activity.names, events_by_name(log.activity).tolist(), strict=True))
    is_dosed = [doses.is_dose(name, usual[name]) for name in members]
    if (
        not hints.is_medication(family)
        and np.average(is_dosed, weights=[events[it] for it in members]) <= 0.5
    ):
        return []
    is_fluid = {name: doses.is_volume(usual[name]) or hints.hints(hints.FLUSH, name) for name in members}
    drug_of = _drugs_by_name([name for name in members if not is_fluid[name]])
    drugs = log.activity.renamed([drug_of.get(name, "") for name in log.activity.names])
    cases, forms = distinct_by_name(drugs, log.case_of_event), defaultdict(list)
    for name, drug in drug_of.items():
        forms[drug].append(name)
    ranked = np.argsort(-events_by_name(drugs), kind="stable")
    common = ranked[cases[ranked] >= max(MIN_CASES, MIN_SHARE * log.case_count)][:MAX_DRUGS].tolist()
    return [_step(name, forms[name]) for name in (drugs.names[it] for it in common)]


def _step(name: str, forms: Sequence[str]) -> Group:
    """Name a step of several forms unlike any, since criteria take a recorded name for that form alone."""
    return Group(name=as_grouped(name) if len(forms) > 1 else name, activities=tuple(forms))


def _drugs_by_name(names: Sequence[str]) -> dict[str, str]:
    """Map each name to the shortest that it begins with, as "Heparin sodium" to "Heparin"."""
    words, spelled = {name: plain_words(name) for name in names}, dict[tuple[str, ...], str]()
    for name, own in words.items():
        spelled.setdefault(own, name)
    return {
        name: next((spelled[own[:size]] for size in range(1, len(own) + 1) if own[:size] in spelled), name)
        for name, own in words.items()
    }
