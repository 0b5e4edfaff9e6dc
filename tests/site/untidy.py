"""A synthetic emergency unit with high lactates, and a few errors of recording."""

from random import Random

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.review.services import recording_errors
from tests.engines.event_logs import events_by_case
from tests.site.ward import marked_log


def untidy_cases(count=200, seed=1):
    """Five have a CRP row twice, three have it from two desks, and four have the lactate filed apart."""
    random, cases = Random(seed), {}
    for number in range(count):
        start = 19_000 * DAY + random.randrange(300 * 24) * HOUR
        blood = start + random.randrange(40, 80) * MINUTE
        treated = blood + random.randrange(60, 120) * MINUTE
        crp = Event("CRP", blood, result=str(random.randrange(5, 200)))
        filed = blood + MINUTE * (8 <= number < 12) * (-1) ** number
        events = [Event("Triage", start), crp, Event("Lactate", filed, result=str(random.randrange(1, 7)))]
        events += [crp] * (number < 5) + [crp._replace(resource="Desk 2")] * (5 <= number < 8)
        events += [Event("Antibiotics", treated)]
        events += [Event("Intensive care", treated + 2 * HOUR)] * (random.random() < 0.3)
        cases[f"U{number}"] = [*events, Event("Discharge", treated + random.randrange(5, 30) * HOUR)]
    return cases


def run_with_an_error(ward):
    """A run on a log with the planted markers, and the key of one of its errors."""
    marked = marked_log()
    cases = events_by_case(marked)
    first = marked.case_ids[0]
    cases[first] = [cases[first][0], *cases[first]]
    run = ward.study("anomaly", ward.add_log(EventLog.of(cases), "Untidy"), compare="never")
    return run, recording_errors.groups_of(run)[0].key
