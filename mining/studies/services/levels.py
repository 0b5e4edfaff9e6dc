"""The level at which a run sees its log's activities: as grouped or as recorded."""

from typing import Any

from mining.datasets.services.logs.activities import settings_of, step_names
from mining.engines.logs.activities.counts import MAX_CLEAR_ACTIVITIES
from mining.engines.logs.activities.settings import Level
from mining.engines.parameters import InvalidParameter, Parameters
from mining.engines.words import quoted
from mining.models.datasets import Dataset, Version
from mining.studies.services.kinds import StudyKind


def levels_of(dataset: Dataset) -> list[Level]:
    return settings_of(dataset.version).levels


def level_for(dataset: Dataset, kind: StudyKind[Any], parameters: Parameters, chosen: str = "") -> Level:
    """Return the `chosen` level, or else the log's usual one, unless the study names what is in groups."""
    levels, version = levels_of(dataset), dataset.version
    if chosen and chosen not in levels:
        raise InvalidParameter("level", f"This log’s activity settings have no level {quoted(chosen)}.")
    if len(levels) == 1 or chosen == "recorded":
        return "recorded"
    named = set(kind.named_activities(dataset, parameters))
    recorded, steps = named & set(version.vocabulary.activities), named & set(step_names(version))
    if not chosen and (len(recorded) > len(steps) or (kind.judges_results and _is_clear(version))):
        return "recorded"
    if inside := recorded - steps:
        raise InvalidParameter(
            "level",
            f"{quoted(min(inside))} is inside a group. Name its group, or study the activities as recorded.",
        )
    preferred = [chosen, "first" if kind.draws_map else "", "grouped", "recorded"]
    return next(level for name in preferred for level in levels if level == name)


def _is_clear(version: Version) -> bool:
    """Tell whether the log has few activities, and its groups only bundle them or collapse their repeats."""
    groups = settings_of(version).groups
    are_bundles = all(it.is_alone or it.repeats in ("instant", "minutes") for it in groups)
    return are_bundles and len(version.vocabulary.activities) <= MAX_CLEAR_ACTIVITIES
