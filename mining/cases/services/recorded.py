"""The recorded events behind a case's steps."""

from mining.models.datasets import Trace, Version


def recorded_trace(version: Version, trace: Trace) -> Trace | None:
    """Return the case in `version.whole`, if this is its trace in a version whose activities are grouped."""
    if not version.parent_id or version.source.get("level", "recorded") == "recorded":
        return None
    return version.whole.traces.select_related("case").get(case=trace.case_id)
