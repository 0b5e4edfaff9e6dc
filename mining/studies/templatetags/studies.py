"""Tags that every template has without a load."""

from typing import Any

from django import template
from django.template import Context
from django.utils.html import format_html

from mining.cases.services import blinding, cases
from mining.cases.services.recorded import recorded_trace
from mining.models.datasets import Case, Trace
from mining.studies import menu
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from mining.web.templatetags.pages import here, section

register = template.Library()


@register.simple_tag(takes_context=True)
def blinded_logs(context: Context) -> set[int]:
    """Return the keys of the logs whose findings are hidden from the member, who is labelling them."""
    return blinding.blinded_logs(context["member"])


@register.simple_tag(takes_context=True)
def study_crumb(context: Context) -> str:
    """Link to the page that lists the page's study."""
    item = _menu_item(context)
    return format_html('<a href="{}">{}</a>', here(context, item.route), item.label)


@register.inclusion_tag("studies/menu.html", takes_context=True)
def study_menu(context: Context) -> dict[str, Any]:
    """Show the main menu's items for studies. Each stays current on the pages of its studies."""
    current = _menu_item(context)
    items = [menu.UNUSUAL_CARE, menu.PATHWAYS, menu.PATTERNS]
    return {"tabs": [section(context, *it) | ({"current": True} if it == current else {}) for it in items]}


def _menu_item(context: Context) -> menu.MenuItem:
    """Return the item of the page's `run`, or of the `kind` of study that its form starts."""
    if not context["request"].path.startswith(here(context, "studies")):
        return menu.ALL_STUDIES
    kind = STUDY_KINDS[run.study.kind] if (run := context.get("run")) else context.get("kind")
    return kind.menu_item if kind else menu.ALL_STUDIES


@register.inclusion_tag("studies/case_tabs.html", takes_context=True)
def case_tabs(context: Context, case: Case) -> dict[str, Any]:
    """Link a case's summary and its page in each kind of study, on a page of one `run`."""
    return {
        "summary": here(context, "case:page", case.dataset_id, case.pseudonym),
        "findings": studies.findings_on(case, context["run"], member=context["member"]),
        "path": context["request"].path,
    }


@register.inclusion_tag("studies/recorded_events.html", takes_context=True)
def recorded_events(context: Context, trace: Trace) -> dict[str, Any]:
    """List the events that the steps of a grouped `run` stand for. A bundle's results are among them."""
    run = context["run"]
    if not (run.is_grouped and (recorded := recorded_trace(run.version, trace))):
        return {}
    events = cases.shown_trace(context["member"], run.version.whole, recorded)
    is_open = not context.get("trends") and any(it.abnormal for it in events)
    return {"events": events, "is_open": is_open, "request": context["request"]}
