"""The recorded events behind a case's steps."""

from mining.models.datasets import Trace, Version


def recorded_trace(version: Version, trace: Trace) -> Trace | None:
    """Return the case as it was recorded, if this is its trace in a version whose activities are grouped."""
    if not version.parent_id or version.source.get("level", "recorded") == "recorded":
        return None
    traces = Trace.objects.select_related("version__vocabulary", "version__dataset", "case")
    return traces.defer("details", "version__summary").get(version=version.parent_id, case=trace.case_id)
