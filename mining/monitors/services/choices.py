"""What a monitor's settings can name: detectors, pathways and closing activities."""

from django.db.models import QuerySet

from mining.anomaly.results import HAS_MODEL
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import load_traces
from mining.engines.logs.activities.grouping import steps_by_name
from mining.engines.monitoring import prefixes
from mining.models.datasets import Dataset
from mining.models.monitors import Monitor
from mining.models.pathways import PathwayVersion
from mining.models.studies import Run

SAMPLE_CASES = 1_000


def detectors_for(dataset: Dataset) -> QuerySet[Run]:
    """Return the anomaly runs of the whole log. A cohort's would not fit a stream of every patient."""
    runs = Run.objects.filter(study__dataset=dataset, study__kind="anomaly", version__parent=None)
    return runs.filter(HAS_MODEL).select_related("study").defer("summary").order_by("-pk")


def pathways_for(dataset: Dataset) -> QuerySet[PathwayVersion]:
    published = PathwayVersion.objects.filter(pathway__hospital=dataset.hospital_id)
    return published.select_related("pathway").defer("pathway__drafts").order_by("pathway__name", "-number")


def likely_closing(dataset: Dataset) -> list[str]:
    """Return the activities that end a stay, and those that close many of a sample of the log's cases."""
    version = dataset.version
    some = traces_at(version, slice(SAMPLE_CASES))
    settings, names = settings_of(version), version.vocabulary.activities
    steps = steps_by_name(settings, names)
    ends = [name for name in names if {name, steps.get(name)} & set(settings.stay_ends)]
    return sorted({*ends, *prefixes.likely_closing(load_traces(version.vocabulary, some))})


def successors_of(monitor: Monitor) -> list[Run | PathwayVersion]:
    """Return a later run of its study and a later version of its pathway, where there are such."""
    run, pathway, dataset = monitor.run, monitor.pathway, monitor.dataset
    later = (
        run and detectors_for(dataset).filter(study=run.study_id, number__gt=run.number).first(),
        pathway
        and pathways_for(dataset).filter(pathway=pathway.pathway_id, number__gt=pathway.number).first(),
    )
    return [it for it in later if it]
