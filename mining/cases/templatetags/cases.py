"""Tags and filters about cases, which every template has without a load."""

from collections.abc import Sequence
from typing import Any

from django import template
from django.template import Context
from django.utils.html import format_html

from mining.cases import long_cases
from mining.cases.services import cases
from mining.cases.trends import results_title
from mining.models.datasets import Case
from mining.web.templatetags.pages import here

register = template.Library()


@register.simple_tag(takes_context=True)
def case_name(context: Context, case: Case) -> str:
    return cases.name_of(context["member"], case)


@register.simple_tag(takes_context=True)
def case_link(context: Context, case: Case, route: str = "case:page", within: int | None = None) -> str:
    """Link to the case's page in its log, or to another route that takes an id and a pseudonym."""
    url = here(context, route, within or case.dataset_id, case.pseudonym)
    return format_html('<a class="case" href="{}">{}</a>', url, case_name(context, case))


@register.simple_tag(takes_context=True)
def events_part(context: Context, name: str) -> long_cases.Part:
    """Return the part of the page's `events` that the query parameter `name` asks for."""
    marked = context.get("marked") or ()
    return long_cases.events_part(context["events"], marked, name, context["request"].GET.get(name, ""))


@register.simple_tag(takes_context=True)
def rows_part(context: Context, rows: Sequence[Any], name: str) -> long_cases.Part:
    """Return the same of rows that each begin with one or two events, of which one may be missing."""
    return long_cases.part_of(rows, name, context["request"].GET.get(name, ""), lambda row: row[0] or row[1])


register.filter(results_title)


@register.filter
def filled(events: Sequence[cases.ShownEvent]) -> dict[str, bool]:
    """Return whether each of a table's optional columns has anything to show."""
    optional = ("at", "duration", "result", "resource")
    return {name: any(getattr(event, name) for event in events) for name in optional}
