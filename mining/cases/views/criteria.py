"""What the criteria field fetches while it is edited: a new row, and the values to suggest."""

import secrets

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import values_of
from mining.cases.forms.criteria import CriterionRow, CriterionRows
from mining.cases.forms.criterion import Editor
from mining.cases.services import criteria
from mining.datasets.lookups import dataset_or_404
from mining.engines.criteria.base import MAX_DEPTH
from mining.models.datasets import Dataset


class NewRowQuery(forms.Form):
    kind = forms.CharField()
    list = forms.SlugField(max_length=200)
    depth = forms.IntegerField(min_value=0, max_value=MAX_DEPTH)


@member_view(Permission.SEE_RESULTS)
def new_row(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    editor = _editor(request, member, dataset)
    query = values_of(NewRowQuery({"kind": "event", "list": "criteria", "depth": 0} | request.GET.dict()))
    if query["kind"] not in editor.kinds:
        raise Http404
    rows = CriterionRows(editor, None, query["list"], (), query["depth"])
    row = CriterionRow(rows, f"n{secrets.token_hex(4)}", None, None, query["kind"])
    return render(request, "cases/criteria/row.html", {"row": row})


@member_view(Permission.SEE_RESULTS, shows="The values of a column")
def suggestions(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    editor, query = _editor(request, member, dataset), request.GET
    if editor.dataset.kind != Dataset.Kind.LOG:
        raise Http404
    asked = query.get("among", "result"), query.get("name", ""), query.getlist("activities")
    return JsonResponse({"values": criteria.suggest(editor.dataset.version, editor.visibility, *asked)})


def _editor(request: HttpRequest, member: Member, dataset: int) -> Editor:
    shared_only, kinds = bool(request.GET.get("shared_only")), request.GET.getlist("kinds")
    return Editor(member, dataset_or_404(member, dataset), shared_only, kinds)
