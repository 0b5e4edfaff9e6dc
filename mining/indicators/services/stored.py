"""Keeps each indicator's figures, and knows when they are out of date."""

import hashlib
import json
from collections.abc import Iterable

from django.utils import timezone

from mining.indicators.services.measuring import Patients, definition_of
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator, StoredFigures

FORMAT = 1  # Raise it when `Figures` or a method changes, and stored figures are worked out again.


def basis_of(indicator: SavedIndicator) -> str:
    """Hash all that the figures depend on, apart from live events. An erasure changes a version's hash."""
    log = indicator.dataset
    state = FORMAT, log.current_id, log.version.content_hash, log.hospital.timezone, indicator.definition
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()


def refresh(log: Dataset, indicators: Iterable[SavedIndicator] | None = None) -> None:
    """Work out and store the figures of these indicators, or of all of the log's."""
    patients = Patients(log)
    for indicator in log.indicators.all() if indicators is None else indicators:
        indicator.stored = StoredFigures(
            basis=basis_of(indicator),
            computed_at=timezone.now(),
            figures=patients.figures(definition_of(indicator)).as_json(),
        )
        indicator.stored.save()
