"""A log as plain Python objects, to compare or to change."""


def events_by_case(log):
    return {name: log.events(case) for case, name in enumerate(log.case_ids)}
