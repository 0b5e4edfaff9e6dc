"""Care faults in the real Sepsis log: those planted in it, and the long waits that it has of itself."""

from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
from numpy.typing import NDArray

from benchmarks.units.chart import Chart
from benchmarks.units.labelled import LabelledLog, variants
from benchmarks.units.untidiness import make_untidy, moved
from mining.engines.logs.event_log import EventLog
from mining.engines.time_units import HOUR, MINUTE, SECOND

TREATMENTS = ("IV Antibiotics", "IV Liquid")
CASES_OF_A_KIND = 10


def plant_faults(log: EventLog, seed: int = 0) -> LabelledLog:
    """Withhold a treatment, or delay it by 3 to 12 hours, in 40 cases, and make a tenth of all untidy.

    Only admitted patients are chosen, since the others had left before a late dose could be given.
    """
    random = Random(seed)
    traces = [log.events(case) for case in range(log.case_count)]
    steps = [[event.activity for event in trace] for trace in traces]
    admitted = [case for case, names in enumerate(steps) if {"Admission NC", "Admission IC"} & set(names)]
    faults = [""] * log.case_count
    for treatment, fault in product(TREATMENTS, ("withheld", "delayed")):
        treated = [case for case in admitted if treatment in steps[case] and not faults[case]]
        for case in random.sample(treated, CASES_OF_A_KIND):
            trace, place = traces[case], steps[case].index(treatment)
            if fault == "withheld":
                del trace[place]
            else:
                given = trace[place].start + random.randint(3 * HOUR // SECOND, 12 * HOUR // SECOND) * SECOND
                traces[case] = sorted(moved(trace, {place: given}), key=lambda event: event.start)
            faults[case] = f"{treatment} {fault}"
    untidy = make_untidy(traces, 10 * MINUTE, random)
    planted = EventLog.of(dict(zip(log.case_ids, traces, strict=True)))
    # The file's own variants would tell what each trace was before.
    renumbered = {name: variants(planted) for name in log.case_attributes if name.startswith("Variant")}
    planted = replace(planted, case_attributes={**log.case_attributes, **renumbered}, timezone=log.timezone)
    return LabelledLog(planted, np.array(faults), untidy)


def hours_to_antibiotics(log: EventLog) -> NDArray[np.float64]:
    """Return each case's wait from sepsis triage, or NaN if it lacks either step."""
    charts = (Chart(log, case) for case in range(log.case_count))
    waits = np.array([chart.time("IV Antibiotics") - chart.time("ER Sepsis Triage") for chart in charts])
    return np.where(np.isfinite(waits), waits / HOUR, np.nan)
