"""Puts a pack together."""

from django.http import HttpResponse
from django.utils import timezone

from mining.pack.report.care import action_sections, review_section, time_section
from mining.pack.report.indicators import indicator_sections
from mining.pack.services.packs import Pack
from mining.studies.report.frame import as_file
from mining.studies.sections import Section


def sections_of(pack: Pack) -> list[Section]:
    return [
        *indicator_sections(pack),
        time_section(pack),
        review_section(pack),
        *action_sections(pack),
        _about(pack),
    ]


def subtitle(pack: Pack) -> str:
    parts = [
        str(pack.member.hospital),
        "Synthetic data" * pack.log.is_synthetic,
        f"{pack.disclosure.count(int(pack.arrived.sum()))} patients arrived",
        f"Counts are rounded to the nearest {pack.disclosure.limit}" * (pack.disclosure.limit > 1),
        f"The data cover only a part of {pack.span}" * (not pack.span.is_whole),
    ]
    return " · ".join(filter(None, parts))


def pack_file(pack: Pack) -> HttpResponse:
    return as_file(pack.title, pack.title, subtitle(pack), sections_of(pack), pack.disclosure)


def _about(pack: Pack) -> Section:
    made = (
        f"It was made on {timezone.localdate()} from version {pack.log.version.number} of the log, "
        f"without patients who are still in a monitor. Charts and their sentences end with {pack.span}."
    )
    drivers = (
        f"Drivers are sought among {'the hour, the weekday, ' * pack.visibility.dates}shared attributes, "
        "first results, the team and how busy the unit was, as known when the clock started. "
        "Each holds after adjusting for the others. They are associations, not causes."
    )
    return Section("About this pack", [made, drivers])
