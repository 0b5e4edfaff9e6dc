"""What a monitor learns from past cases: computing it, and putting it in place."""

from dataclasses import asdict
from typing import Any, NamedTuple

from mining.anomaly.results import AnomalyResults
from mining.anomaly.services.computing import stakes_of
from mining.datasets.services.logs import archive
from mining.datasets.services.logs.storage import load_log
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.priority.model import Stakes
from mining.engines.logs import free_text
from mining.engines.logs.event_log import EventLog
from mining.engines.monitoring import replay
from mining.engines.monitoring.assessment import Assessor
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.pathways.document import from_document
from mining.engines.progress import Progress, silent
from mining.models.bulk import pack_arrays
from mining.models.datasets import Version
from mining.models.monitors import Monitor, Tuning


class Learnt(NamedTuple):
    assessor: Assessor
    summary: dict[str, Any]
    settings: tuple[object, ...]  # Those of the monitor that it was learnt for.


def settings_of(monitor: Monitor) -> tuple[object, ...]:
    return monitor.run_id, monitor.pathway_id, monitor.parameters


def version_of(monitor: Monitor) -> Version:
    """Return the version of the log that the monitor has learnt from, or else would."""
    if monitor.run:
        return monitor.run.version
    number = (monitor.summary or {}).get("version", 0)
    return monitor.dataset.versions.filter(parent=None, number=number).first() or monitor.dataset.version


def past_cases(monitor: Monitor) -> EventLog:
    """Load the past cases with all their text, as live events have it. Researchers see no monitor."""
    version = archive.described(version_of(monitor))
    by_priority = monitor.run and AnomalyResults(monitor.run).by_priority
    return load_log(
        version, version.vocabulary.attributes if by_priority else (), with_text=free_text.COLUMNS
    )


def source_of(monitor: Monitor, log: EventLog) -> Model | Stakes | None:
    """Return what its detector starts from: a run's stakes if that ranks by priority, or else its model."""
    if not monitor.run or not (results := AnomalyResults(monitor.run)).has_model():
        return None
    return stakes_of(monitor.run, log) if results.by_priority else results.model()


def learn(
    monitor: Monitor, log: EventLog, model: Model | Stakes | None, progress: Progress = silent
) -> Learnt | None:
    """Replay `log` under the monitor's settings, and write nothing. Return None if it has too few cases."""
    if log.case_count < replay.MIN_CASES:
        return None
    pathway = from_document(monitor.pathway.document) if monitor.pathway else None
    assessor, summary = replay.prepare(
        log, model, pathway, MonitorParameters.checked(monitor.parameters), progress
    )
    return Learnt(assessor, summary | {"version": version_of(monitor).number}, settings_of(monitor))


def store(monitor: Monitor, learnt: Learnt | None) -> None:
    """Replace the monitor's tuning and summary. Call under its lock."""
    Tuning.objects.filter(monitor=monitor).only("pk").delete()
    if learnt:
        assessor = learnt.assessor
        Tuning.objects.create(
            monitor=monitor,
            run=monitor.run if assessor.detector else None,
            thresholds=asdict(assessor.thresholds),
            waits=assessor.waits,
            series=assessor.series.as_json(),
            detector=pack_arrays(assessor.detector.model.as_arrays()) if assessor.detector else None,
        )
    monitor.summary = learnt.summary if learnt else None
    monitor.save(update_fields=["summary"])
