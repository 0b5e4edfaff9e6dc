"""Keeps groups' names apart from those of recorded activities, so that one name gives one count."""

from collections.abc import Collection
from itertools import chain, count

import numpy as np

from mining.engines.logs.activities.grouping import event_steps
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.logs.limits import NAME_LENGTH


def as_grouped(name: str, taken: Collection[str] = ()) -> str:
    """Return "Heparin (grouped)" for "Heparin", with a number if that is taken."""
    endings = chain([" (grouped)"], (f" (grouped {number})" for number in count(2)))
    return next(it for end in endings if (it := name[: NAME_LENGTH - len(end)] + end) not in taken)


def with_distinct_names(settings: ActivitySettings, log: EventLog) -> tuple[ActivitySettings, dict[str, str]]:
    """Rename each group that has a recorded activity's name but other events. Also return the new names."""
    recorded = set(log.activity.names)
    if not (alike := recorded.intersection(group.name for group in settings.groups)):
        return settings, {}
    steps, taken = event_steps(log, settings), recorded.union(group.name for group in settings.groups)
    code_of = {name: code for code, name in enumerate(steps.names)}
    own = np.array([code_of.get(name, NO_VALUE) for name in log.activity.names], np.int32)
    is_moved = steps.codes != own[log.activity.codes]
    left, joined = (
        {it.names[code] for code in np.unique(it.codes[is_moved])} for it in (log.activity, steps)
    )
    names, followed, groups = dict[str, str](), dict[str, str](), []
    for group in settings.groups:
        name, fields = group.name, dict(group)
        if name in alike and (name in left or name in joined):
            fields["name"] = names[name] = as_grouped(name, taken)
            taken.add(names[name])
            if name not in left:  # The activity may be in the group by its name alone.
                fields["activities"] = members = tuple(dict.fromkeys((*group.activities, name)))
                fields["result_from"] = group.result_from if group.is_mixed else members
                followed[name] = names[name]
        groups.append(fields)
    return settings.changed(groups=groups, **settings.singled_out_as(followed)), names
