"""Forms for a monitor's settings and for answering its alerts."""

from typing import Any, cast

from django import forms

from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.offered import offered
from mining.engines.monitoring.parameters import MonitorParameters
from mining.models.datasets import Dataset
from mining.monitors.services import choices
from mining.review.forms import VerdictForm
from mining.web.forms import ParametersForm


class MonitorForm(ParametersForm):
    parameters = MonitorParameters

    name = forms.CharField(max_length=100, help_text="As the ward will know it.")
    run: forms.Field = forms.ModelChoiceField(
        None,
        label="Detector",
        required=False,
        empty_label="None",
        help_text="It alerts on care unlike that of past patients. Only anomaly studies of the whole log "
        "are listed, with activities as recorded, since live events are not grouped.",
    )
    pathway: forms.Field = forms.ModelChoiceField(
        None,
        required=False,
        empty_label="None",
        help_text="It shows what is due next, and alerts on missed time limits and on deviations.",
    )
    closing = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple, required=False)

    def __init__(self, *args: Any, dataset: Dataset, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, rows in (
            ("run", choices.detectors_for(dataset)),
            ("pathway", choices.pathways_for(dataset)),
        ):
            cast(forms.ModelChoiceField, self.fields[name]).queryset = rows
        ticked = self.initial.get("closing", [])
        singled_out = settings_of(dataset.version).singled_out
        others = offered(dataset.version, dataset.version.vocabulary.activities, singled_out)
        activities = [*ticked, *(it for it in others if it not in ticked)]
        cast(forms.ChoiceField, self.fields["closing"]).choices = [(it, it) for it in activities]


class SeenAlerts(forms.Form):
    """The newest alert on the screen, so that a later one is not acknowledged unseen."""

    newest = forms.IntegerField(min_value=0, max_value=2**62)


class AlertVerdictForm(VerdictForm, SeenAlerts):
    pass
