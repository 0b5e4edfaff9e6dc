"""The base of each kind's typed results. Only a `results` module knows array names and summary keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from mining.jobs.services.jobs import Save
from mining.models.bulk import load_arrays, pack_arrays, save_result
from mining.models.studies import Run

Arrays = Mapping[str, NDArray[Any]]
Stored = dict[str, Arrays | bytes]  # A run's larger results by name: arrays, or a file as it is.


class Summary(BaseModel):
    """Results that do not grow with the number of cases, or a part of them.

    Every role sees them, and the API gives them as stored. So they hold no identifier and no date, and a
    field keeps its name. One that is added needs a default, for the runs that were stored without it.
    """

    model_config = ConfigDict(defer_build=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


SummaryT = TypeVar("SummaryT", bound=Summary)


@dataclass(frozen=True)
class Computed:
    """A run's results, before they are stored."""

    summary: Summary
    save: Save = lambda: None  # Writes what is too large for the summary.
    headline: str = ""


class Results(Generic[SummaryT]):
    """A finished run's stored results. A kind's subclass has a method for each of its arrays."""

    summary_class: type[SummaryT]
    inputs: Sequence[str] = ()  # Arrays that copy its inputs. They stay when the run is computed again.

    def __init__(self, run: Run) -> None:
        self.run = run

    @cached_property
    def summary(self) -> SummaryT:
        return self.summary_class.model_validate(self.run.summary)

    def save_summary(self, summary: SummaryT) -> None:
        self.summary, self.run.summary = summary, summary.as_json()
        self.run.save(update_fields=["summary"])

    def save_all(self, named: Mapping[str, Arrays | bytes]) -> None:
        for name, content in named.items():
            save_result(self.run, name, content if isinstance(content, bytes) else pack_arrays(content))

    def _load(self, name: str) -> Arrays:
        return load_arrays(self.run, name)

    def _has(self, name: str) -> bool:
        return self.run.arrays.filter(name=name).exists()

    def _delete(self, *names: str) -> None:
        self.run.arrays.filter(name__in=names).delete()
