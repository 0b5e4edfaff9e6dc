"""Measures an indicator on a log's patients: those of its current version, and those in its monitors."""

from functools import cached_property

import numpy as np

from careweb.errors import Refusal
from mining.datasets.services.logs.activities import former_groups
from mining.datasets.services.logs.columns import VersionCases
from mining.engines.criteria.cases import Integers
from mining.engines.indicators.coverage import Coverage, coverage_of
from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.time_units import DAY
from mining.engines.words import quoted
from mining.indicators.results import Figures
from mining.indicators.services.live import Live, bases, patients_of
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator
from mining.monitors.services.timelines import microseconds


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
        return definition.evaluate(self.cases, coverage=self._coverage)

    def everyone(self, definition: Indicator) -> Evaluation:
        """Measure the version's cases and then the live ones, in the order of `keys`."""
        logged = self.of_version(definition)
        if not self.live:
            return logged
        later = definition.evaluate(self.live.cases, self.live.now, in_care=self.live.in_care)
        return logged.followed_by(later, replaced=np.isin(self.cases.keys, self.live.keys))

    def figures(self, definition: Indicator) -> Figures:
        try:
            return Figures.of(definition, self.everyone(definition), self.cases.count)
        except Refusal as refusal:  # A later file may bring a second unit, or have no times.
            return Figures(problem=str(refusal))

    @cached_property
    def keys(self) -> Integers:
        return np.concatenate([self.cases.keys, self.live.keys]) if self.live else self.cases.keys

    @cached_property
    def starts(self) -> Integers:
        return np.concatenate([self.cases.starts, self.live.cases.starts]) if self.live else self.cases.starts

    @cached_property
    def live_basis(self) -> str:
        return bases([self.log.pk]).get(self.log.pk, "")

    @cached_property
    def live(self) -> Live | None:
        return patients_of(self.log.version, self.live_basis)

    @cached_property
    def _coverage(self) -> Coverage:
        return coverage_of(self.cases, microseconds(self.log.version.created_at) + DAY)

    @cached_property
    def _former_groups(self) -> set[str]:
        return former_groups(self.log)
