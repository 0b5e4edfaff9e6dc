"""The recorded activities inside a step of a map."""

import numpy as np

from mining.cases.services import selection
from mining.datasets.services.logs.columns import load_case_keys
from mining.datasets.services.logs.steps import Member, count_steps
from mining.engines.logs.activities.settings import ActivitySettings, Group
from mining.models.studies import Run


def group_at(run: Run, step: str) -> Group | None:
    """Return the group that the run calls so, unless it is one activity under its own name."""
    group = _settings(run).group(step) if run.is_grouped else None
    return group if group and not group.is_alone else None


def steps_holding(run: Run, names: frozenset[str]) -> set[str]:
    """Return these names, and those of the run's groups that list any of them."""
    groups = _settings(run).groups if names and run.is_grouped else ()
    return {*names, *(group.name for group in groups if not names.isdisjoint(group.activities))}


def members_of(run: Run, group: Group, positions: list[int]) -> list[Member]:
    """Count the group's activities among the run's cases at these positions."""
    whole = run.version.parent
    assert whole
    among = np.isin(load_case_keys(whole), load_case_keys(run.version)[positions])
    steps = count_steps(whole, _settings(run), among, selection.as_merged(whole, run.definition).ignored)
    return next((step.members for step in steps if step.name == group.name), [])


def _settings(run: Run) -> ActivitySettings:
    return selection.settings_for(run.version.whole, run.definition)
