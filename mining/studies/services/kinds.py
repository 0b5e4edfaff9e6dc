"""What a kind of study declares, and the kinds that the features have declared."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from django.utils.functional import SimpleLazyObject

from mining import features
from mining.engines.logs.event_log import EventLog
from mining.engines.parameters import Parameters
from mining.engines.progress import Progress
from mining.engines.stats.disclosure import Disclosure
from mining.jobs.services.jobs import Save
from mining.models.datasets import Case, Dataset, Trace
from mining.models.studies import Run
from mining.studies import menu
from mining.studies.results import Computed, Results
from mining.studies.sections import Section

ParametersT = TypeVar("ParametersT", bound=Parameters)


@dataclass(frozen=True)
class CaseFinding:
    """What a run says of one case, for that case's page."""

    run: Run
    text: str
    url: str
    points: Sequence[str] = ()  # The few details that bear the text out.


class StudyKind(ABC, Generic[ParametersT]):
    """A kind of study. A feature lists an instance of each of its kinds as `STUDIES`, in its `kinds` module.

    Forms and routes are named by dotted paths, so that workers and commands do not import them.
    """

    name: str  # Also its URL namespace, which has the routes `new`, `again` and `results`.
    title: str
    question: str
    explanation: str  # What it gives, in a line.
    topic: str  # Heads its findings on a case's page.
    menu_item = menu.ALL_STUDIES  # Where its studies are listed and started.
    dataset_kind = Dataset.Kind.LOG
    is_standard = False  # Whether it is among the studies that a new log is offered, with its defaults.
    can_be_refreshed = False  # Whether an admin may have it run again whenever its log changes.
    min_cases = 1  # With fewer, it is left out of the standard studies.
    judges_results = False  # Then it sees a log as recorded if grouping would only hide results from it.
    draws_map = False  # Then it sees only each step's first time, if the log's activity settings say so.

    parameters: type[ParametersT]
    results: type[Results[Any]]
    # The parameters that hold the key of another run. A run is hidden, and recomputed, with that one.
    run_parameters: Sequence[str] = ()
    # The columns whose free text it may be given. Researchers see such a run only while that text is shared.
    text_columns: Sequence[str] = ()
    # The parameters that would give away a count that its report rounds or hides.
    hidden_in_report: Sequence[str] = ()
    api_defaults: Mapping[str, object] = {}  # Where a program gets another default than the form offers.

    form = "mining.studies.forms.StudyForm"  # This one has a field for each parameter.
    form_template = "studies/form.html"
    base_template = "studies/base.html"  # What its pages extend. One of its own can add tabs.
    routes = ""  # A list of URL patterns. With none called `results`, that page is NAME/results.html.
    url_segment = ""  # Its pages are under studies/SEGMENT/. By default, its name.

    @abstractmethod
    def compute(self, run: Run, parameters: ParametersT, progress: Progress) -> Computed:
        """Compute a run's results, writing nothing. After an erasure they are computed again.

        `load_log(run.version)`, of `mining.datasets.services.logs.storage`, gives the events of its cohort.
        """

    @abstractmethod
    def report(self, run: Run, disclosure: Disclosure) -> Iterable[Section]:
        """Return the sections of the report that give the results."""

    def finding(self, run: Run, case: Case) -> CaseFinding | None:
        """Return what the run says of a case, for the case's page."""
        return None

    def subject(self, dataset: Dataset, parameters: ParametersT, /) -> str:
        """Say what the parameters ask, to name a run that nobody named."""
        return self.title

    def parameters_for(self, dataset: Dataset, given: Mapping[str, object]) -> ParametersT:
        """Check the given parameters, and fill in the defaults, which may depend on the data."""
        return self.parameters.checked(given)

    def freeze(self, dataset: Dataset, parameters: ParametersT, /) -> ParametersT:
        """Copy into the parameters whatever they name that could change before the run is repeated."""
        return parameters

    def attributes(self, parameters: ParametersT, /) -> Iterable[str]:
        """Return the case attributes that it would use. Researchers see a run only while those are shared."""
        return ()

    def named_activities(self, dataset: Dataset, parameters: ParametersT, /) -> Iterable[str]:
        """Return the activities that it asks about. It sees them as recorded if they are inside groups."""
        return ()

    def parameters_after_erasure(self, run: Run, cases: list[Case]) -> dict[str, Any]:
        """Return the stored parameters with which to compute the run again without these cases."""
        return dict(run.parameters)

    # The rest is for a kind with a setting that can be moved after a run, such as a threshold.

    def parameters_in_force(self, run: Run) -> dict[str, Any]:
        """Return the parameters that would repeat the run as it now stands."""
        return dict(run.parameters)

    def parameters_shown(self, run: Run) -> dict[str, Any]:
        """Return those in force, and any that follow from them."""
        return self.parameters_in_force(run)

    def parameters_to_repeat(self, run: Run) -> dict[str, Any]:
        """Return those that a later run starts from."""
        return self.parameters_in_force(run)

    def revise(self, parameters: Mapping[str, Any], changes: Mapping[str, Any]) -> ParametersT:
        """Apply changes to the parameters of an earlier run."""
        return self.parameters.checked({**parameters, **changes})

    def inherit(self, earlier: Run, run: Run) -> None:
        """Give a new run whatever else it takes from the one that it was made from."""
        return


class RefittableKind(StudyKind[ParametersT]):
    """A kind whose runs are not computed again after an erasure, so that others keep their results."""

    @abstractmethod
    def drop_case(self, run: Run, trace: Trace, position: int, log: EventLog) -> None:
        """Take the case that was at this position out of the results. `log` is the run's data without it."""

    @abstractmethod
    def refit(self, run: Run, progress: Progress) -> Save:
        """Learn again, from the cases that are left, whatever was learnt from that one."""


# Found on first use, since the features that declare them import this module.
STUDY_KINDS = cast(
    Mapping[str, StudyKind[Any]],
    SimpleLazyObject(
        lambda: {kind.name: kind for kinds in features.declared("kinds", "STUDIES") for kind in kinds}
    ),
)
