"""An anomaly run's settings. Its threshold can be moved, and is given in one of three ways."""

from collections.abc import Mapping
from typing import Any

from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import picks
from mining.models.studies import Run

THRESHOLDS = ("theta", "cases", "share")  # The first that is set decides.


def in_force(run: Run) -> dict[str, Any]:
    """Its parameters, with only the threshold that now decides."""
    others = {name: value for name, value in run.parameters.items() if name not in THRESHOLDS}
    return others | _threshold(run)


def derived(run: Run) -> dict[str, Any]:
    """The θ at which a run by similarity is cut, however it was chosen."""
    has_theta = not AnomalyResults(run).by_context and hasattr(run, "threshold")
    return {"theta": run.threshold.theta} if has_theta else {}


def revised(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A newly given threshold takes the place of an older one that would overrule it."""
    given = next((place for place, name in enumerate(THRESHOLDS) if changes.get(name) is not None), 0)
    return {**settings, **dict.fromkeys(THRESHOLDS[:given]), **changes}


def inherit(earlier: Run, run: Run) -> None:
    """Labels that picked a threshold cannot measure it in a later run either."""
    if _threshold(run) == _threshold(earlier):
        is_cut = hasattr(earlier, "threshold")
        run.inherited_picks = sorted(picks.picked_by(earlier) if is_cut else earlier.inherited_picks)
        run.save(update_fields=["inherited_picks"])


def _threshold(run: Run) -> dict[str, Any]:
    if hasattr(run, "threshold") and run.threshold.setting:
        return dict(run.threshold.setting)
    usable = THRESHOLDS[1:] if AnomalyResults(run).by_context else THRESHOLDS
    name = next(name for name in usable if run.parameters.get(name) is not None)
    return {name: run.parameters[name]}
