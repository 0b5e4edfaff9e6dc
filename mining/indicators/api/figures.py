"""An indicator's figures, as the API gives them."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from mining.engines.indicators.periods import period_code
from mining.engines.indicators.statuses import statuses_in_words
from mining.engines.time_units import SECOND
from mining.indicators.services.readings import Shown

DEFINITION = "As a file for `careweb indicator --definition`."
ROUNDED = "For a researcher, rounded to ten, or null if small."


class ChartPointOut(s.Serializer):
    period = s.CharField(help_text="Such as 2014-05-19, 2014-W21, 2014-05, 2014-Q2 or 2014.")
    numerator = s.IntegerField(allow_null=True, help_text="Null for a time. Rounded for a researcher.")
    denominator = s.IntegerField(help_text="Rounded for a researcher.")
    value = s.FloatField(help_text="A fraction, seconds, or a count.")
    centre, lower, upper = (s.FloatField(allow_null=True) for _ in range(3))
    signal = s.CharField(help_text="Empty where there is none.")
    is_provisional = s.BooleanField()


class StandingOut(s.Serializer):
    status, title = s.CharField(), s.CharField()
    effect = s.CharField(help_text="Which way these patients count.")
    patients = s.IntegerField(allow_null=True, help_text=ROUNDED)


class PracticeChangeOut(s.Serializer):
    day, note = s.DateField(), s.CharField()


class SummaryOut(s.Serializer):
    class Meta:
        ref_name = "IndicatorSummary"

    id = s.IntegerField(source="indicator.pk", allow_null=True, help_text="Null in a preview.")
    dataset = s.IntegerField(source="indicator.dataset_id")
    name = s.CharField(source="indicator.name")
    definition = s.SerializerMethodField(help_text=f"{DEFINITION} A researcher gets it without `changes`.")
    text = s.CharField(source="description", help_text="The measure in words.")
    by = s.CharField(help_text="The period of its points.")
    trend = s.CharField(
        source="reading.trend",
        help_text="better, worse, steady or unknown; with no direction, higher or lower.",
    )
    sentence = s.CharField(source="reading.sentence")
    on_target = s.CharField(source="reading.on_target", help_text="Empty without a target.")
    overall = s.CharField(help_text="The figure of all periods together, in words.")
    problem = s.CharField(help_text="Why the indicator is paused, if it is.")
    data_end = s.DateField(allow_null=True, help_text="Null for a researcher.")
    is_behind = s.SerializerMethodField(
        help_text="Whether live events have come that a list does not count yet."
    )

    def get_definition(self, shown: Shown) -> dict[str, Any]:
        hidden = ["changes"] if shown.disclosure else []
        return {key: value for key, value in shown.definition.document.items() if key not in hidden}

    def get_is_behind(self, shown: Shown) -> bool:
        return shown.behind_since is not None


class IndicatorOut(SummaryOut):
    class Meta:
        ref_name = "Indicator"

    points = s.SerializerMethodField()
    statuses = s.SerializerMethodField()
    median_wait = s.SerializerMethodField(help_text="In seconds, of a step within a time limit.")
    median_wait_if_late = s.SerializerMethodField()
    changes = s.SerializerMethodField(help_text="None for a researcher.")

    @extend_schema_field(ChartPointOut(many=True))
    def get_points(self, shown: Shown) -> list[dict[str, object]]:
        is_time = shown.definition.measure.scale == "time"
        return [
            {
                "period": period_code(it.period.first_day, shown.by),
                "numerator": None if is_time else round(it.period.numerator),
                "denominator": it.period.denominator,
                **{
                    name: value and value / (SECOND if is_time else 1)
                    for name, value in zip(
                        ("value", "centre", "lower", "upper"),
                        (it.period.value, it.centre, it.lower, it.upper),
                        strict=True,
                    )
                },
                "signal": it.signal,
                "is_provisional": it.period.is_provisional,
            }
            for it in shown.reading.points
        ]

    @extend_schema_field(StandingOut(many=True))
    def get_statuses(self, shown: Shown) -> list[dict[str, object]]:
        return [
            it._asdict()
            | {"status": it.status.name.lower()}
            | ({"patients": shown.disclosure.rounded(it.patients) or None} if shown.disclosure else {})
            for it in statuses_in_words(shown.definition, shown.figures.statuses)
        ]

    def get_median_wait(self, shown: Shown) -> float | None:
        return (wait := shown.wait("all")) and wait / SECOND

    def get_median_wait_if_late(self, shown: Shown) -> float | None:
        return (wait := shown.wait("late")) and wait / SECOND

    @extend_schema_field(PracticeChangeOut(many=True))
    def get_changes(self, shown: Shown) -> list[dict[str, object]]:
        return [] if shown.disclosure else [it._asdict() for it in shown.changes]
