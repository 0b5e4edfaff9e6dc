from mining.datasets.services.logs.columns import load_stays
from mining.datasets.services.logs.positions import position_of
from mining.engines.parameters import Parameters, parameter
from mining.engines.progress import Progress
from mining.engines.stats.disclosure import Disclosure
from mining.engines.time_units import DAY
from mining.models.datasets import Case
from mining.models.studies import Run
from mining.studies.results import Computed
from mining.studies.sections import Section
from mining.studies.services.kinds import CaseFinding, StudyKind

from .results import StaysResults, StaysSummary


class StaysParameters(Parameters):
    days: float = parameter(3, "Days", "A longer stay is counted.", gt=0)


class StaysKind(StudyKind[StaysParameters]):
    name = "stays"
    title = "Long-stay study"
    question = "Who stays long?"
    explanation = "Counts the long stays."
    topic = "Length of stay"
    parameters = StaysParameters
    results = StaysResults

    def compute(self, run: Run, parameters: StaysParameters, progress: Progress) -> Computed:
        is_long = load_stays(run.version) > parameters.days * DAY
        summary = StaysSummary(cases=len(is_long), long=int(is_long.sum()))
        return Computed(summary, lambda: StaysResults(run).save_long(is_long))

    def report(self, run: Run, disclosure: Disclosure) -> list[Section]:
        return [Section("Results", facts=[("Long stays", disclosure.count(StaysResults(run).summary.long))])]

    def finding(self, run: Run, case: Case) -> CaseFinding | None:
        trace = run.version.traces.filter(case=case).first()
        if trace and StaysResults(run).is_long()[position_of(run.version, trace)]:
            return CaseFinding(run, "This stay was long.", run.get_absolute_url())
        return None


STUDIES = [StaysKind()]
