"""An indicator's drivers, funnel plot and delay, and the patients of a level."""

from typing import Any

from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import LazyRows
from mining.cases.api.cases import NamedCase
from mining.indicators.lookups import indicator_or_404
from mining.indicators.services.delays import delays_of
from mining.indicators.services.drivers import Analysis
from mining.indicators.services.units import funnel_of
from mining.web.api.resource import Resource, Seconds, operation

ROUNDED = "For a researcher, rounded, or null if it or the rest is small."
EXACT = "Null for a researcher."


class RateOut(s.Serializer):
    level = s.IntegerField(source="place")
    name = s.CharField(source="label")
    text = s.CharField()
    patients, misses = (s.IntegerField(allow_null=True, help_text=ROUNDED) for _ in range(2))
    adjusted = s.FloatField(allow_null=True, help_text=f"A driver's adjusted share of misses. {EXACT}")


class FactorOut(s.Serializer):
    factor = s.CharField(source="key")
    title, sentence = s.CharField(), s.CharField()
    standing = s.CharField(help_text="driver, explained (by another factor) or unrelated.")
    p_alone, p_adjusted = (s.FloatField(allow_null=True, help_text=EXACT) for _ in range(2))
    levels = RateOut(many=True)


class FunnelUnitOut(RateOut):
    side = s.IntegerField(help_text="1 above the 99.8% limits, -1 below them, and otherwise 0.")


class FunnelOut(s.Serializer):
    factor = s.CharField(source="key")
    title, sentence = s.CharField(), s.CharField()
    offered = s.DictField(child=s.CharField(), help_text="The factors that can be the `unit`, with titles.")
    centre = s.FloatField()
    units = FunnelUnitOut(many=True)


class DelayStepOut(s.Serializer):
    title = s.CharField()
    share = s.FloatField(help_text="Of the extra time that the misses took.")
    of_misses, of_others = (Seconds(allow_null=True, help_text=f"Mean seconds. {EXACT}") for _ in range(2))


class DelayOut(s.Serializer):
    sentence = s.CharField()
    steps = DelayStepOut(many=True)


class DriversOut(s.Serializer):
    sentence = s.CharField(source="analysis.sentence")
    meaning = s.CharField(source="analysis.meaning", help_text="Who is a miss.")
    overall = RateOut(source="analysis.overall")
    factors = FactorOut(source="analysis.tested", many=True, help_text="The strongest first.")
    hindsight = s.ListField(
        source="analysis.hindsight", child=s.CharField(), help_text="Attributes left out."
    )
    funnel = FunnelOut(allow_null=True)
    delay = DelayOut(allow_null=True)


class DriversQuery(s.Serializer):
    unit = s.CharField(default="", help_text="The factor of the funnel plot. By default, the team.")


class LevelQuery(s.Serializer):
    factor = s.CharField(default="", trim_whitespace=False, help_text="With none, all who count.")
    level = s.IntegerField(default=None, min_value=0)
    is_unit = s.BooleanField(default=False, help_text="Whether the level is one of the funnel plot's.")


class CountedPatientOut(NamedCase):
    is_miss = s.BooleanField()
    wait = Seconds(allow_null=True, help_text="The indicator's time in seconds, where there is one.")


class DriversOfIndicator(Resource):
    @operation(Permission.SEE_RESULTS, "An indicator's drivers", query=DriversQuery, gives=DriversOut)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> dict[str, object]:
        """A researcher gets only shared attributes, no hour or weekday, and no small or exact count."""
        analysis = Analysis.shown_to(member, indicator_or_404(member, id))
        funnel = funnel_of(analysis, query["unit"])
        if query["unit"] and not (funnel and funnel.key == query["unit"]):
            raise s.ValidationError(
                {"unit": "There is no such factor. Leave it out to be told which there are."}
            )
        units = [rate._asdict() | {"side": side} for rate, side in funnel.units] if funnel else []
        plot = funnel and vars(funnel) | {"sentence": funnel.sentence, "units": units}
        return {"analysis": analysis, "funnel": plot, "delay": delays_of(analysis)}


class PatientsOfLevel(Resource):
    @operation(
        Permission.SEE_IDENTITY,
        "The patients of a driver",
        query=LevelQuery,
        gives=CountedPatientOut,
        paged=True,
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> LazyRows:
        """The misses first."""
        return Analysis.shown_to(member, indicator_or_404(member, id)).of_level(member, **query)[1]


urlpatterns = [
    path("indicators/<int:id>/drivers/", DriversOfIndicator.as_view(), name="indicator_drivers"),
    path("indicators/<int:id>/drivers/patients/", PatientsOfLevel.as_view(), name="driver_patients"),
]
