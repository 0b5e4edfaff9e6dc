"""Measures an indicator on a log's patients."""

from functools import cached_property

from careweb.errors import Refusal
from mining.datasets.services.logs.activities import former_groups
from mining.datasets.services.logs.columns import VersionCases
from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.words import quoted
from mining.indicators.results import Figures
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator


def definition_of(indicator: SavedIndicator) -> Indicator:
    """Return the definition, with each spelling that has been merged read as the log's name for it."""
    return as_merged(indicator.dataset, Indicator.checked(indicator.definition))


def as_merged(log: Dataset, definition: Indicator) -> Indicator:
    merged = log.version.source.get("merged")
    return definition.renamed(merged) if merged else definition


class Patients:
    """A log's patients. One of these serves several indicators, and reads each column once."""

    def __init__(self, log: Dataset) -> None:
        self.log, self.cases = log, VersionCases(log.version)

    def of_version(self, definition: Indicator) -> Evaluation:
        """Measure the cases of the log's current version, by position. Raises `Refusal` if it cannot."""
        if gone := self._former_groups & definition.named_activities:
            raise Refusal(f"It names the group {quoted(min(gone))}, which the log no longer has.")
        return definition.evaluate(self.cases)

    def figures(self, definition: Indicator) -> Figures:
        try:
            return Figures.of(definition, self.of_version(definition))
        except Refusal as refusal:  # A later file may bring a second unit, or have no times.
            return Figures(problem=str(refusal))

    @cached_property
    def _former_groups(self) -> set[str]:
        return former_groups(self.log)
