"""The committee's pack, as a page and as a file."""

from django import forms
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from careweb.pages import FilterForm
from mining.datasets.lookups import log_or_404
from mining.datasets.services.datasets import datasets_of
from mining.engines.stats.disclosure import Disclosure
from mining.models.datasets import Dataset
from mining.pack.report.frame import pack_file, sections_of, subtitle
from mining.pack.services.packs import pack_of


class PackForm(FilterForm):
    log = forms.IntegerField(required=False)
    period = forms.CharField(required=False)
    small = forms.IntegerField(min_value=1, max_value=1000, required=False)


@member_view(Permission.SEE_RESULTS, shows="A committee's pack")
def page(request: HttpRequest, member: Member) -> HttpResponse:
    """By default it is of the log with most indicators."""
    form, every = PackForm(request), datasets_of(member).filter(kind=Dataset.Kind.LOG)
    logs = list(every.alias(count=Count("indicators")).order_by("-count", "-pk").values_list("pk", "name"))
    if not logs:
        return render(request, "pack/page.html", {"refusal": "There is no log yet. An admin can upload one."})
    log = log_or_404(member, form.value("log") or logs[0][0])
    context: dict[str, object] = {"logs": logs, "log": log}
    try:
        pack = pack_of(member, log, form.value("period") or "", form.value("small") or Disclosure.limit)
    except Refusal as refusal:
        return render(request, "pack/page.html", context | {"refusal": refusal})
    if "download" in request.GET:
        return pack_file(pack)
    context |= {"pack": pack, "subtitle": subtitle(pack), "limit": pack.disclosure.limit}
    return render(request, "pack/page.html", context | {"sections": sections_of(pack)})
