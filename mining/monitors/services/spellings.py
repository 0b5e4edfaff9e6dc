"""A monitor follows the spellings that are merged in its log, whenever they are merged."""

from collections import defaultdict

from mining.engines.pathways.document import from_document
from mining.models.datasets import Dataset
from mining.models.monitors import Monitor


def spellings_for(monitor: Monitor) -> dict[str, str]:
    """From each merged spelling to the name that the monitor knows it by.

    That is the log's name, unless the pathway, the closing activities or the detector have only another.
    """
    log = Dataset.objects.filter(pk=monitor.dataset_id)
    if not (merged := log.values_list("current__source__merged", flat=True).first()):
        return {}
    named = set(monitor.parameters["closing"])
    named.update(from_document(monitor.pathway.document).activities if monitor.pathway else ())
    learnt = set(monitor.run.version.vocabulary.activities) if monitor.run else set()
    groups = defaultdict(list)
    for spelling, usual in sorted(merged.items()):
        groups[usual].append(spelling)
    spellings: dict[str, str] = {}
    for usual, others in groups.items():
        names = [usual, *others]
        known = min(names, key=lambda name: (name not in named, name not in learnt))
        spellings |= {name: known for name in names if name != known and name not in named}
    return spellings
