"""What a kind of study declares, and the kinds that the features have declared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from django.utils.functional import SimpleLazyObject

from mining import features
from mining.engines.logs.event_log import EventLog
from mining.engines.parameters import Parameters
from mining.engines.progress import Progress
from mining.engines.stats.disclosure import Disclosure
from mining.jobs.services.jobs import Save
from mining.models.datasets import Case, Dataset, Trace
from mining.models.studies import Run
from mining.studies.results import Computed, Results


@dataclass(frozen=True)
class Finding:
    """What a run says of one case, for that case's page."""

    run: Run
    text: str
    address: str
    points: Sequence[str] = ()  # The few details that bear the text out.


@dataclass(frozen=True)
class StudyKind:
    """Its pages are the routes `new`, `again` and `results` in the URL namespace of its name.

    They extend the template NAME/base.html, which holds their tabs.
    """

    name: str
    title: str
    question: str
    explanation: str  # What it gives, in a line.
    topic: str  # Heads its findings on a case's page.
    dataset_kind: Dataset.Kind
    parameters: type[Parameters]
    compute: Callable[[Run, Any, Progress], Computed]  # Given the run's parameters, checked.
    results: type[Results[Any]]
    report: Callable[[Run, Disclosure], Iterable[Any]]  # The sections that give its results.
    finding: Callable[[Run, Case], Finding | None] = lambda run, case: None
    # What the parameters ask, to name a run that nobody named. By default the title.
    subject: Callable[[Dataset, Any], str] | None = None
    # For a kind with settings that can be moved after a run: the parameters that would repeat it as it is,
    in_force: Callable[[Run], dict[str, Any]] = lambda run: run.parameters
    # any that follow from those, to be shown beside them,
    derived: Callable[[Run], dict[str, Any]] = lambda run: {}
    # those settings with some changed,
    revised: Callable[[Mapping[str, Any], Mapping[str, Any]], dict[str, Any]] = lambda old, new: {
        **old,
        **new,
    }
    # and what else a new run takes from the one that it was made from.
    inherit: Callable[[Run, Run], None] = lambda earlier, run: None
    # The defaults that depend on the data, or on the parameters given.
    defaults: Callable[[Dataset, Mapping[str, object]], Mapping[str, object]] = lambda dataset, given: {}
    # Copies into the parameters whatever they name that could change before the run is repeated.
    freeze: Callable[[Dataset, Any], Parameters] = lambda dataset, parameters: parameters
    # What its results rest on, besides its cohort: the attributes and the runs that the parameters name,
    attributes: Callable[[Any], Iterable[str]] = lambda parameters: ()
    runs: Callable[[Any], Iterable[int]] = lambda parameters: ()
    # and the columns whose free text it may be given.
    text_columns: tuple[str, ...] = ()
    # When a patient is erased, a run is computed again, keeping only these arrays, which copy its inputs.
    stored_inputs: Sequence[str] = ()
    # Unless it has these two: one takes the case out of the results, and the other then refits any model.
    drop_case: Callable[[Run, Trace, EventLog], None] | None = None
    refit: Callable[[Run, Progress], Save] | None = None

    def parameters_for(self, dataset: Dataset, given: Mapping[str, object]) -> Parameters:
        return self.parameters.checked({**self.defaults(dataset, given), **given})


# Found on first use, since the features that declare them import this module.
STUDY_KINDS = cast(
    Mapping[str, StudyKind],
    SimpleLazyObject(
        lambda: {kind.name: kind for kinds in features.declared("kinds", "STUDIES") for kind in kinds}
    ),
)
