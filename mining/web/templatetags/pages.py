"""Tags and filters that every template has, without a load."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Any

from django import forms, template
from django.template import Context
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from mining.engines import words
from mining.models.datasets import Version
from mining.web.charts import Chart
from mining.web.services import case_downloads

register = template.Library()
register.filter("percent", words.percent)
register.filter("of", words.part_of_whole)


@register.simple_tag(takes_context=True)
def here(context: Context, route: str, *arguments: object) -> str:
    """Return a route's URL within the member's hospital."""
    return reverse(route, args=[context["member"].hospital_id, *arguments])


@register.inclusion_tag("components/chart.html", takes_context=True)
def chart(context: Context, it: Chart) -> dict[str, Any]:
    """Show a chart. A chart of one case is about the page's `trace`, or else its `stay`."""
    if not it.is_of_one_case:
        return {"chart": it}
    member, case = context["member"], (context.get("trace") or context["stay"]).case_id
    return {"chart": it, "member": member, "signed": case_downloads.sign(member, case, it.table)}


@register.inclusion_tag("components/tab.html", takes_context=True)
def tab(context: Context, label: str, route: str, *arguments: object, also: str = "") -> dict[str, Any]:
    """Show a tab. `also` names further routes on which it stays current."""
    url, request = here(context, route, *arguments), context["request"]
    current = request.path == url or request.resolver_match.view_name in also.split()
    return {"label": label, "url": url, "current": current}


@register.inclusion_tag("components/tab.html", takes_context=True)
def section(context: Context, label: str, route: str, also: str = "") -> dict[str, Any]:
    """Show a tab that stays current on the pages below its own, and below those of the routes in `also`."""
    urls = tuple(here(context, it) for it in [route, *also.split()])
    return {"label": label, "url": urls[0], "current": context["request"].path.startswith(urls)}


@register.filter(expects_localtime=True)
def moment(at: date | datetime | None) -> str:
    if not at:
        return ""
    return f"{words.day(at)}, {at:%H:%M}" if isinstance(at, datetime) else words.day(at)


@register.filter
def duration(microseconds: float | None, version: Version | None = None) -> str:
    """Format a duration; if it comes from a `version` of a log, only as finely as that was recorded."""
    return "–" if microseconds is None else (version or words).duration(microseconds)


@register.filter
def is_figure(cell: object) -> bool:
    """Tell whether a table's cell belongs on one line, as "70 of 180 (35–42%)" does."""
    text = str(cell)
    return len(text) < (32 if text[:1].isdigit() else 12)


@register.filter
def iso_moment(text: str) -> str:
    """Format an ISO time with the month in words, so that a day read as a month shows."""
    try:
        at = datetime.fromisoformat(text)
        return moment(timezone.localtime(at) if at.tzinfo else at.date())
    except (ValueError, OverflowError):  # Empty, or at the end of the calendar.
        return text


@register.filter
def with_names(text: str, names: Collection[str]) -> str:
    """Set off the activities in a sentence, apart from names so short that they match ordinary words."""
    parts = words.split_at_names(text, (name for name in names if len(name) > 2))
    pairs = zip(parts[:-1:2], parts[1::2], strict=True)
    return format_html("{}{}", format_html_join("", '{}<b class="name">{}</b>', pairs), parts[-1])


@register.filter
def folded(form: forms.BaseForm) -> list[forms.BoundField]:
    return [field for field in form.visible_fields() if getattr(field.field, "folded", False)]


@register.filter
def any_errors(fields: list[forms.BoundField]) -> bool:
    return any(field.errors for field in fields)
