"""A tag that every template has without a load."""

from typing import Any

from django import template
from django.template import Context

from mining.models.datasets import Case
from mining.studies.services import studies
from mining.web.templatetags.pages import here

register = template.Library()


@register.inclusion_tag("studies/case_tabs.html", takes_context=True)
def case_tabs(context: Context, case: Case) -> dict[str, Any]:
    """Link a case's summary and its page in each kind of study, on a page of one `run`."""
    return {
        "summary": here(context, "case:page", case.dataset_id, case.pseudonym),
        "findings": studies.findings_on(case, context["run"], member=context["member"]),
        "path": context["request"].path,
    }
