from typing import Any

from django.apps import AppConfig


class IndicatorsConfig(AppConfig):
    name = "mining.indicators"

    def ready(self) -> None:
        from careweb.accounts.members import hospital_changed

        hospital_changed.connect(_follow_time_zone)


def _follow_time_zone(sender: Any, **_: Any) -> None:
    from mining.indicators.services import stored

    stored.refresh_hospital(sender)
